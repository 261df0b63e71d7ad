// error: `Forks<0>` holds nothing
use staticpool::{DefaultConfig, Forks, Pool, backend::Std, policy::ABORT};

static POOL: Pool<Std, 1, 1, ABORT, DefaultConfig, 3, Forks<0>> = Pool::new();

fn main() {
    POOL.stats();
}
