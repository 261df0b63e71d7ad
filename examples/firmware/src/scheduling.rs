//! Every layer on one pool, fed from interrupts, and timed against a hardware timer of its own.

use core::{cell::RefCell, time::Duration};

use board::{Alarm, run_in_interrupt};
use critical_section::Mutex;
use heapless::Vec;
use staticpool::layer::{Monitor, RateLimit, Reservations, Timers, Urgent};
use staticpool::{Config, Lane, NoForks, Pool, Work, backend::Backend, policy::DISCARD_OLDEST};

pub struct SchedulingConfig;
impl Config for SchedulingConfig {
    const PRIORITY: Option<u8> = Some(if cfg!(feature = "freertos") { 2 } else { 0xC0 });
}

type Layers = (
    Urgent<2>,
    Timers<1>,
    RateLimit<1, 5, 4>,
    Reservations,
    Monitor<10>,
);
pub type PoolUnderTest<B> = Pool<B, 1, 4, DISCARD_OLDEST, SchedulingConfig, 3, NoForks, Layers>;

pub struct Fixture<B: Backend> {
    pub pool: &'static PoolUnderTest<B>,
    /// Must call [`record_work_start`].
    pub work: &'static Work,
    pub lane: &'static Lane<u8, 4>,
    /// Lets the pool run jobs, and returns when one may have started.
    pub yield_thread: fn(),
    /// By how many microseconds a start may be late.
    pub tolerance_micros: u32,
}

const MILLISECOND: Duration = Duration::from_millis(1);

/// The id and the start time, in microseconds, of each job.
type Starts = Vec<(u8, u32), 16>;

static STARTS: Mutex<RefCell<Starts>> = Mutex::new(RefCell::new(Vec::new()));

fn read_micros() -> u32 {
    Alarm(1).read_count() / (Alarm::HERTZ / 1_000_000)
}

fn record_start(id: u8) {
    critical_section::with(|section| STARTS.borrow_ref_mut(section).push((id, read_micros())))
        .unwrap();
}

fn create_job(id: u8) -> impl FnOnce() + Send {
    move || record_start(id)
}

pub fn record_work_start(_: &'static Work) {
    record_start(0);
}

impl<B: Backend> Fixture<B> {
    /// `Alarm(1)` must be running free.
    pub fn run(&self) {
        self.pool.start().unwrap();
        self.urgent_jobs_overtake_flood_at_limited_rate();
        self.timers_are_never_early_and_do_not_drift();
        self.lane_preserves_order();
        self.batch_skips_reserved_slots();
        self.interrupt_detects_overrunning_job();
    }

    /// Runs `submit` in an interrupt once the rate limit has refilled. Returns the first `count`
    /// starts, timed from then.
    fn collect_starts(&self, count: usize, submit: &(dyn Fn() + Sync)) -> Starts {
        let wait_for_starts = |count| loop {
            let starts = critical_section::with(|section| {
                let mut starts = STARTS.borrow_ref_mut(section);
                (starts.len() >= count).then(|| core::mem::take(&mut *starts))
            });
            match starts {
                Some(starts) => break starts,
                None => (self.yield_thread)(),
            }
        };
        self.pool
            .execute_after(MILLISECOND * 25, create_job(0))
            .unwrap();
        wait_for_starts(1);
        let start_time = read_micros();
        run_in_interrupt(submit);
        Vec::from_iter(
            wait_for_starts(count)
                .into_iter()
                .map(|(id, time)| (id, time - start_time)),
        )
    }

    #[track_caller]
    fn assert_starts(
        &self,
        starts: &[(u8, u32)],
        expected: &[(u8, u32)],
        extra_tolerance_micros: u32,
    ) {
        defmt::println!("started: {}", starts);
        assert_eq!(starts.len(), expected.len());
        for (&(id, time), &(expected, millis)) in starts.iter().zip(expected) {
            let expected_range =
                millis * 1000..millis * 1000 + self.tolerance_micros + extra_tolerance_micros;
            assert!(id == expected && expected_range.contains(&time));
        }
    }

    fn urgent_jobs_overtake_flood_at_limited_rate(&self) {
        let pool = self.pool;
        let starts = self.collect_starts(6, &|| {
            pool.pause();
            (1..=6).for_each(|id| assert!(pool.execute(create_job(id)).is_ok()));
            (10..12).for_each(|id| assert!(pool.execute_urgent(create_job(id)).is_ok()));
            assert!(pool.execute_urgent(create_job(12)).is_err());
            pool.resume();
        });
        // The job that marked the beginning consumed one token of the burst, up to a millisecond before it.
        let expected = [(10, 0), (11, 0), (3, 0), (4, 4), (5, 9), (6, 14)];
        self.assert_starts(&starts, &expected, 1000);
    }

    fn timers_are_never_early_and_do_not_drift(&self) {
        let (pool, work) = (self.pool, self.work);
        let starts = self.collect_starts(6, &|| {
            work.submit_at_fixed_rate(MILLISECOND * 10, MILLISECOND * 100)
                .unwrap();
            pool.execute_after(MILLISECOND * 150, create_job(1))
                .unwrap();
            assert!(pool.execute_after(MILLISECOND, create_job(2)).is_err());
        });
        work.cancel_and_wait(MILLISECOND * 10).unwrap();
        let expected = [(0, 10), (0, 110), (1, 150), (0, 210), (0, 310), (0, 410)];
        self.assert_starts(&starts, &expected, 0);

        let starts = self.collect_starts(1, &|| {
            (1..=3).for_each(|delay| assert!(work.reschedule(MILLISECOND * 10 * delay).is_ok()));
        });
        self.assert_starts(&starts, &[(0, 30)], 0);
        assert!(work.flush(MILLISECOND * 10).is_ok() && !work.is_pending());
    }

    fn interrupt_detects_overrunning_job(&self) {
        let pool = self.pool;
        let slow_job = move || {
            pool.label("spinning");
            for (end_time, expected_label) in [(8, None), (12, Some(Some("spinning")))]
                .map(|(millis, expected_label)| (read_micros() + millis * 1000, expected_label))
            {
                while read_micros() < end_time {}
                run_in_interrupt(&|| {
                    assert_eq!(
                        pool.supervise().err().map(|overrun| overrun.label),
                        expected_label
                    )
                });
            }
            record_start(0);
        };
        self.collect_starts(1, &|| assert!(pool.execute(slow_job).is_ok()));
        assert!(pool.supervise().is_ok() && pool.timing().overruns == 1);
    }

    fn lane_preserves_order(&self) {
        let lane = self.lane;
        let starts = self.collect_starts(3, &|| {
            for _ in 0..3 {
                let count = |value: &mut u8| {
                    *value += 1;
                    record_start(*value);
                };
                lane.execute(count).unwrap();
            }
        });
        self.assert_starts(&starts, &[(1, 0), (2, 0), (3, 0)], 0);
    }

    fn batch_skips_reserved_slots(&self) {
        let pool = self.pool;
        let starts = self.collect_starts(3, &|| {
            pool.pause();
            let mut reservation = pool.reserve(2).unwrap();
            let rejected = pool.execute_batch((1..=5).map(create_job)).unwrap_err();
            assert!(rejected.job.count() == 3 && reservation.execute(create_job(9)).is_ok());
            pool.resume();
        });
        self.assert_starts(&starts, &[(1, 0), (2, 0), (9, 0)], 0);
        assert!(pool.reserve(4).is_ok());
    }
}
