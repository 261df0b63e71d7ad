//! Items that drivers create through the queue traits.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use staticpool::backend::Stepped;
use staticpool::handle::Cancel;
use staticpool::{BindCell, ImmediateWork, Lane, Next, Reason, Scheduled, Simulation, Stateful};
use staticpool::{TimerQueue, Work, WorkState, pool};

use crate::support::*;

#[derive(Default)]
struct Driver {
    id: u8,
    delayed: BindCell<Work<&'static Driver>>,
    immediate: BindCell<ImmediateWork<&'static Driver>>,
    lane: BindCell<Lane<u8, 1>>,
}

#[test]
fn handlers_reach_their_own_instance() {
    pool!(static POOL: Stepped { timers: 0 });
    static LOG: EventLog<u8> = EventLog::new();
    fn init_driver(driver: &'static Driver, queue: &'static dyn TimerQueue) {
        driver
            .delayed
            .bind(Work::with(queue, driver, |item| LOG.push(item.data().id)))
            .unwrap();
        driver
            .immediate
            .bind(ImmediateWork::with(queue, driver, |item| {
                LOG.push(item.data().id + 1)
            }))
            .unwrap();
        driver.lane.bind(Lane::new(queue, driver.id + 2)).unwrap();
    }
    for id in [10, 20] {
        let driver = leak_value(Driver {
            id,
            ..Driver::default()
        });
        init_driver(driver, &POOL);
        driver.delayed.submit_after(MILLISECOND).unwrap();
        driver.immediate.submit().unwrap();
        driver
            .lane
            .get()
            .unwrap()
            .execute(|id| LOG.push(*id))
            .unwrap();
    }
    Simulation::new(&[&POOL]).run_for(MILLISECOND);
    assert_eq!(LOG.get_entries(), [11, 12, 21, 22, 10, 20]);
}

#[test]
fn cell_rejects_submission_before_binding() {
    static CELL: BindCell<Work<u8>> = BindCell::new();
    assert_eq!(
        CELL.reschedule(MILLISECOND).unwrap_err().to_string(),
        "the item is not bound to a pool yet"
    );
}

#[test]
fn cell_rejects_second_binding() {
    pool!(static POOL: Stepped { timers: 0 });
    static CELL: BindCell<Work<u8>> = BindCell::new();
    CELL.bind(Work::with(&POOL, 1, |_| ())).unwrap();
    let rejected = CELL.bind(Work::with(&POOL, 2, |_| ())).unwrap_err();
    assert_eq!((rejected.reason, *rejected.job.data()), (Reason::InUse, 2));
    assert_eq!(*CELL.get().unwrap().data(), 1);
}

#[test]
fn immediate_item_coalesces_reruns_and_is_cancelled_in_full_plain_pool() {
    pool!(static POOL: Stepped { queue: 1 });
    static ITEM: ImmediateWork<AtomicUsize> =
        ImmediateWork::with(&POOL, AtomicUsize::new(0), |item| {
            assert_eq!(item.get_state(), WorkState::Running);
            if item.data().fetch_add(1, SeqCst) == 0 {
                assert_eq!(
                    [(); 2].map(|()| item.submit().unwrap()),
                    [Scheduled::New, Scheduled::Coalesced]
                );
            }
        });
    POOL.execute(|| ()).unwrap();
    assert_eq!(
        (ITEM.cancel(), ITEM.submit().unwrap()),
        (Cancel::AlreadyEnded, Scheduled::New)
    );
    assert_eq!(
        (ITEM.get_state(), ITEM.cancel(), ITEM.get_state()),
        (WorkState::Queued, Cancel::Removed, WorkState::Idle)
    );
    ITEM.submit().unwrap();
    assert_eq!(
        (
            POOL.poll(),
            ITEM.data().load(SeqCst),
            POOL.stats().completed
        ),
        (3, 2, 3)
    );
}

#[test]
fn shutdown_now_returns_immediate_item() {
    pool!(static POOL: Stepped {});
    static ITEM: ImmediateWork<AtomicUsize> =
        ImmediateWork::with(&POOL, AtomicUsize::new(0), |item| {
            _ = item.data().fetch_add(1, SeqCst)
        });
    ITEM.submit().unwrap();
    let unstarted = POOL.shutdown_now();
    assert_eq!(ITEM.submit().unwrap_err().reason, Reason::ShutDown);
    unstarted.for_each(|job| job.run());
    assert_eq!(ITEM.data().load(SeqCst), 1);
}

#[test]
fn stateful_handler_retries_with_backoff_and_reports_its_error() {
    define_recording_config!(RecordingConfig {});
    pool!(static POOL: Stepped { timers: 0, config: RecordingConfig });
    static TIMES: EventLog<u64> = EventLog::new();
    static ITEM: Work<Stateful<u32, u32>> = Work::with_state(&POOL, 1, |delay| {
        TIMES.push(to_millis(POOL.now()));
        *delay *= 2;
        (*delay <= 8)
            .then_some(Next::RunAfter(MILLISECOND * *delay))
            .ok_or(*delay)
    });
    ITEM.submit().unwrap();
    Simulation::new(&[&POOL]).run_for(100 * MILLISECOND);
    assert_eq!(TIMES.get_entries(), [0, 2, 6, 14]);
    assert_eq!(FAILURES.get_entries(), ["test-0: job failed: 16"]);
}

#[test]
fn cancel_during_run_overrides_request_to_run_again() {
    pool!(static POOL: Stepped { timers: 0 });
    static ITEM: Work<Stateful<()>> = Work::with_state(&POOL, (), |()| {
        assert_eq!(ITEM.cancel(), Cancel::AskedToStop);
        Ok(Next::RunAfter(MILLISECOND))
    });
    ITEM.submit_at_fixed_rate(Duration::ZERO, MILLISECOND)
        .unwrap();
    assert_eq!((POOL.poll(), ITEM.get_state()), (1, WorkState::Idle));
}

#[test]
fn item_reports_state_and_remaining_delay_until_its_instant() {
    pool!(static POOL: Stepped { timers: 0 });
    static ITEM: Work = Work::new(&POOL, |item| {
        assert_eq!(item.get_state(), WorkState::Running)
    });
    let inspect = || (ITEM.get_state(), ITEM.get_remaining_delay());
    let queue: &dyn TimerQueue = &POOL;
    POOL.advance(MILLISECOND);
    assert_eq!(inspect(), (WorkState::Idle, None));
    ITEM.submit_after(Duration::MAX).unwrap();
    assert_eq!(inspect(), (WorkState::Delayed, Some(Duration::MAX)));
    ITEM.submit_at(queue.now() + 10 * MILLISECOND).unwrap();
    POOL.advance(9 * MILLISECOND);
    assert_eq!(
        (POOL.poll(), inspect()),
        (0, (WorkState::Delayed, Some(MILLISECOND)))
    );
    POOL.advance(MILLISECOND);
    assert_eq!(inspect(), (WorkState::Queued, Some(Duration::ZERO)));
    assert_eq!(POOL.poll(), 1);
}

#[test]
fn item_is_due_at_once_when_its_instant_has_passed() {
    pool!(static POOL: Stepped { timers: 0 });
    static ITEM: Work = Work::new(&POOL, |_| ());
    POOL.advance(MILLISECOND);
    ITEM.submit_at(staticpool::Instant::START).unwrap();
    assert_eq!(POOL.poll(), 1);
}
