//! An item may be freed as soon as a wait has succeeded, whatever the pool is doing.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use staticpool::backend::*;

use crate::fixture::*;
use crate::support::{Latch, MILLISECOND, leak_value, wait_until};

/// The index of a critical section, counted from the next one, and the code that runs after it.
type Preemption = (usize, Box<dyn FnOnce()>);

thread_local! {
    static PREEMPTION: Cell<Option<Preemption>> = const { Cell::new(None) };
}

/// Runs `body`, and calls `preempt` after its critical section number `index`. Returns false if `body` had
/// no such section.
fn run_with_preemption(
    index: usize,
    preempt: impl FnOnce() + 'static,
    body: impl FnOnce(),
) -> bool {
    PREEMPTION.set(Some((index, Box::new(preempt))));
    body();
    PREEMPTION.take().is_none()
}

struct PreemptibleLock(<Std as Backend>::Lock);

// SAFETY: it runs `body` under the inner lock.
unsafe impl Lock for PreemptibleLock {
    const NEW: Self = Self(Lock::NEW);

    fn with<R>(&self, body: impl FnOnce() -> R) -> R {
        let result = self.0.with(body);
        match PREEMPTION.try_with(Cell::take).ok().flatten() {
            Some((0, preempt)) => preempt(),
            Some((index, preempt)) => PREEMPTION.set(Some((index - 1, preempt))),
            None => {}
        }
        result
    }
}

/// The backend `B`, with a lock that a test can preempt.
struct Preemptible<B>(B);

// SAFETY: neither `Std` nor `Stepped` needs the lock for a notification.
unsafe impl<B: Backend> Backend for Preemptible<B> {
    const NOTIFIES_UNDER_LOCK: bool = false;

    type Lock = PreemptibleLock;
    type Clock = B::Clock;
    type Context = B::Context;
    type Workers = B::Workers;
    type Wait = B::Wait;
}

/// Returns three items that are in the change list, with deadlines of 10, 20 and 30 seconds.
fn submit_delayed_items(pool: &'static staticpool_t) -> [Item; 3] {
    [10_000, 20_000, 30_000].map(|delay_ms| {
        let (item, _) = Item::new(pool, |_| ());
        assert_eq!(item.submit_after(delay_ms), STATICPOOL_OK);
        item
    })
}

/// Frees `item` if `status`, the result of a wait for it, allows that. Returns whether it did.
fn free_if_released(item: Item, status: Status) -> bool {
    if status == STATICPOOL_OK {
        // SAFETY: the wait has succeeded, and the tests do not use a freed item.
        unsafe { item.free_storage() };
    }
    status == STATICPOOL_OK
}

fn cancel_and_free(item: Item) {
    assert!(free_if_released(
        item,
        item.cancel_and_wait(STATICPOOL_FOREVER)
    ));
}

#[test]
fn item_can_be_freed_after_either_wait() {
    define_pool!(TimedPool);
    for wait in [Item::cancel_and_wait, Item::flush_runs] {
        for is_in_heap in [false, true] {
            let [first, ..] = submit_delayed_items(&EXPORT);
            if is_in_heap {
                POOL.next_deadline();
            }
            assert!(free_if_released(first, wait(first, 0)));
            POOL.advance(30_000 * MILLISECOND);
            assert_eq!(POOL.poll(), 2);
        }
    }
}

#[test]
fn interrupt_frees_item_at_each_point_of_timer_pass() {
    define_pool!(TimedPool<Preemptible<Stepped>>);
    let mut statuses = Vec::new();
    for index in 0.. {
        let [first, second, third] = submit_delayed_items(&EXPORT);
        POOL.next_deadline();
        // The next pass removes `second` from the heap, between two other changes.
        assert_eq!(first.reschedule_after(40_000), STATICPOOL_OK);
        assert!(second.cancel_runs().is_ok());
        assert_eq!(third.reschedule_after(50_000), STATICPOOL_OK);

        let status = leak_value(Cell::new(STATICPOOL_IN_USE));
        let interrupt = move || {
            status.set(Stepped::interrupt(|| {
                second.cancel_and_wait(STATICPOOL_FOREVER)
            }));
            free_if_released(second, status.get());
        };
        let was_preempted = run_with_preemption(index, interrupt, || _ = POOL.next_deadline());
        if status.get() != STATICPOOL_OK {
            cancel_and_free(second);
        }
        assert_eq!(
            POOL.next_deadline(),
            Some(POOL.now() + 40_000 * MILLISECOND)
        );
        [first, third].into_iter().for_each(cancel_and_free);
        if !was_preempted {
            break;
        }
        statuses.push(status.get());
    }
    // It fails after the claim of the heap, after `third` is taken, and after `second` is.
    let (failures, successes) = statuses.split_at(3);
    assert_eq!(failures, [STATICPOOL_WOULD_DEADLOCK; 3]);
    assert_eq!(successes, [STATICPOOL_OK; 3]);
}

