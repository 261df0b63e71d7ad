// error: unknown POLICY
use staticpool::{Pool, backend::Std};

static POOL: Pool<Std, 1, 1, 6> = Pool::new();

fn main() {
    POOL.stats();
}
