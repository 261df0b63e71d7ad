// error: lifetime may not live long enough
use staticpool::{DefaultConfig, Forks, Pool, backend::Std, policy::ABORT};

static POOL: Pool<Std, 1, 1, ABORT, DefaultConfig, 3, Forks<2>> = Pool::new();

fn main() {
    let scope = POOL.scope(|scope| scope);
    scope.spawn(|| ());
}