#[test]
fn interrupt_submits_at_each_point_of_second_initialization() {
    define_pool!(TimedPool<Preemptible<Stepped>>);
    let mut outcomes = Vec::new();
    for index in 0..2 {
        let (item, handler) = Item::new(&EXPORT, |_| ());
        let (submit_status, mut init_status) = (leak_value(Cell::new(None)), None);
        let interrupt = move || submit_status.set(Some(Stepped::interrupt(|| item.submit_now())));
        run_with_preemption(index, interrupt, || {
            init_status = Some(item.initialize(&EXPORT, handler))
        });
        outcomes.push((
            submit_status.get().unwrap(),
            init_status.unwrap(),
            POOL.poll(),
        ));
        assert_eq!(item.get_state(), Ok(STATICPOOL_WORK_IDLE));
    }
    let expected = [
        (STATICPOOL_OK, STATICPOOL_IN_USE, 1),
        (STATICPOOL_UNINITIALIZED, STATICPOOL_OK, 0),
    ];
    assert_eq!(outcomes, expected);
}

#[test]
fn thread_waits_for_timer_pass_of_another_thread() {
    define_pool!(TimedPool<Preemptible<Std<ManualClock>>>);
    static HAS_WAITED: AtomicBool = AtomicBool::new(false);
    // The only worker is busy, so each pass is that of a caller.
    let (started, latch) = (Latch::new(), Latch::new());
    POOL.execute(|| {
        started.release();
        latch.wait();
    })
    .unwrap();
    started.wait();

    for index in 0.. {
        let [first, second, third] = submit_delayed_items(&EXPORT);
        let waiter = leak_value(Cell::new(None));
        let start_waiter = move || {
            let status = second.cancel_and_wait(0);
            if free_if_released(second, status) {
                return;
            }
            assert_eq!(status, STATICPOOL_TIMED_OUT);
            HAS_WAITED.store(true, SeqCst);
            // Its third critical section, after the cancellation and the test for a deadlock, registers it.
            let registered = Latch::new();
            let wait =
                move || run_with_preemption(2, || registered.release(), || cancel_and_free(second));
            waiter.set(Some(thread::spawn(wait)));
            registered.wait();
        };
        let was_preempted = run_with_preemption(index, start_waiter, || cancel_and_free(first));
        if let Some(waiter) = waiter.take() {
            wait_until(|| waiter.is_finished());
            assert!(waiter.join().unwrap());
        }
        cancel_and_free(third);
        if !was_preempted {
            cancel_and_free(second);
            break;
        }
        assert_eq!(POOL.stats().held, 0);
    }
    assert!(HAS_WAITED.load(SeqCst));
    latch.release();
}

#[test]
fn item_is_not_released_while_shutdown_result_holds_it() {
    define_pool!(TimedPool);
    let [first, second, third] = submit_delayed_items(&EXPORT);
    let mut unstarted = POOL.shutdown_now();
    let fetched_job = unstarted.next().unwrap();
    for item in [first, second] {
        assert_eq!(
            item.cancel_and_wait(STATICPOOL_FOREVER),
            STATICPOOL_SHUT_DOWN
        );
        assert_eq!(
            item.initialize(&EXPORT, Handler::new(|| ())),
            STATICPOOL_IN_USE
        );
    }
    drop(fetched_job);
    cancel_and_free(first);
    drop(unstarted);
    [second, third].into_iter().for_each(cancel_and_free);
    assert_eq!((POOL.poll(), POOL.next_deadline()), (0, None));
}

#[test]
fn job_of_another_pool_frees_item_for_its_handler() {
    define_pool!(TimedPool<Std>);
    static CLEANUP_POOL: TimedPool<Std> = Pool::new();
    static CLEANUP: staticpool_t = staticpool_t::new(&CLEANUP_POOL);
    let submitted = Latch::new();
    let (item, _) = Item::new(&EXPORT, |item| {
        // An item must outlive the call that submits it.
        submitted.wait();
        assert_eq!(
            Handler::new(move || cancel_and_free(item)).execute_on(&CLEANUP),
            STATICPOOL_OK
        );
    });
    assert_eq!(item.submit_after(1), STATICPOOL_OK);
    submitted.release();
    wait_until(|| CLEANUP_POOL.stats().completed == 1);
    assert_eq!(POOL.stats().completed, 1);
}

#[test]
#[cfg(not(miri))] // It runs no exit handler.
fn report_at_exit_does_not_read_freed_item() {
    let Some((status, errors)) = run_in_child_process() else {
        define_pool!(TimedPool<Std>);
        let (item, _) = Item::new(&EXPORT, |_| ());
        assert_eq!(item.submit_now(), STATICPOOL_OK);
        return assert!(free_if_released(item, item.flush_runs(STATICPOOL_FOREVER)));
    };
    assert_eq!((status.success(), &*errors), (true, ""));
}
