// error: add `Monitor`
use staticpool::{backend::*, *};

static POOL: Pool<Std, 1, 1> = Pool::new();

fn main() {
    let _ = POOL.supervise();
}
