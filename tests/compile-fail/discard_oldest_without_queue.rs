// error: DISCARD_OLDEST needs a queue to discard from: set QUEUE
use staticpool::{Pool, backend::Std, policy::DISCARD_OLDEST};

static POOL: Pool<Std, 1, 0, DISCARD_OLDEST> = Pool::new();

fn main() {
    POOL.stats();
}
