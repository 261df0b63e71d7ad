// error: `park_worker`, `unpark_worker`
use staticpool::backend::{Refused, Threads, Worker};

struct TestBackend;

impl Threads for TestBackend {
    const IS_PREALLOCATED: bool = true;
    const CANCELS_UNPARK: bool = false;
    const MAX_STACK_SIZE: usize = 0;
    type Slot = ();

    fn create_thread((): &(), _: Worker) -> Result<(), Refused> {
        Ok(())
    }

    fn get_unused_stack((): &()) -> Option<usize> {
        None
    }

    unsafe fn cancel_unpark((): &()) {}
}

fn main() {}
