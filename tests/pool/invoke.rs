//! `invoke_any`, and delayed jobs with handles.

use staticpool::backend::{Std, Stepped};
use staticpool::handle::{Cancel, InvokeError, JoinError, Progress, Slots};
use staticpool::{Reason, pool};

use crate::support::*;

#[test]
fn invoke_any_returns_first_success_and_cancels_slower_jobs() {
    pool!(static POOL: Std { workers: 2 });
    static SLOTS: Slots<Std, u8, 3, u8> = Slots::new();
    let jobs = [0, 1, 2].map(|id| {
        move |progress: &Progress| {
            wait_until(|| id > 0 || progress.is_cancelled());
            if id == 1 { Err(id) } else { Ok(id) }
        }
    });
    assert_eq!(POOL.invoke_any(&SLOTS, jobs), Ok(2));
    assert!(POOL.await_idle(TEST_TIMEOUT));
}

#[test]
fn invoke_any_on_only_worker_runs_jobs_itself() {
    pool!(static POOL: Std {});
    static SLOTS: Slots<Std, u8, 2, u8> = Slots::new();
    static RESULT: Slots<Std, Result<u8, InvokeError<u8>>, 1> = Slots::new();
    let handle = POOL.submit(&RESULT, |_| {
        POOL.invoke_any(&SLOTS, [1, 2].map(|id| move |_: &Progress| Err(id)))
    });
    assert_eq!(
        handle.unwrap().join(),
        Ok(Err(InvokeError::AllFailed(JoinError::Failed(2))))
    );
}

#[test]
fn invoke_any_cancels_submitted_jobs_when_one_is_rejected() {
    pool!(static POOL: Stepped { queue: 1 });
    static SLOTS: Slots<Stepped, (), 2, ()> = Slots::new();
    let result = POOL.invoke_any(&SLOTS, [|_: &Progress| Ok(()); 2]);
    assert_eq!(
        (result, POOL.poll()),
        (Err(InvokeError::Rejected(Reason::Full)), 0)
    );
}

#[test]
fn delayed_handle_completes_at_deadline_and_cancel_frees_timer_slot() {
    pool!(static POOL: Stepped { timers: 1 });
    static SLOTS: Slots<Stepped, u8, 2> = Slots::new();
    let cancelled = POOL.submit_after(MILLISECOND, &SLOTS, |_| 1).unwrap();
    assert_eq!(
        get_rejection_reason(POOL.submit_after(MILLISECOND, &SLOTS, |_| 2)),
        Some(Reason::Full)
    );
    assert_eq!(cancelled.cancel(), Cancel::Removed);
    let handle = POOL.submit_after(MILLISECOND, &SLOTS, |_| 3).unwrap();
    let handle = handle.join_timeout(TEST_TIMEOUT).unwrap_err().job;
    POOL.advance(MILLISECOND);
    assert_eq!(
        (handle.join(), cancelled.join()),
        (Ok(3), Err(JoinError::Cancelled))
    );
}

#[test]
fn join_of_delayed_job_would_deadlock_in_worker_and_in_holder() {
    pool!(static POOL: Std { timers: 2 });
    static SLOTS: Slots<Std, bool, 3> = Slots::new();
    let join_delayed = || {
        POOL.submit_after(TEST_TIMEOUT, &SLOTS, |_| true)
            .unwrap()
            .join()
    };
    let handle = POOL.submit(&SLOTS, move |_| {
        join_delayed() == Err(JoinError::WouldDeadlock)
    });
    assert_eq!(handle.unwrap().join(), Ok(true));
    let handle = POOL.submit_after(TEST_TIMEOUT, &SLOTS, |_| true).unwrap();
    let returned = POOL.shutdown_and_take_delayed();
    assert_eq!(
        (handle.join(), returned.len()),
        (Err(JoinError::WouldDeadlock), 2)
    );
}
