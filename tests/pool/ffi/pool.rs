//! The functions that take a pool.

use std::{ptr, time::Duration};

use staticpool::backend::{Std, Stepped};
use staticpool::policy::DISCARD;

use crate::fixture::*;
use crate::support::{Latch, TEST_TIMEOUT};

fn get_stats(pool: *const staticpool_t) -> Result<staticpool_stats_t, Status> {
    // SAFETY: the pool is null or static.
    read_output(|stats| unsafe { staticpool_get_stats(pool, stats) })
}

fn poll_pool(pool: *const staticpool_t) -> Result<usize, Status> {
    // SAFETY: the pool is null or static.
    read_output(|run_count| unsafe { staticpool_poll(pool, run_count) })
}

#[test]
fn execute_reports_full_and_shut_down_pool() {
    define_pool!(PlainPool);
    let handler = Handler::new(|| ());
    let statuses = Stepped::interrupt(|| [(); 3].map(|()| handler.execute_on(&EXPORT)));
    assert_eq!(statuses, [STATICPOOL_OK, STATICPOOL_OK, STATICPOOL_FULL]);
    assert!(POOL.poll_one());
    let expected = staticpool_stats_t {
        queued: 1,
        core: 1,
        max: 1,
        peak_workers: 1,
        peak_active: 1,
        peak_queued: 2,
        accepted: 2,
        completed: 1,
        rejected: 1,
        ..Default::default()
    };
    assert_eq!(get_stats(&EXPORT), Ok(expected));

    POOL.shutdown();
    assert_eq!(handler.execute_on(&EXPORT), STATICPOOL_SHUT_DOWN);
    assert_eq!((poll_pool(&EXPORT), handler.count_calls()), (Ok(1), 2));
}

#[test]
fn discarded_call_is_an_error() {
    define_pool!(Pool<Stepped, 1, 1, DISCARD>);
    let handler = Handler::new(|| ());
    assert_eq!(handler.execute_on(&EXPORT), STATICPOOL_OK);
    assert_eq!(handler.execute_on(&EXPORT), STATICPOOL_DISCARDED);
    assert_eq!((POOL.poll(), handler.count_calls()), (1, 1));
}

#[test]
fn pool_with_threads_runs_call_and_rejects_poll() {
    define_pool!(TimedPool<Std>);
    // SAFETY: the pool is static.
    assert_eq!(unsafe { staticpool_start(&EXPORT) }, STATICPOOL_OK);
    let latch = Latch::new();
    let handler = Handler::new(|| latch.wait());
    assert_eq!(handler.execute_on(&EXPORT), STATICPOOL_OK);
    assert_eq!(poll_pool(&EXPORT), Err(STATICPOOL_NOT_POLLED));
    latch.release();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    assert_eq!(handler.count_calls(), 1);
}

#[test]
fn blocked_time_is_in_nanoseconds() {
    let mut stats = staticpool::Stats::default();
    stats.time_blocked = Duration::new(5, 7);
    assert_eq!(
        staticpool_stats_t::from(stats).time_blocked_ns,
        5_000_000_007
    );
}

#[test]
fn invalid_pointers_get_a_status() {
    define_pool!(PlainPool);
    let (null, handler) = (ptr::null(), Handler::new(|| ()));
    assert_eq!(handler.execute_on(null), STATICPOOL_NULL_POINTER);
    assert_eq!(get_stats(null), Err(STATICPOOL_NULL_POINTER));
    assert_eq!(poll_pool(null), Err(STATICPOOL_NULL_POINTER));
    assert_eq!(handler.execute_on(&EXPORT), STATICPOOL_OK);
    // SAFETY: each pointer is static, null or misaligned.
    unsafe {
        let statuses = [
            staticpool_start(null),
            staticpool_execute(&EXPORT, None, ptr::null_mut()),
            staticpool_get_stats(&EXPORT, ptr::null_mut()),
        ];
        assert_eq!(statuses, [STATICPOOL_NULL_POINTER; 3]);
        let status = staticpool_poll(&EXPORT, ptr::without_provenance_mut(1));
        assert_eq!((status, handler.count_calls()), (STATICPOOL_MISALIGNED, 0));
        let status = staticpool_poll(&EXPORT, ptr::null_mut());
        assert_eq!((status, handler.count_calls()), (STATICPOOL_OK, 1));
    }
}

#[test]
#[cfg(not(miri))] // It resolves no `extern` static.
fn exported_pools_have_separate_symbols() {
    static FIRST: PlainPool = Pool::new();
    static SECOND: TimedPool = Pool::new();
    staticpool::export_pool!(FIRST as first);
    staticpool::export_pool!(SECOND as second);
    unsafe extern "C" {
        static staticpool_pool_first: u8;
        static staticpool_pool_second: u8;
    }
    let (first, second) = (
        &raw const staticpool_pool_first,
        &raw const staticpool_pool_second,
    );
    for pool in [first, second, second] {
        assert_eq!(Handler::new(|| ()).execute_on(pool.cast()), STATICPOOL_OK);
    }
    assert_eq!((FIRST.poll(), SECOND.poll()), (1, 2));
}

#[test]
#[cfg(all(unix, not(miri)))] // Miri starts no process.
fn panic_aborts_instead_of_unwinding_into_caller() {
    use std::{os::unix::process::ExitStatusExt, panic};

    const SIGABRT: i32 = 6;
    let Some((status, errors)) = run_in_child_process() else {
        // A poll of a `Stepped` pool resumes the panic of a job.
        define_pool!(PlainPool);
        POOL.execute(|| panic!("injected failure")).unwrap();
        _ = panic::catch_unwind(|| poll_pool(&EXPORT));
        return;
    };
    assert_eq!(status.signal(), Some(SIGABRT));
    assert!(errors.contains("injected failure"));
}
