// error: set its `Wait` and `Clock`
use staticpool::{backend::*, *};

struct TestBackend;

// SAFETY: none of its parts needs a lock for a notification.
unsafe impl Backend for TestBackend {
    const NOTIFIES_UNDER_LOCK: bool = false;
    type Lock = <Std as Backend>::Lock;
    type Clock = <Std as Backend>::Clock;
    type Context = <Std as Backend>::Context;
    type Workers = Threaded<Std>;
    type Wait = NoWait;
}

static POOL: Pool<TestBackend, 1, 1> = Pool::new();

fn main() {
    let _ = POOL.execute(|| ());
}
