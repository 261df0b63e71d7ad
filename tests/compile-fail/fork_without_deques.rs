// error: set its parameter F to `Forks<N>`
use staticpool::{Pool, backend::Std};

static POOL: Pool<Std, 1, 1> = Pool::new();

fn main() {
    let _ = POOL.fork(|| ());
}
