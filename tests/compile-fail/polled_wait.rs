// error: a polled backend cannot block
use staticpool::{Pool, backend::Polled};

static POOL: Pool<Polled, 1, 1> = Pool::new();

fn main() {
    POOL.await_termination(core::time::Duration::ZERO);
}
