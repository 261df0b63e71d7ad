//! Initializing, scheduling and cancelling work items.

use std::{ptr, thread};

use staticpool::backend::{Std, Stepped};
use staticpool::ffi::staticpool_cancel_t::*;

use crate::fixture::*;
use crate::support::{EventLog, Latch, MILLISECOND, to_millis, wait_until};

/// Asserts that every function but `init` fails with `expected`.
#[track_caller]
fn assert_rejected(item: Item, expected: Status) {
    let statuses = [
        item.submit_now(),
        item.submit_after(1),
        item.reschedule_after(1),
        item.submit_at_fixed_rate(1, 1),
        item.submit_with_fixed_delay(1, 1),
        item.cancel_and_wait(1),
        item.flush_runs(1),
        item.cancel_runs().unwrap_err(),
        item.get_state().unwrap_err(),
        item.is_cancelled().unwrap_err(),
    ];
    assert_eq!(statuses, [expected; 10]);
}

#[test]
fn invalid_items_get_a_status() {
    define_pool!(TimedPool);
    let (item, handler) = Item::new(&EXPORT, |_| ());
    for (pointer, expected) in [
        (ptr::null_mut(), STATICPOOL_NULL_POINTER),
        (item.0.wrapping_byte_add(1), STATICPOOL_MISALIGNED),
    ] {
        assert_rejected(Item(pointer), expected);
        assert_eq!(Item(pointer).initialize(&EXPORT, handler), expected);
    }
    assert_eq!(
        item.initialize(ptr::null(), handler),
        STATICPOOL_NULL_POINTER
    );
    // SAFETY: the item is valid, and the other pointers are static or null.
    let statuses = unsafe {
        [
            staticpool_work_init(item.0, &EXPORT, None, ptr::null_mut()),
            staticpool_work_get_state(item.0, ptr::null_mut()),
            staticpool_work_is_cancelled(item.0, ptr::null_mut()),
        ]
    };
    assert_eq!(statuses, [STATICPOOL_NULL_POINTER; 3]);

    let other = Item::allocate_zeroed();
    for byte in [0, 0xA5, 0xFF] {
        // SAFETY: no pool uses the storage.
        unsafe { other.0.write_bytes(byte, 1) };
        assert_rejected(other, STATICPOOL_UNINITIALIZED);
    }
    assert_eq!(POOL.stats().accepted, 0);
}

#[test]
fn copy_of_pending_item_is_uninitialized() {
    define_pool!(TimedPool);
    let ((item, handler), copy) = (Item::new(&EXPORT, |_| ()), Item::allocate_zeroed());
    assert_eq!(item.submit_now(), STATICPOOL_OK);
    // SAFETY: both are valid, and no other thread uses them.
    unsafe { copy.0.copy_from(item.0, 1) };
    assert_rejected(copy, STATICPOOL_UNINITIALIZED);
    assert_eq!(copy.initialize(&EXPORT, handler), STATICPOOL_OK);
    assert_eq!(copy.submit_now(), STATICPOOL_OK);
    assert_eq!((POOL.poll(), handler.count_calls()), (2, 2));
}

#[test]
fn pool_without_timers_has_no_items() {
    define_pool!(PlainPool);
    let item = Item::allocate_zeroed();
    assert_eq!(
        item.initialize(&EXPORT, Handler::new(|| ())),
        STATICPOOL_NO_TIMERS
    );
    assert_rejected(item, STATICPOOL_UNINITIALIZED);
}

#[test]
fn only_idle_item_can_be_initialized_again() {
    define_pool!(TimedPool);
    static OTHER_POOL: TimedPool = Pool::new();
    static OTHER: staticpool_t = staticpool_t::new(&OTHER_POOL);
    let new_handler = Handler::new(|| ());
    let assert_in_use =
        |item: Item| assert_eq!(item.initialize(&OTHER, new_handler), STATICPOOL_IN_USE);
    let (item, old_handler) = Item::new(&EXPORT, assert_in_use);
    for delay_ms in [10, 0] {
        assert_eq!(item.submit_after(delay_ms), STATICPOOL_OK);
        assert_in_use(item);
    }
    assert_eq!((POOL.poll(), old_handler.count_calls()), (1, 1));

    // The cancelled item is still in its first pool's timer heap, above another item.
    let (later_item, _) = Item::new(&EXPORT, |_| ());
    assert_eq!(
        [item.submit_after(10), later_item.submit_after(20)],
        [STATICPOOL_OK; 2]
    );
    POOL.next_deadline();
    assert_eq!(item.cancel_runs(), Ok(STATICPOOL_CANCEL_REMOVED));
    assert_eq!(item.initialize(&OTHER, new_handler), STATICPOOL_OK);
    assert_eq!(item.submit_now(), STATICPOOL_OK);
    POOL.advance(20 * MILLISECOND);
    assert_eq!((POOL.poll(), OTHER_POOL.poll()), (1, 1));
    assert_eq!(
        (old_handler.count_calls(), new_handler.count_calls()),
        (1, 1)
    );
}

