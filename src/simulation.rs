//! One manual clock for several `Stepped` pools.

use core::{fmt, time::Duration};
use std::{sync::Arc, vec::Vec};

use crate::backend::{Clock, ManualClock, Stepped};
use crate::executor::Executor;
use crate::spec::Spec;
use crate::time::Instant;

/// After this many jobs at one instant, a simulation panics.
const MAX_RUNS_PER_INSTANT: usize = 100_000;

/// Runs [`Stepped`] pools on one manual clock, from deadline to deadline.
///
/// The pools share the clock until this is dropped, so `advance` on any of them moves it for all. A
/// pool belongs to one simulation at a time, so parallel tests cannot share a clock by accident.
///
/// ```
/// use core::time::Duration;
/// use staticpool::{Simulation, Work, backend::Stepped, pool};
///
/// pool!(static SENSORS: Stepped { timers: 0 });
/// pool!(static RADIO: Stepped {});
/// static SAMPLE: Work = Work::new(&SENSORS, |_| _ = RADIO.execute(|| ()).unwrap());
///
/// let simulation = Simulation::new(&[&SENSORS, &RADIO]);
/// let period = Duration::from_millis(10);
/// SAMPLE.submit_at_fixed_rate(period, period).unwrap();
/// assert_eq!(simulation.run_for(Duration::from_secs(1)), 200);
/// assert_eq!((SAMPLE.missed(), RADIO.now()), (0, SENSORS.now()));
/// ```
pub struct Simulation {
    clock: Arc<ManualClock>,
    pools: Vec<&'static dyn SteppedPool>,
}

/// Any pool on the [`Stepped`] backend. It cannot be implemented outside this crate.
pub trait SteppedPool: RawSteppedPool {}

impl<S: Spec<Backend = Stepped>> SteppedPool for Executor<S> {}

pub trait RawSteppedPool: Sync {
    fn get_clock(&self) -> &ManualClock;

    fn run_next_job(&'static self) -> bool;

    fn get_next_deadline(&self) -> Option<Instant>;
}

impl<S: Spec<Backend = Stepped>> RawSteppedPool for Executor<S> {
    fn get_clock(&self) -> &ManualClock {
        &self.platform.clock.0
    }

    fn run_next_job(&'static self) -> bool {
        self.poll_one()
    }

    fn get_next_deadline(&self) -> Option<Instant> {
        self.next_deadline()
    }
}

impl Simulation {
    /// Makes `pools` share a clock, which starts at the latest of their times. A pool's jobs run before
    /// those of the pools after it, as if it had a higher priority.
    ///
    /// # Panics
    /// If a pool belongs to another simulation.
    pub fn new(pools: &[&'static dyn SteppedPool]) -> Self {
        let mut simulation = Self {
            clock: Arc::new(ManualClock::NEW),
            pools: Vec::new(),
        };
        for &pool in pools {
            assert!(
                pool.get_clock().link_to(&simulation.clock),
                "a pool belongs to another `Simulation`: give each test its own pools"
            );
            simulation.pools.push(pool);
        }
        simulation
    }

    /// Returns the time on the shared clock.
    pub fn now(&self) -> Instant {
        Instant::START + self.clock.now()
    }

    /// Runs every job that becomes due within `duration`, each at its own time, and returns how many ran.
    /// The clock ends `duration` later, unless a job has advanced it further.
    ///
    /// # Panics
    /// If 100,000 jobs run while the clock does not move, and as `poll` does.
    pub fn run_for(&self, duration: Duration) -> usize {
        let end_time = self.now() + duration;
        let (mut run_count, mut first_run_of_instant, mut instant) = (0, 0, self.now());
        while self.now() <= end_time {
            if self.now() > instant {
                (first_run_of_instant, instant) = (run_count, self.now());
            }
            assert!(
                run_count - first_run_of_instant < MAX_RUNS_PER_INSTANT,
                "{MAX_RUNS_PER_INSTANT} jobs ran at {:?}: a job resubmits itself with no delay",
                instant.since_start()
            );
            if self.pools.iter().any(|pool| pool.run_next_job()) {
                run_count += 1;
                continue;
            }
            let deadline = self
                .pools
                .iter()
                .filter_map(|pool| pool.get_next_deadline())
                .min();
            let deadline = deadline.filter(|&deadline| deadline <= end_time);
            self.clock
                .advance(deadline.unwrap_or(end_time) - self.now());
            if deadline.is_none() {
                break;
            }
        }
        run_count
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        self.pools.iter().for_each(|pool| pool.get_clock().unlink());
    }
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation")
            .field("now", &self.now())
            .finish_non_exhaustive()
    }
}
