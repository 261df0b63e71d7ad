// error: set WORKERS to 1 or more
use staticpool::{Pool, backend::Std};

static POOL: Pool<Std, 0, 1> = Pool::new();

fn main() {
    POOL.stats();
}
