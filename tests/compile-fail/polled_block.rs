// error: choose a POLICY other than BLOCK
use staticpool::{Pool, backend::Polled, policy::BLOCK};

static POOL: Pool<Polled, 1, 1, BLOCK> = Pool::new();

fn main() {
    POOL.stats();
}
