// error: E0373
use staticpool::{DefaultConfig, Forks, Pool, backend::Std, policy::ABORT};

static POOL: Pool<Std, 1, 1, ABORT, DefaultConfig, 3, Forks<2>> = Pool::new();

fn main() {
    POOL.scope(|scope| {
        let local = 1;
        scope.spawn(|| println!("{local}"));
    });
}
