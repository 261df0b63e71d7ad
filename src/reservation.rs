//! Reserved queue slots, and batches.

use core::{fmt, hint::cold_path, mem};

use crate::error::{Admission, Reason, Rejected};
use crate::executor::Executor;
use crate::job::{Job, Task};
use crate::spec::Spec;
use crate::util::storage::Capacity;
use crate::util::unwind::defer;

/// A batch queues this many jobs in one critical section, unless they are slow to copy.
const CHUNK_LENGTH: usize = 4;

impl<S: Spec> Executor<S> {
    /// Reserves `slot_count` queue slots, all or none, for jobs that are costly to prepare.
    ///
    /// ```
    /// use staticpool::{DefaultConfig, NoForks, Pool};
    /// use staticpool::{backend::Polled, layer::Reservations, policy::ABORT};
    ///
    /// static POOL: Pool<Polled, 1, 2, ABORT, DefaultConfig, 3, NoForks, Reservations> =
    ///     Pool::new();
    ///
    /// let mut reservation = POOL.reserve(2).unwrap();
    /// assert!(POOL.execute(|| ()).is_err());
    /// reservation.execute(|| println!("has a slot")).unwrap();
    /// assert_eq!(reservation.remaining(), 1);
    /// drop(reservation);
    /// assert!(POOL.execute(|| ()).is_ok());
    /// ```
    ///
    /// # Errors
    /// [`Reason::Full`] or [`Reason::ShutDown`].
    #[inline]
    pub fn reserve(&'static self, slot_count: usize) -> Result<Reservation<Self>, Rejected<()>> {
        let slot_count = self
            .reserve_slots(slot_count, slot_count)
            .map_err(|reason| self.record_rejection(Rejected { job: (), reason }))?;
        Ok(Reservation {
            pool: self,
            slot_count,
        })
    }

    /// Submits jobs in order while the queue has free slots, whatever the policy. It queues at most
    /// four jobs in one critical section.
    ///
    /// ```
    /// use staticpool::{DefaultConfig, NoForks, Pool};
    /// use staticpool::{backend::Polled, layer::Reservations, policy::ABORT};
    ///
    /// static POOL: Pool<Polled, 1, 8, ABORT, DefaultConfig, 3, NoForks, Reservations> =
    ///     Pool::new();
    ///
    /// let jobs = (0..10).map(|sample| move || println!("{sample}"));
    /// let rest = POOL.execute_batch(jobs).unwrap_err().job;
    /// assert_eq!(POOL.poll(), 8);
    /// POOL.execute_batch(rest).unwrap();
    /// assert_eq!(POOL.poll(), 2);
    /// ```
    ///
    /// # Errors
    /// The first job that was rejected and all after it, which counts as one rejection.
    #[inline]
    pub fn execute_batch<J: Task>(
        &'static self,
        jobs: impl IntoIterator<Item = J>,
    ) -> Result<(), Rejected<impl Iterator<Item = J>>> {
        let mut jobs = jobs.into_iter();
        let slot_count = self.reserve_slots(0, jobs.size_hint().0).unwrap_or(0);
        let mut reservation = Reservation::<Self> {
            pool: self,
            slot_count,
        };
        let (rejected_jobs, reason) = loop {
            let Some(first) = jobs.next() else {
                return Ok(());
            };
            if S::Words::COUNT > 3 || S::HAS_MONITOR || reservation.slot_count < CHUNK_LENGTH {
                match reservation.execute(first) {
                    Ok(_) => continue,
                    Err(Rejected { job, reason }) => break ([Some(job), None, None, None], reason),
                }
            }
            let mut chunk = match (first, jobs.next(), jobs.next(), jobs.next()) {
                (a, Some(b), Some(c), Some(d)) => match reservation.push_batch([a, b, c, d]) {
                    Ok(()) => continue,
                    Err(jobs) => jobs.map(Some),
                },
                (a, b, c, d) => [Some(a), b, c, d],
            };
            cold_path();
            if let Err(reason) = reservation.push_each(&mut chunk) {
                break (chunk, reason);
            }
        };
        let job = rejected_jobs.into_iter().flatten().chain(jobs);
        Err(Rejected { job, reason })
    }

    #[inline(always)]
    fn reserve_slots(&'static self, min_count: usize, max_count: usize) -> Result<usize, Reason> {
        const {
            assert!(
                S::HAS_RESERVATIONS,
                "this pool takes no reservations: add `Reservations` to its parameter L, or `reservations: true` to its `pool!`"
            )
        };
        self.lock_scheduler(
            #[inline(always)]
            |scheduler| scheduler.reserve_slots(min_count, max_count),
        )
    }
}

/// Any pool. It lets [`Reservation`] take the pool's type as its parameter.
pub trait AnyExecutor: 'static {
    type Spec: Spec;
}

impl<S: Spec> AnyExecutor for Executor<S> {
    type Spec = S;
}

/// Queue slots of the pool `P`, from [`reserve`](Executor::reserve). Dropping it releases those that
/// are unused. Leaking it keeps them reserved. No method blocks, and interrupts may call them all.
#[must_use = "dropping a reservation releases its slots"]
pub struct Reservation<P: AnyExecutor> {
    pool: &'static Executor<P::Spec>,
    slot_count: usize,
}

impl<P: AnyExecutor> Reservation<P> {
    /// Returns the number of unused slots.
    pub fn remaining(&self) -> usize {
        self.slot_count
    }

    /// Queues a job in one of the slots. With none left, this is
    /// [`try_execute`](Executor::try_execute).
    ///
    /// # Errors
    /// While a slot is left, only [`Reason::ShutDown`].
    #[inline]
    pub fn execute<J: Task>(&mut self, job: J) -> Result<Admission, Rejected<J>> {
        match self.push_batch([job]) {
            Ok(()) => Ok(Admission::Accepted),
            Err([job]) => self.pool.try_execute(job),
        }
    }

    /// Returns `jobs` if there are too few slots, or the pool is shut down.
    #[inline(always)]
    fn push_batch<J: Task, const N: usize>(&mut self, jobs: [J; N]) -> Result<(), [J; N]> {
        if self.slot_count < N {
            return Err(jobs);
        }
        let (pool, now) = (self.pool, self.pool.read_job_clock());
        // The slots are consumed even if the backend's notification panics.
        let consume = defer(|| self.slot_count -= N);
        let (pushed, has_notified) = pool.apply_transition(
            #[inline(always)]
            |scheduler| {
                let (pushed, effects) = scheduler.push_reserved(jobs, Job::new, now);
                ((pushed, effects.unpark.is_some()), effects)
            },
        );
        if pushed.is_err() {
            mem::forget(consume);
        }
        if has_notified {
            pool.notify_workers(N - 1, now);
        }
        pushed
    }

    /// Leaves the rejected jobs in `jobs`.
    #[inline(always)]
    fn push_each<J: Task>(&mut self, jobs: &mut [Option<J>]) -> Result<(), Reason> {
        for entry in jobs {
            if let Some(Err(rejected)) = entry.take().map(|job| self.execute(job)) {
                *entry = Some(rejected.job);
                return Err(rejected.reason);
            }
        }
        Ok(())
    }
}

impl<P: AnyExecutor> Drop for Reservation<P> {
    #[inline]
    fn drop(&mut self) {
        if self.slot_count > 0 {
            self.pool
                .apply_transition(|scheduler| ((), scheduler.release_slots(self.slot_count)));
        }
    }
}

impl<P: AnyExecutor> fmt::Debug for Reservation<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reservation")
            .field(&self.slot_count)
            .finish()
    }
}
