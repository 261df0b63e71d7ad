// error: remove the call to `poll`
use staticpool::{Pool, backend::Std};

static POOL: Pool<Std, 1, 1> = Pool::new();

fn main() {
    POOL.poll();
}
