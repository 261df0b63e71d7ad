//! Serial lanes.

use std::{sync::mpsc, thread};

use staticpool::backend::{Std, Stepped};
use staticpool::layer::{Layer, RateLimit, Reservations, Timers, Urgent};
use staticpool::policy::{ABORT, DISCARD_OLDEST};
use staticpool::{Config, DefaultConfig, Lane, Pool, Reason, Work};

use crate::support::{
    EventLog, JobProbe, Latch, LayeredPool, MILLISECOND, PanicOnDrop, TEST_TIMEOUT, ZeroCoreConfig,
    define_recording_config, get_rejection_reason, leak_value,
};

/// Submits to three lanes from three threads, interleaved with ordinary jobs.
fn assert_serial_order<const WORKERS: usize, const QUEUE: usize, L: Layer, C: Config>() {
    const JOB_COUNT: usize = if cfg!(miri) { 2 } else { 2000 };
    let pool = leak_value(LayeredPool::<Std, WORKERS, QUEUE, L, ABORT, C>::new());
    let lanes = [(); 3].map(|()| leak_value(Lane::<[usize; 3], 5>::new(pool, [0; 3])));
    let submit_jobs = |producer_index: usize| {
        for index in 0..JOB_COUNT {
            for lane in lanes {
                let job = move |next: &mut [usize; 3]| {
                    assert_eq!(
                        std::mem::replace(&mut next[producer_index], index + 1),
                        index
                    );
                };
                while lane.execute(job).is_err() {
                    thread::yield_now();
                }
            }
            let _ = pool.execute(|| ());
        }
    };
    thread::scope(|scope| {
        (0..3).for_each(|producer_index| _ = scope.spawn(move || submit_jobs(producer_index)))
    });
    for lane in lanes {
        assert!(pool.await_idle(TEST_TIMEOUT));
        let (sender, receiver) = mpsc::channel();
        lane.execute(move |next| sender.send(*next).unwrap())
            .unwrap();
        assert_eq!(receiver.recv(), Ok([JOB_COUNT; 3]));
    }
    drop(pool.drain_on_drop());
    assert_eq!(pool.stats().failed, 0);
}

#[test]
fn lane_jobs_run_serially_in_fifo_order_on_every_pool() {
    assert_serial_order::<4, 8, (), DefaultConfig>();
    assert_serial_order::<2, 0, (), DefaultConfig>();
    assert_serial_order::<3, 1, (), ZeroCoreConfig>();
    assert_serial_order::<2, 1, Urgent<1>, DefaultConfig>();
    assert_serial_order::<2, 2, (Timers<1>, Reservations), ZeroCoreConfig>();
}

#[test]
fn busy_lane_occupies_one_worker_and_holds_no_lock() {
    static POOL: Pool<Std, 2, 1> = Pool::new();
    static LANE: Lane<u32, 2> = Lane::new(&POOL, 0);
    let (started, latch) = (Latch::new(), Latch::new());
    let first_job = |_: &mut u32| {
        LANE.execute(|count| *count += 1).unwrap();
        started.release();
        latch.wait();
    };
    LANE.execute(first_job).unwrap();
    started.wait();
    LANE.execute(|count| assert_eq!(*count, 1)).unwrap();
    assert_eq!(
        get_rejection_reason(LANE.execute(|_| ())),
        Some(Reason::Full)
    );
    assert_eq!((LANE.queued(), POOL.stats().active), (2, 1));
    POOL.shutdown();
    assert_eq!(
        get_rejection_reason(LANE.execute(|_| ())),
        Some(Reason::ShutDown)
    );
    latch.release();
    assert!(POOL.await_termination(TEST_TIMEOUT));
    assert_eq!((POOL.stats().completed, POOL.stats().failed), (3, 0));
}

#[test]
fn lane_alternates_with_closures_in_fifo_order_in_every_pool() {
    fn assert_order<L: Layer>() {
        let pool = leak_value(LayeredPool::<Stepped, 1, 2, L, DISCARD_OLDEST>::new());
        let (lane, run_order) = (
            leak_value(Lane::<(), 3>::new(pool, ())),
            leak_value(EventLog::new()),
        );
        let job = move |_: &mut ()| {
            run_order.push('L');
            (0..3).for_each(|_| _ = pool.try_execute(run_order.create_job('o')));
        };
        (0..3).for_each(|_| assert!(Stepped::interrupt(|| lane.execute(job)).is_ok()));
        (0..5).for_each(|_| assert!(pool.execute(run_order.create_job('e')).is_ok()));
        pool.poll();
        assert_eq!(String::from_iter(run_order.get_entries()), "LeeLooLoo");
        assert_eq!((pool.stats().completed, pool.stats().ran_on_caller), (9, 0));
    }
    assert_order::<()>();
    assert_order::<Urgent<1>>();
    assert_order::<Timers<0>>();
}

