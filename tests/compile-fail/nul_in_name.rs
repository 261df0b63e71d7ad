// error: `Config::NAME` must not contain
use staticpool::{Config, Pool, backend::Std, policy::ABORT};

struct NulNameConfig;
impl Config for NulNameConfig {
    const NAME: &'static str = "a\0";
}

static POOL: Pool<Std, 2, 1, ABORT, NulNameConfig> = Pool::new();

fn main() {
    POOL.stats();
}
