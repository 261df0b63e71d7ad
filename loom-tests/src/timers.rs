//! The claim on the timer heap, the ownership of the deadline, and relative deadlines.

use std::time::Duration;

use staticpool::layer::{Timers, Urgent};
use staticpool::{Executor, NoForks, Pool, Scheduled, Spec, Tracked};
use staticpool::{handle::Cancel, policy::ABORT};

use crate::backends::{PolledOnRequest, Preallocated, run_after_tickless_sleep};
use crate::harness::{
    LONG_DELAY, Latch, ModelConfig, ModelPool, NO_TIMEOUT, SHORT_TIMEOUT, advance_time_to,
    allocate_for_run, check_model, create_job, create_job_with, explore_schedules, get_time, spawn,
};
use crate::work::{TimerPool, create_work, create_work_with};

type PoolOn<B> = Pool<B, 1, 1, ABORT, ModelConfig<1>, 3, NoForks, Timers<2>>;

/// Submits a closure that asserts that it is not early. Returns a latch that the closure releases.
fn submit_timer<S: Spec>(pool: &'static Executor<S>, delay: Duration) -> &'static Latch {
    let expired = Latch::new();
    let deadline = allocate_for_run(get_time() + delay);
    let job = create_job_with(move || {
        // Before the assertion, so that an early run is reported as such and not as a hang.
        expired.release();
        assert!(get_time() >= *deadline, "the timer expired early");
    });
    pool.execute_after(delay, job).unwrap();
    expired
}

/// Submits a closure that the model must remove, since the clock never reaches `delay`.
fn submit_distant_timer<S: Spec>(pool: &'static Executor<S>, delay: Duration, id: usize) {
    pool.execute_after(delay, Tracked { id, job: |_| () })
        .unwrap();
}

#[test]
fn earlier_deadline_races_with_owner_park() {
    check_model(
        3,
        |pool: &ModelPool<1, 1, ABORT, ModelConfig<0, true>, NoForks, Timers<2>>| {
            submit_distant_timer(pool, LONG_DELAY, 0);
            submit_timer(pool, SHORT_TIMEOUT).wait();
            assert!(pool.remove(0));
        },
    );
}

#[test]
fn later_deadline_races_with_busy_owner() {
    check_model(2, |pool: &TimerPool<2>| {
        let (latch, finished) = (Latch::new(), Latch::new());
        let first_job = move || (latch.wait(), finished.release()).1;
        pool.execute_after(SHORT_TIMEOUT, create_job_with(first_job))
            .unwrap();
        pool.execute_after(SHORT_TIMEOUT * 2, create_job_with(|| latch.release()))
            .unwrap();
        finished.wait();
    });
}

/// Submits a closure that blocks its worker until a timer, which is armed first, has expired.
fn block_worker_until_timer<S: Spec>(pool: &'static Executor<S>) {
    let (expired, finished) = (submit_timer(pool, SHORT_TIMEOUT), Latch::new());
    let blocking_job = create_job_with(|| {
        expired.wait();
        finished.release();
    });
    pool.execute(blocking_job).unwrap();
    finished.wait();
}

#[test]
fn deadline_races_with_owner_taking_job() {
    check_model(2, |pool: &TimerPool<2, 1>| block_worker_until_timer(pool));
}

#[test]
fn deadline_races_with_hand_off_to_owner() {
    check_model(
        2,
        |pool: &ModelPool<2, 0, ABORT, ModelConfig<1>, NoForks, Timers<1>>| {
            block_worker_until_timer(pool)
        },
    );
}

#[test]
fn timer_races_with_blocked_core_worker() {
    check_model(2, |pool: &TimerPool<2, 1>| {
        let latch = Latch::new();
        pool.execute(latch.create_blocking_job()).unwrap();
        submit_timer(pool, SHORT_TIMEOUT).wait();
        latch.release();
    });
}

#[test]
fn work_submit_races_with_blocked_core_worker() {
    check_model(2, |pool: &TimerPool<2, 1>| {
        let latch = Latch::new();
        pool.execute(latch.create_blocking_job()).unwrap();
        create_work_with(pool, || latch.release()).submit().unwrap();
    });
}

/// Each worker's job leaves a due timer, so each begins a pass. The last timer must survive both.
#[test]
fn heap_claim_races_with_heap_claim() {
    check_model(2, |pool: &TimerPool<2>| {
        let last_expired = Latch::new();
        let submit_due_timer = move || {
            submit_timer(pool, SHORT_TIMEOUT);
            advance_time_to(get_time() + SHORT_TIMEOUT);
        };
        pool.execute(submit_due_timer).unwrap();
        pool.execute(move || {
            pool.execute_after(SHORT_TIMEOUT * 5, || last_expired.release())
                .unwrap();
            submit_due_timer();
        })
        .unwrap();
        last_expired.wait();
    });
}

#[test]
fn new_timer_races_with_timer_pass() {
    check_model(3, |pool: &TimerPool<1>| {
        submit_distant_timer(pool, LONG_DELAY, 0);
        let first_expired = submit_timer(pool, SHORT_TIMEOUT);
        advance_time_to(SHORT_TIMEOUT);
        submit_timer(pool, SHORT_TIMEOUT).wait();
        first_expired.wait();
        assert!(pool.remove(0));
    });
}

/// The pass may yield between two changes or two expiries, and the last timer may be armed meanwhile.
#[test]
fn urgent_job_races_with_timer_pass() {
    check_model(
        2,
        |pool: &ModelPool<1, 1, ABORT, ModelConfig<1>, NoForks, (Urgent<1>, Timers<3>)>| {
            let [first, second] = [(); 2].map(|()| submit_timer(pool, SHORT_TIMEOUT));
            advance_time_to(SHORT_TIMEOUT);
            pool.execute_urgent(create_job()).unwrap();
            let last = submit_timer(pool, SHORT_TIMEOUT);
            [first, second, last].into_iter().for_each(Latch::wait);
        },
    );
}

#[test]
fn reschedule_races_with_timer_pass() {
    check_model(3, |pool: &TimerPool<1>| {
        let work = create_work(pool);
        work.submit_after(SHORT_TIMEOUT).unwrap();
        advance_time_to(SHORT_TIMEOUT);
        let has_started = work.reschedule(LONG_DELAY).unwrap() == Scheduled::New;
        assert!(pool.await_idle(NO_TIMEOUT));
        assert_eq!(work.data().run_count.get(), usize::from(has_started));
        assert_eq!(work.cancel(), Cancel::Removed);
    });
}

#[test]
fn work_cancel_races_with_timer_pass() {
    check_model(3, |pool: &TimerPool<1>| {
        let work = create_work(pool);
        work.submit_after(SHORT_TIMEOUT).unwrap();
        advance_time_to(SHORT_TIMEOUT);
        let has_started = work.cancel() != Cancel::Removed;
        assert!(pool.await_idle(NO_TIMEOUT));
        assert_eq!(work.data().run_count.get(), usize::from(has_started));
    });
}

/// The slot's node may still be in the heap, or in the claimed change list, when it is reused.
#[test]
fn timer_slot_reuse_races_with_timer_pass() {
    check_model(
        2,
        |pool: &ModelPool<1, 1, ABORT, ModelConfig<1>, NoForks, Timers<1>>| {
            let job = create_job();
            pool.execute_after(
                SHORT_TIMEOUT,
                Tracked {
                    id: 0,
                    job: |_| job(),
                },
            )
            .unwrap();
            advance_time_to(SHORT_TIMEOUT);
            pool.remove(0);
            submit_timer(pool, SHORT_TIMEOUT).wait();
        },
    );
}

#[test]
fn shutdown_now_races_with_timer_pass() {
    check_model(3, |pool: &TimerPool<1>| {
        pool.execute_after(SHORT_TIMEOUT, create_job()).unwrap();
        advance_time_to(SHORT_TIMEOUT);
        pool.shutdown_now().for_each(|job| job.run());
    });
}

#[test]
fn taking_delayed_jobs_races_with_timer_pass() {
    check_model(3, |pool: &TimerPool<1>| {
        pool.execute_after(SHORT_TIMEOUT, create_job()).unwrap();
        pool.shutdown_and_take_delayed().for_each(|job| job.run());
    });
}

/// The second worker owns the first deadline, until the first worker claims an earlier one.
#[test]
fn earlier_deadline_races_with_owner_expiry() {
    check_model(
        2,
        |pool: &ModelPool<2, 1, ABORT, ModelConfig<1, true>, NoForks, Timers<2>>| {
            let (latch, worker_exited) = (Latch::new(), Latch::for_worker_exit());
            pool.execute(latch.create_blocking_job()).unwrap();
            submit_distant_timer(pool, LONG_DELAY * 2, 0);
            // Lets the first worker block, and the second park.
            (0..3).for_each(|_| loom::thread::yield_now());
            latch.release();
            submit_distant_timer(pool, LONG_DELAY, 1);
            worker_exited.wait();
            assert!(pool.remove(0) && pool.remove(1));
        },
    );
}

/// The second delay must not be counted from the base tick that the pass has read for the first.
#[test]
fn relative_deadline_races_with_timer_pass() {
    check_model(2, |pool: &PoolOn<Preallocated>| {
        let (finished, deadline) = (Latch::new(), allocate_for_run(std::sync::OnceLock::new()));
        let work = create_work_with(pool, || {
            if let Some(&deadline) = deadline.get() {
                finished.release();
                assert!(get_time() >= deadline, "the timer expired early");
            }
        });
        pool.start().unwrap();
        run_after_tickless_sleep(SHORT_TIMEOUT, || _ = work.submit_after(LONG_DELAY).unwrap());
        // The sleep must follow an operation at which loom can switch to the worker.
        assert!(work.is_pending());
        run_after_tickless_sleep(SHORT_TIMEOUT * 10, || {
            deadline.set(get_time() + SHORT_TIMEOUT).unwrap();
            work.reschedule(SHORT_TIMEOUT).unwrap();
        });
        finished.wait();
    });
}

/// `is_idle` claims the heap, which hides the second deadline from the poller meanwhile.
#[test]
fn is_idle_races_with_poller_alarm() {
    explore_schedules(4, || {
        let pool = allocate_for_run(PoolOn::<PolledOnRequest>::new());
        pool.start().unwrap();
        for delay in [SHORT_TIMEOUT, SHORT_TIMEOUT * 2] {
            pool.execute_after(delay, || ()).unwrap();
        }
        // Consumes the requests of those submissions.
        assert!(pool.next_deadline().is_some());
        pool.sleep();
        advance_time_to(SHORT_TIMEOUT);
        let observer = spawn(|| _ = pool.is_idle());
        let mut run_count = pool.poll();
        while run_count < 2 {
            match pool.next_deadline() {
                Some(deadline) => advance_time_to(deadline.since_start()),
                None => pool.sleep(),
            }
            run_count += pool.poll();
        }
        observer.join().unwrap();
    });
}