#[test]
fn lanes_and_work_items_run_round_robin() {
    static POOL: LayeredPool<Stepped, 1, 1, Timers<0>> = Pool::new();
    static RUN_ORDER: EventLog<char> = EventLog::new();
    static LANE: Lane<(), 1> = Lane::new(&POOL, ());
    static ITEMS: [Work; 3] = [const { Work::new(&POOL, resubmit_work) }; 3];
    fn resubmit_work(work: &'static Work) {
        RUN_ORDER.push('w');
        work.submit().unwrap();
    }
    fn lane_job(_: &mut ()) {
        RUN_ORDER.push('L');
        LANE.execute(lane_job).unwrap();
    }
    LANE.execute(lane_job).unwrap();
    ITEMS.iter().for_each(|item| _ = item.submit().unwrap());
    (0..9).for_each(|_| assert!(POOL.poll_one()));
    assert_eq!(String::from_iter(RUN_ORDER.get_entries()), "LwwwLwwwL");
}

#[test]
fn lane_accepts_jobs_when_pool_is_full() {
    static POOL: Pool<Stepped, 1, 1> = Pool::new();
    static LANES: [Lane<u8, 1>; 2] = [const { Lane::new(&POOL, 0) }; 2];
    POOL.execute(|| ()).unwrap();
    assert!(LANES.iter().all(|lane| lane.execute(|_| ()).is_ok()));
    assert_eq!(
        (POOL.stats().queued, POOL.stats().held, POOL.poll()),
        (1, 2, 3)
    );
}

#[test]
fn full_lane_returns_job() {
    static POOL: Pool<Stepped, 1, 1, DISCARD_OLDEST> = Pool::new();
    static LANE: Lane<u8, 1> = Lane::new(&POOL, 0);
    LANE.execute(|_| ()).unwrap();
    let rejected = LANE.execute(|value| *value = 9).unwrap_err();
    assert_eq!((rejected.reason, LANE.queued()), (Reason::Full, 1));
    let mut value = 0;
    (rejected.job)(&mut value);
    assert_eq!((value, POOL.poll(), POOL.stats().rejected), (9, 1, 1));
}

#[test]
fn lane_continues_when_job_fails() {
    define_recording_config!(RecordingConfig {});
    static POOL: Pool<Stepped, 1, 1, ABORT, RecordingConfig> = Pool::new();
    static LANE: Lane<u8, 3> = Lane::new(&POOL, 0);
    LANE.execute(|_| panic!("injected failure")).unwrap();
    LANE.execute_fallible(|value| Err(*value)).unwrap();
    LANE.execute(|_| ()).unwrap();
    assert_eq!((POOL.poll(), POOL.stats().failed), (3, 2));
    let expected = [
        "test-0: job panicked: injected failure",
        "test-0: job failed: 0",
    ];
    assert_eq!(FAILURES.get_entries(), expected);
}

#[test]
fn shutdown_now_returns_each_lane_as_one_job() {
    static POOL: Pool<Stepped, 1, 2> = Pool::new();
    static LANES: [Lane<(), 2>; 2] = [const { Lane::new(&POOL, ()) }; 2];
    let probes = JobProbe::create_probes(4);
    for (index, probe) in probes.iter().enumerate() {
        let job = probe.create_job();
        LANES[index / 2].execute(|_| job()).unwrap();
    }
    let mut unstarted = POOL.shutdown_now();
    assert_eq!(unstarted.len(), 2);
    unstarted.next().unwrap().run();
    drop(unstarted);
    let counts = Vec::from_iter(probes.iter().map(JobProbe::get_counts));
    assert_eq!(counts, [(1, 1), (1, 1), (0, 1), (0, 1)]);
}

#[test]
fn panicking_destructors_of_lane_jobs_are_contained_separately() {
    define_recording_config!(RecordingConfig {});
    static POOL: Pool<Stepped, 1, 1, ABORT, RecordingConfig> = Pool::new();
    static LANE: Lane<(), 4> = Lane::new(&POOL, ());
    for capture in [PanicOnDrop, PanicOnDrop] {
        LANE.execute(move |()| drop(capture)).unwrap();
    }
    drop(POOL.shutdown_now());
    assert_eq!(
        FAILURES.get_entries(),
        ["test-caller: destructor panicked: drop"; 2]
    );
}

#[test]
fn lane_starts_no_job_while_paused_when_queue_is_full() {
    static POOL: Pool<Stepped, 1, 1> = Pool::new();
    static LANE: Lane<(), 4> = Lane::new(&POOL, ());
    LANE.execute(|()| {
        POOL.pause();
        POOL.execute(|| ()).unwrap();
        LANE.execute(|()| ()).unwrap();
    })
    .unwrap();
    assert_eq!((POOL.poll(), LANE.queued()), (1, 1));
    POOL.resume();
    assert_eq!(POOL.poll(), 2);
}

#[test]
fn running_lane_obeys_rate_limit_after_shutdown_now() {
    static POOL: LayeredPool<Stepped, 1, 1, RateLimit<1, 1>> = Pool::new();
    static LANE: Lane<(), 4> = Lane::new(&POOL, ());
    LANE.execute(|()| assert_eq!(POOL.shutdown_now().len(), 0))
        .unwrap();
    (0..2).for_each(|_| _ = LANE.execute(|()| ()).unwrap());
    for _ in 0..3 {
        assert!(!POOL.is_terminated());
        assert_eq!(POOL.poll(), 1);
        POOL.advance(MILLISECOND);
    }
    assert!(POOL.is_terminated());
}
