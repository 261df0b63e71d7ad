// error: raise the BYTES parameter
use staticpool::{backend::*, *};

pool!(static POOL: Std { timers: 0 });
static TASK: task::AsyncTask<8> = task::AsyncTask::new(&POOL);

fn main() {
    let _ = TASK.spawn(core::future::ready([0u8; 9]));
}
