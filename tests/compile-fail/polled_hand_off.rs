// error: a polled pool has no direct hand-off: set QUEUE
use staticpool::{Pool, backend::Polled};

static POOL: Pool<Polled, 1, 0> = Pool::new();

fn main() {
    POOL.stats();
}