#[test]
fn each_schedule_runs_at_its_times() {
    define_pool!(TimedPool);
    static START_TIMES: EventLog<u64> = EventLog::new();
    let (item, _) = Item::new(&EXPORT, |_| {
        START_TIMES.push(to_millis(POOL.now()));
        POOL.advance(1000 * MILLISECOND);
    });
    let run_next = |status: Status, run_count: usize| {
        assert_eq!(status, STATICPOOL_OK);
        for _ in 0..run_count {
            POOL.advance(POOL.next_deadline().unwrap() - POOL.now());
            assert_eq!(POOL.poll(), 1);
        }
        assert_eq!(item.cancel_and_wait(0), STATICPOOL_OK);
    };
    assert_eq!(item.submit_after(1500), STATICPOOL_OK);
    run_next(item.submit_after(9000), 1);
    assert_eq!(item.submit_after(1), STATICPOOL_OK);
    run_next(item.reschedule_after(2500), 1);
    run_next(item.submit_at_fixed_rate(4000, 3000), 2);
    run_next(item.submit_with_fixed_delay(6000, 3000), 2);
    assert_eq!(
        START_TIMES.get_entries(),
        [1500, 5000, 10_000, 13_000, 20_000, 24_000]
    );

    assert_eq!(item.submit_after(STATICPOOL_FOREVER), STATICPOOL_OK);
    assert_eq!(
        (POOL.next_deadline(), item.get_state()),
        (None, Ok(STATICPOOL_WORK_DELAYED))
    );
}

#[test]
fn state_and_cancel_follow_the_item() {
    define_pool!(TimedPool);
    let (item, handler) = Item::new(&EXPORT, |item| {
        assert_eq!(item.get_state(), Ok(STATICPOOL_WORK_RUNNING));
        assert_eq!(item.is_cancelled(), Ok(false));
        assert_eq!(item.cancel_runs(), Ok(STATICPOOL_CANCEL_ASKED_TO_STOP));
        assert_eq!(item.is_cancelled(), Ok(true));
    });
    assert_eq!(item.get_state(), Ok(STATICPOOL_WORK_IDLE));
    assert_eq!(item.cancel_runs(), Ok(STATICPOOL_CANCEL_ALREADY_ENDED));
    assert_eq!(item.submit_now(), STATICPOOL_OK);
    // SAFETY: the item is valid, and the result is optional.
    let status = unsafe { staticpool_work_cancel(item.0, ptr::null_mut()) };
    assert_eq!((status, POOL.poll()), (STATICPOOL_OK, 0));

    assert_eq!([item.submit_now(), item.submit_now()], [STATICPOOL_OK; 2]);
    assert_eq!(item.get_state(), Ok(STATICPOOL_WORK_QUEUED));
    assert_eq!((POOL.poll(), handler.count_calls()), (1, 1));
    POOL.shutdown();
    assert_eq!(
        [item.submit_now(), item.submit_after(1)],
        [STATICPOOL_SHUT_DOWN; 2]
    );
}

#[test]
fn interrupt_and_own_handler_do_not_wait() {
    define_pool!(TimedPool);
    let (item, handler) = Item::new(&EXPORT, |item| {
        let statuses =
            [Item::flush_runs, Item::cancel_and_wait].map(|wait| wait(item, STATICPOOL_FOREVER));
        assert_eq!(statuses, [STATICPOOL_WOULD_DEADLOCK; 2]);
    });
    assert_eq!(item.submit_after(10), STATICPOOL_OK);
    let status = Stepped::interrupt(|| item.flush_runs(STATICPOOL_FOREVER));
    assert_eq!(
        (status, handler.count_calls()),
        (STATICPOOL_WOULD_DEADLOCK, 0)
    );
    assert_eq!(
        (item.flush_runs(STATICPOOL_FOREVER), handler.count_calls()),
        (STATICPOOL_OK, 1)
    );
}

#[test]
fn cancel_and_wait_blocks_until_handler_has_returned() {
    define_pool!(TimedPool<Std>);
    let latch = Latch::new();
    let (item, handler) = Item::new(&EXPORT, |_| latch.wait());
    assert_eq!(item.submit_at_fixed_rate(0, 10), STATICPOOL_OK);
    wait_until(|| item.get_state() == Ok(STATICPOOL_WORK_RUNNING));
    assert_eq!(item.flush_runs(0), STATICPOOL_TIMED_OUT);

    let canceller = thread::spawn(move || {
        (
            item.cancel_and_wait(STATICPOOL_FOREVER),
            handler.count_calls(),
        )
    });
    wait_until(|| item.is_cancelled() == Ok(true));
    assert_eq!(item.submit_now(), STATICPOOL_CANCELLED);
    latch.release();
    assert_eq!(canceller.join().unwrap(), (STATICPOOL_OK, 1));
    // SAFETY: the wait has succeeded.
    unsafe { item.free_storage() };
    POOL.shutdown();
    wait_until(|| POOL.is_terminated());
}
