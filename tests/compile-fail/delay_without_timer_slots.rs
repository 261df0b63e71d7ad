// error: with an N of 1 or more
use staticpool::{backend::*, layer::*, policy::*, *};

static POOL: Pool<Std, 1, 1, ABORT, DefaultConfig, 3, NoForks, Timers<0>> = Pool::new();

fn main() {
    let _ = POOL.execute_after(core::time::Duration::ZERO, || ());
}
