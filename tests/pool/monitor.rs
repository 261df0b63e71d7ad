//! Supervision and timing.

use std::time::Duration;

use staticpool::backend::{ManualClock, Std, Stepped};
use staticpool::layer::{Monitor, Timers};
use staticpool::policy::{ABORT, DISCARD_OLDEST};
use staticpool::{Activity, DefaultConfig, Event, Forks, Lane, Pool, Spans, Tracked};

use crate::support::{
    Latch, LayeredPool, MILLISECOND, TEST_TIMEOUT, define_recording_config, wait_until,
};

fn summarize_spans(spans: Spans) -> (u64, u128, u128) {
    let (total, longest) = (spans.total(), spans.longest());
    (spans.count(), total.as_millis(), longest.as_millis())
}

#[test]
fn supervise_reports_overrun_until_job_ends_and_emits_one_event() {
    define_recording_config!(RecordingConfig {});
    static POOL: LayeredPool<Std<ManualClock>, 2, 2, Monitor<50>, ABORT, RecordingConfig> =
        Pool::new();
    let (labelled, latch) = (Latch::new(), Latch::new());
    POOL.label("not a job");
    POOL.advance(MILLISECOND * 7);
    let job = || {
        POOL.label("the modem");
        labelled.release();
        latch.wait();
    };
    POOL.execute(job).unwrap();
    labelled.wait();
    POOL.advance(MILLISECOND * 50);
    assert_eq!(POOL.supervise(), Ok(()));
    POOL.advance(MILLISECOND);
    let overrun = POOL.supervise().unwrap_err();
    assert_eq!(overrun.to_string(), "test-0 has spent 51ms on the modem");
    let activities = [0, 1, 2].map(|worker_index| POOL.activity(worker_index));
    let create_idle_activity = |elapsed| Some(Activity::Idle { elapsed });
    assert_eq!(
        activities,
        [
            Some(Activity::Running(overrun)),
            create_idle_activity(MILLISECOND * 58),
            None
        ]
    );
    POOL.advance(MILLISECOND);
    assert_eq!(POOL.supervise().unwrap_err().elapsed, MILLISECOND * 52);

    latch.release();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    POOL.advance(MILLISECOND * 100);
    assert_eq!(
        (POOL.supervise(), POOL.activity(0)),
        (Ok(()), create_idle_activity(MILLISECOND * 100))
    );
    let mut events = EVENTS.get_entries();
    events.retain(|event| matches!(event, Event::Overran(_)));
    assert_eq!(
        (events, POOL.timing().overruns),
        (vec![Event::Overran(overrun)], 1)
    );
}

#[test]
fn overrun_is_reported_once_when_job_ends_between_checks() {
    define_recording_config!(RecordingConfig {});
    static POOL: LayeredPool<Stepped, 1, 2, (Timers<1>, Monitor<5>), ABORT, RecordingConfig> =
        Pool::new();
    let job = || {
        POOL.advance(MILLISECOND * 6);
        panic!("injected failure");
    };
    POOL.execute(job).unwrap();
    POOL.execute(|| POOL.advance(MILLISECOND * 5)).unwrap();
    POOL.poll();
    let overrun = Stepped::interrupt(|| POOL.supervise()).unwrap_err();
    assert_eq!((overrun.elapsed, overrun.label), (MILLISECOND * 6, None));
    assert!(POOL.supervise().is_ok() && EVENTS.get_entries().contains(&Event::Overran(overrun)));
}

#[test]
fn wait_times_stay_with_jobs_after_eviction_and_removal() {
    static POOL: LayeredPool<Stepped, 1, 3, Monitor, DISCARD_OLDEST> = Pool::new();
    assert_eq!(POOL.timing().waits.mean(), Duration::ZERO);
    for id in 0..4 {
        let job = |outcome: Result<(), _>| POOL.advance(MILLISECOND * 10 * outcome.is_ok().into());
        POOL.execute_task(Tracked { id, job }).unwrap();
        POOL.advance(MILLISECOND);
    }
    assert!(POOL.remove(2) && POOL.poll() == 2);
    POOL.execute(|| ()).unwrap();
    drop(POOL.shutdown_now());
    // Job 1 waited from 1 to 4, and job 3 from 3 to 14.
    assert_eq!(summarize_spans(POOL.timing().waits), (2, 14, 11));
    assert_eq!(summarize_spans(POOL.timing().runs), (2, 20, 10));
}

#[test]
fn wait_time_is_zero_when_job_is_handed_off_directly() {
    static POOL: LayeredPool<Std<ManualClock>, 1, 1, Monitor> = Pool::new();
    let latch = Latch::new();
    (0..2).for_each(|_| assert!(POOL.execute(latch.create_blocking_job()).is_ok()));
    wait_until(|| matches!(POOL.activity(0), Some(Activity::Running(_))));
    POOL.advance(MILLISECOND * 8);
    latch.release();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    assert_eq!(summarize_spans(POOL.timing().waits), (2, 8, 8));
    assert_eq!(POOL.timing().runs.mean(), MILLISECOND * 4);
}

#[test]
fn time_limit_applies_separately_to_each_fork_and_lane_job() {
    static POOL: Pool<Stepped, 1, 1, ABORT, DefaultConfig, 3, Forks<4>, Monitor<5>> = Pool::new();
    static LANE: Lane<(), 3> = Lane::new(&POOL, ());
    fn simulate_work() {
        POOL.advance(MILLISECOND * 4);
    }
    let parent = || (0..3).for_each(|_| assert!(POOL.fork(simulate_work).is_ok()));
    POOL.execute(parent).unwrap();
    POOL.poll();
    (0..3).for_each(|_| assert!(LANE.execute(|_| simulate_work()).is_ok()));
    POOL.poll();
    assert_eq!(
        (POOL.supervise(), summarize_spans(POOL.timing().runs)),
        (Ok(()), (7, 24, 4))
    );
}

#[test]
fn queue_slot_grows_only_when_pool_has_monitor() {
    const WORD: usize = size_of::<usize>();
    type UnmonitoredPool<const QUEUE: usize> = Pool<Stepped, 1, QUEUE>;
    type MonitoredPool<const QUEUE: usize> = LayeredPool<Stepped, 1, QUEUE, Monitor>;
    assert_eq!(
        UnmonitoredPool::<9>::RAM - UnmonitoredPool::<8>::RAM,
        4 * WORD
    );
    assert_eq!(
        MonitoredPool::<9>::RAM - MonitoredPool::<8>::RAM,
        4 * WORD + 8
    );
}
