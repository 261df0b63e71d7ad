//! Jobs with an id.

use staticpool::policy::{DISCARD, DISCARD_OLDEST};
use staticpool::{Pool, Tracked, Unrun, backend::Stepped};

use crate::support::{EventLog, leak_value};

#[test]
fn tracked_job_is_removable_and_always_receives_outcome() {
    let outcomes = leak_value(EventLog::new());
    let create_tracked_job = |id| Tracked {
        id,
        job: move |outcome| outcomes.push((id, outcome)),
    };
    let pool = leak_value(Pool::<Stepped, 1, 4, DISCARD_OLDEST>::new());
    (0..5).for_each(|id| assert!(pool.execute_task(create_tracked_job(id)).is_ok()));
    assert!(pool.remove(3) && !pool.remove(3));
    pool.execute(|| ()).unwrap();
    assert!(pool.poll_one() && pool.poll_one());
    drop(pool.shutdown_now());
    let full_pool = leak_value(Pool::<Stepped, 1, 1, DISCARD>::new());
    (5..7).for_each(|id| assert!(full_pool.execute_task(create_tracked_job(id)).is_ok()));
    let expected = [
        (0, Err(Unrun::Evicted)),
        (3, Err(Unrun::Removed)),
        (1, Ok(())),
        (2, Ok(())),
        (4, Err(Unrun::Abandoned)),
        (6, Err(Unrun::Discarded)),
    ];
    assert_eq!(outcomes.get_entries(), expected);
}
