// error: work_without_timers.rs:5:31: error[E0277]: this pool has no timers: add `Timers<N>`
use staticpool::{backend::*, *};

static POOL: Pool<Std, 1, 1> = Pool::new();
static WORK: Work = Work::new(&POOL, |_| ());

fn main() {
    let _ = WORK.submit();
}
