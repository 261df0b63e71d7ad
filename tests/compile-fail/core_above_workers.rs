// error: lower CORE or raise WORKERS to 3
use staticpool::{Config, Pool, backend::Std, policy::ABORT};

struct ThreeCoreConfig;
impl Config for ThreeCoreConfig {
    const CORE: usize = 3;
}

static POOL: Pool<Std, 2, 1, ABORT, ThreeCoreConfig> = Pool::new();

fn main() {
    POOL.stats();
}
