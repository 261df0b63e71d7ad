//! staticpool's scheduling interfaces. They reject a job when they are full, so the producer yields
//! and retries.

use std::{thread, time::Duration};

use staticpool::layer::{Monitor, RateLimit, Reservations, Timers, Urgent};
use staticpool::{DefaultConfig, Lane, NoForks, Pool, Reason, Rejected, Work};
use staticpool::{backend::Std, policy::BLOCK};

use crate::workloads::latency::{measure_round_trips, record_response};
use crate::{Implementation, leak_value, row::CAPACITY, staticpool_impls::Plain};

pub type Layered<L> = Pool<Std, 2, CAPACITY, BLOCK, DefaultConfig, 3, NoForks, L>;

pub type UrgentSubmit = Layered<Urgent<CAPACITY>>;
pub type Delayed = Layered<Timers<CAPACITY>>;
/// The limit, of a job a nanosecond, is never reached.
pub type Limited = Layered<RateLimit<1_000_000, 1, 1024>>;
pub type Monitored = Layered<Monitor>;
pub type ReservedSubmit = Layered<Reservations>;

pub const DELAY: Duration = Duration::from_micros(10);
const BATCH: usize = 64;

#[inline]
fn submit_with_retry<J, T>(mut job: J, submit: impl Fn(J) -> Result<T, Rejected<J>>) -> T {
    loop {
        match submit(job) {
            Ok(accepted) => return accepted,
            Err(rejected) if rejected.reason == Reason::Full => job = rejected.job,
            Err(rejected) => panic!("{rejected}"),
        }
        thread::yield_now();
    }
}

impl Implementation for UrgentSubmit {
    #[inline]
    fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        submit_with_retry(job, |job| self.execute_urgent(job));
    }
}

impl Implementation for Delayed {
    #[inline]
    fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        submit_with_retry(job, |job| self.execute_after(DELAY, job));
    }
}

impl Implementation for Limited {
    #[inline]
    fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        self.execute(job).unwrap();
    }
}

impl Implementation for Monitored {
    #[inline]
    fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        self.execute(job).unwrap();
    }
}

impl Implementation for ReservedSubmit {
    #[inline]
    fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        submit_with_retry((), |()| self.reserve(1))
            .execute(job)
            .unwrap();
    }
}

pub struct Batches(pub ReservedSubmit);

impl Implementation for Batches {
    fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        Implementation::submit(&self.0, job);
    }

    fn submit_many<J: FnOnce() + Send + 'static>(&'static self, count: u64, job: impl Fn() -> J) {
        let mut remaining = count as usize;
        while remaining > 0 {
            let size = remaining.min(BATCH);
            remaining -= size;
            if let Err(rejected) = self.0.execute_batch((0..size).map(|_| job())) {
                assert_eq!(rejected.reason, Reason::Full);
                remaining += rejected.job.count();
                thread::yield_now();
            }
        }
    }
}

pub fn create_lane() -> Lane<(), CAPACITY> {
    Lane::new(leak_value(Plain::<2>::new()), ())
}

impl Implementation for Lane<(), CAPACITY> {
    #[inline]
    fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        submit_with_retry(move |(): &mut ()| job(), |job| self.execute(job));
    }
}

pub fn create_work_item() -> Work {
    Work::new(leak_value(Layered::<Timers<1>>::new()), |_| {
        record_response()
    })
}

pub fn measure_work_round_trips(item: &'static Work, count: u64) -> f64 {
    measure_round_trips(count, || _ = item.submit().unwrap())
}
