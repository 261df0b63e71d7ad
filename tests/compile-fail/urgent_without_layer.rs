// error: add `Urgent<N>`
use staticpool::{backend::*, *};

static POOL: Pool<Std, 1, 1> = Pool::new();

fn main() {
    let _ = POOL.execute_urgent(|| ());
}
