// error: cannot be shared between threads
use staticpool::{DefaultConfig, Forks, Pool, backend::Std, policy::ABORT};

static POOL: Pool<Std, 1, 1, ABORT, DefaultConfig, 3, Forks<2>> = Pool::new();

fn main() {
    let cell = std::cell::Cell::new(1);
    POOL.scope(|scope| scope.spawn(|| cell.set(2)));
}
