//! Admission, in the JDK's order: a new core worker, the queue, a worker above core, rejection.

use core::{hint::cold_path, mem};

use super::{Effects, QueueEntry, RunState, Scheduler, WorkerState};
use crate::error::{Reason, Rejected};
use crate::layer::rate::TokenBuckets;
use crate::spec::{JobOf, Spec};
use crate::time::Now;
use crate::util::increment_counter;

/// A slot that was claimed for a new worker.
#[derive(Clone, Copy)]
pub struct WorkerClaim {
    pub worker_index: usize,
    /// False if the slot's exiting thread is still running, and will be reused.
    pub needs_thread: bool,
    /// A worker above core runs the new job first. Any other takes the oldest.
    is_above_core: bool,
}

/// The state of one submission across its attempts.
///
/// An attempt that needs a new thread sets `requested_worker` and fails with `NoWorker`. The
/// executor then creates the thread and makes another attempt, so no job is accepted on the basis
/// of a thread that may fail to start.
pub struct SubmitContext {
    pub now: Now,
    /// False once a thread has failed to start.
    pub can_spawn: bool,
    pub requested_worker: Option<WorkerClaim>,
    /// The worker that the previous attempt requested, which is now notified.
    pub spawned_worker: Option<WorkerClaim>,
}

/// The result of an attempt to submit a `J`.
pub type AdmitResult<J, T = ()> = Result<(T, Effects), Rejected<J>>;

fn reject<J, T>(job: J, reason: Reason) -> AdmitResult<J, T> {
    Err(Rejected { job, reason })
}

impl<S: Spec> Scheduler<S> {
    /// The fast path of admission. For a polled pool it is complete, except for eviction. With threads,
    /// [`admit_job`](Self::admit_job) decides on a job that this rejects.
    #[inline(always)]
    pub fn push_job(
        &mut self,
        job: JobOf<S>,
        now: Now,
    ) -> (Result<(), Rejected<JobOf<S>>>, Effects) {
        if !self.queue.can_push_fast() {
            cold_path();
            self.raise_push_limit();
        }
        match self.queue.push_fast(Self::create_entry(job, now)) {
            Ok(()) if S::HAS_RATE_LIMIT => (Ok(()), self.notify_worker(now)),
            Ok(()) => (Ok(()), self.notify_free_worker()),
            Err(QueueEntry { job, .. }) => {
                let reason = if self.run_state.accepts_jobs() {
                    Reason::Full
                } else {
                    Reason::ShutDown
                };
                (Err(Rejected { job, reason }), Effects::NONE)
            }
        }
    }

    /// Lets the fast path queue one more closure, if only the peak or a stale limit prevents that.
    #[inline(never)]
    fn raise_push_limit(&mut self) {
        let capacity = self.get_fast_capacity();
        if self.queue.len() < capacity {
            self.counters.peak_queued = self.counters.peak_queued.max(self.queue.len() + 1);
            self.queue
                .set_push_limit(capacity.min(self.counters.peak_queued));
        }
    }

    /// A new submitter's attempt. If it may `evict`, it also returns the job that it has evicted.
    #[inline]
    pub fn admit_job(
        &mut self,
        job: JobOf<S>,
        evict: bool,
        context: &mut SubmitContext,
    ) -> AdmitResult<JobOf<S>, Option<JobOf<S>>> {
        match self.admit_after(self.count_blocked(), job, context) {
            Ok(((), effects)) => Ok((None, effects)),
            Err(Rejected {
                job,
                reason: Reason::Full,
            }) if evict
                && self
                    .queue
                    .front()
                    .is_some_and(|oldest| oldest.job.is_evictable()) =>
            {
                let Some(oldest) = self.queue.pop() else {
                    return reject(job, Reason::Full);
                };
                // The push cannot fail. Forgetting its result keeps drop code out of the lock.
                mem::forget(self.queue.push(Self::create_entry(job, context.now)));
                increment_counter(&mut self.counters.dropped);
                Ok((Some(oldest.job), Effects::NONE))
            }
            Err(rejected) => Err(rejected),
        }
    }

    /// `preceding_count` blocked submitters have priority for the free capacity.
    #[inline]
    pub(super) fn admit_after(
        &mut self,
        preceding_count: usize,
        job: JobOf<S>,
        context: &mut SubmitContext,
    ) -> AdmitResult<JobOf<S>> {
        let now = context.now;
        if !self.run_state.accepts_jobs() {
            return reject(job, Reason::ShutDown);
        }
        if preceding_count > 0 && self.get_free_capacity(now) <= preceding_count {
            return reject(job, Reason::Full);
        }
        let can_hand_off = self.can_hand_off(now);
        if let Some(claim) = context.spawned_worker.filter(|_| can_hand_off) {
            return Ok((
                (),
                self.hand_off_job(claim.worker_index, claim.is_above_core, job, now),
            ));
        }
        if S::HAS_THREADS && self.needs_core_worker() {
            // Under a rate limit, a queued job needs a worker to wait for its token.
            let has_no_workers = self.workers.count_workers() == 0;
            if can_hand_off || (S::HAS_RATE_LIMIT && has_no_workers && self.count_unreserved() > 0)
            {
                match self.claim_worker_for(context) {
                    Some(claim) => return self.start_worker_for(claim, job, context),
                    None if has_no_workers => return reject(job, Reason::NoWorker),
                    None => {}
                }
            } else if has_no_workers && !self.can_spawn(context) {
                return reject(job, Reason::NoWorker);
            }
        }
        if self.count_unreserved() > 0 {
            self.push_to_queue(job, now);
            // In a plain pool the only difference is a needless notification during a pause.
            let effects = if S::HAS_OPTIONAL_SLOW_PATH {
                self.notify_free_worker()
            } else {
                self.notify_worker(now)
            };
            return Ok(((), effects));
        }
        if !can_hand_off {
            return reject(job, Reason::Full);
        }
        // A worker that has yet to wake counts as capacity, so that the result does not depend on
        // how fast it wakes. An idle one is preferred, since a notified one already has a job to take.
        let idle_worker = self.workers.find_in_state(WorkerState::Idle);
        if let Some(worker_index) =
            idle_worker.or(self.workers.find_in_state(WorkerState::Notified))
        {
            return Ok(((), self.hand_off_job(worker_index, false, job, now)));
        }
        if self.workers.count_workers() >= self.get_max_size() {
            return reject(job, Reason::Full);
        }
        match self.claim_worker_for(context) {
            Some(claim) => self.start_worker_for(claim, job, context),
            None => reject(job, Reason::NoWorker),
        }
    }

    /// The queue must have a free slot.
    #[inline(always)]
    fn push_to_queue(&mut self, job: JobOf<S>, now: Now) {
        mem::forget(self.queue.push(Self::create_entry(job, now)));
        self.counters.peak_queued = self.counters.peak_queued.max(self.queue.len());
    }

    /// Returns whether a new closure may start now without delaying an urgent job or a ready node.
    #[inline]
    fn can_hand_off(&self, now: Now) -> bool {
        let preceding_count = self.count_eager();
        S::HAS_THREADS
            && self.can_start_after(preceding_count, now)
            && (preceding_count == 0 || self.count_available_workers() > preceding_count)
    }

    /// Assigns the worker the oldest closure, or `job` itself if it `bypasses_queue`.
    fn hand_off_job(
        &mut self,
        worker_index: usize,
        bypasses_queue: bool,
        job: JobOf<S>,
        now: Now,
    ) -> Effects {
        let mut entry = Self::create_entry(job, now);
        if bypasses_queue {
            increment_counter(&mut self.counters.accepted);
        } else {
            entry = self.queue.push_and_pop_oldest(entry);
        }
        let job = self.start_entry(entry, now);
        if let Some(timer) = self
            .job_timers
            .first_mut()
            .and_then(|timers| timers.workers.get_mut(worker_index))
        {
            timer.start_tick = now.tick;
        }
        self.workers
            .set_state(worker_index, WorkerState::RunningJob);
        match self
            .handoff_jobs
            .first_mut()
            .and_then(|jobs| jobs.get_mut(worker_index))
        {
            // A worker that was not running a job has none here.
            Some(handoff_job) => mem::forget(handoff_job.replace(job)),
            None => mem::forget(job),
        }
        Effects {
            // The worker may have been notified for another job, or may have owned the deadline.
            needs_dispatch: if S::HAS_OPTIONAL_SLOW_PATH {
                !self.ready.is_empty()
            } else {
                self.needs_dispatch(now)
            },
            ..Effects::unpark(worker_index)
        }
    }

    fn start_worker_for(
        &mut self,
        claim: WorkerClaim,
        job: JobOf<S>,
        context: &mut SubmitContext,
    ) -> AdmitResult<JobOf<S>> {
        if S::SPAWNS_THREADS {
            context.requested_worker = Some(claim);
            return reject(job, Reason::NoWorker);
        }
        let effects = self.commit_spawn(claim);
        if S::HAS_RATE_LIMIT && !self.can_hand_off(context.now) {
            self.push_to_queue(job, context.now);
            return Ok(((), effects));
        }
        Ok((
            (),
            self.hand_off_job(claim.worker_index, claim.is_above_core, job, context.now),
        ))
    }

    /// Returns whether [`check_accepts`](Self::check_accepts) would succeed.
    #[inline(always)]
    pub(super) fn has_accepting_worker(&self) -> bool {
        self.run_state.accepts_jobs() && (!S::SPAWNS_THREADS || self.workers.count_workers() > 0)
    }

    /// Checks that the pool accepts a job that bypasses the admission order, and that a worker
    /// exists for it.
    #[inline(always)]
    pub(super) fn check_accepts(&mut self, context: &mut SubmitContext) -> Result<(), Reason> {
        if !self.run_state.accepts_jobs() {
            return Err(Reason::ShutDown);
        }
        if S::SPAWNS_THREADS && self.workers.count_workers() == 0 {
            context.requested_worker = self.claim_worker_for(context);
            return Err(Reason::NoWorker);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn admit_urgent(
        &mut self,
        job: JobOf<S>,
        context: &mut SubmitContext,
    ) -> AdmitResult<JobOf<S>> {
        let (job, reason) = match (self.check_accepts(context), self.urgent.first_mut()) {
            (Ok(()), Some(urgent)) => match urgent.jobs.push(job) {
                Ok(()) => {
                    if let (Some(job_timers), 1) = (self.job_timers.first_mut(), urgent.jobs.len())
                    {
                        job_timers.urgent_tick = context.now.tick;
                    }
                    self.disable_fast_pop();
                    return Ok(((), self.notify_worker(context.now)));
                }
                Err(job) => (job, Reason::Full),
            },
            (accepts, _) => (job, accepts.err().unwrap_or(Reason::Full)),
        };
        reject(job, reason)
    }

    /// Lets a submitter run its own job, if a job may start.
    pub fn start_on_caller(&mut self, now: Now) -> Result<(), Reason> {
        if !self.run_state.accepts_jobs() {
            return Err(Reason::ShutDown);
        }
        // Under a rate limit, the jobs that are about to start have priority for the tokens.
        let urgent_count = self.count_urgent();
        let starting_count = (self.count_runnable() - urgent_count).min(self.workers.count_free());
        self.can_start_after(urgent_count + starting_count, now)
            .ok_or(Reason::Full)?;
        self.rate_limits.consume_token(now);
        increment_counter(&mut self.counters.ran_on_caller);
        Ok(())
    }

    /// Counts the free queue slots that are not reserved.
    #[inline]
    fn count_unreserved(&self) -> usize {
        self.get_queue_limit()
            .saturating_sub(self.queue.len() + self.reserved_count.first().unwrap_or(&0))
    }

    /// Returns how many more closures the pool would accept now.
    pub(super) fn get_free_capacity(&self, now: Now) -> usize {
        if self.can_hand_off(now) {
            self.count_unreserved() + self.count_available_workers() - self.count_eager()
        } else {
            self.count_unreserved()
        }
    }

    /// Returns the queue length up to which a submission needs no decision.
    #[inline(always)]
    fn get_fast_capacity(&self) -> usize {
        let is_enabled = if S::HAS_THREADS {
            self.run_state == RunState::Running
                && (self.workers.is_full() || !self.needs_core_worker())
        } else {
            self.run_state.accepts_jobs()
        };
        let unreserved_count = self
            .get_queue_limit()
            .saturating_sub(*self.reserved_count.first().unwrap_or(&0));
        if is_enabled {
            unreserved_count.saturating_sub(self.count_blocked())
        } else {
            0
        }
    }

    /// Must follow any change that lowers the fast capacity. The next submission raises the limit.
    #[inline]
    pub(super) fn disable_fast_push(&mut self) {
        self.queue.set_push_limit(0);
    }

    /// Reserves up to `max_count` queue slots, and at least `min_count`. Blocked submitters have
    /// priority for them.
    #[inline(always)]
    pub fn reserve_slots(&mut self, min_count: usize, max_count: usize) -> Result<usize, Reason> {
        let slot_count =
            max_count.min(self.count_unreserved().saturating_sub(self.count_blocked()));
        match self.reserved_count.first_mut() {
            _ if !self.run_state.accepts_jobs() => Err(Reason::ShutDown),
            Some(reserved_count) if slot_count >= min_count => {
                *reserved_count += slot_count;
                self.queue
                    .set_push_limit(self.queue.get_push_limit().saturating_sub(slot_count));
                Ok(slot_count)
            }
            _ => Err(Reason::Full),
        }
    }

    #[inline(always)]
    pub fn release_slots(&mut self, slot_count: usize) -> Effects {
        if let Some(reserved_count) = self.reserved_count.first_mut() {
            *reserved_count -= slot_count;
        }
        Effects::dispatch_if(self.count_blocked() > 0)
    }

    /// Queues `jobs` in reserved slots. After shutdown it returns them, and the slots stay reserved.
    /// It notifies at most one worker.
    #[inline(always)]
    pub fn push_reserved<J, const N: usize>(
        &mut self,
        jobs: [J; N],
        erase: impl Fn(J) -> JobOf<S>,
        now: Now,
    ) -> (Result<(), [J; N]>, Effects) {
        if !self.run_state.accepts_jobs() {
            return (Err(jobs), Effects::NONE);
        }
        self.release_slots(N);
        let create_entry = |job| Self::create_entry(erase(job), now);
        mem::forget(self.queue.push_all(jobs, create_entry));
        self.counters.peak_queued = self.counters.peak_queued.max(self.queue.len());
        (Ok(()), self.notify_worker(now))
    }

    /// A pool with no worker starts one, even if its core size is 0.
    #[inline]
    pub(super) fn needs_core_worker(&self) -> bool {
        self.workers.count_workers() < self.get_core_size().max(1)
    }

    /// Counts the workers that are free or could be started.
    #[inline]
    fn count_available_workers(&self) -> usize {
        self.workers.count_free()
            + self
                .get_max_size()
                .saturating_sub(self.workers.count_workers())
    }

    #[inline]
    fn can_spawn(&self, context: &SubmitContext) -> bool {
        if S::SPAWNS_THREADS {
            context.can_spawn
        } else {
            self.is_started
        }
    }

    #[inline]
    fn claim_worker_for(&mut self, context: &SubmitContext) -> Option<WorkerClaim> {
        context.can_spawn.then(|| self.claim_worker())?
    }

    /// [`commit_spawn`](Self::commit_spawn) or [`abort_spawn`](Self::abort_spawn) must follow, and
    /// for a preallocated thread in the same critical section.
    pub(super) fn claim_worker(&mut self) -> Option<WorkerClaim> {
        if !S::SPAWNS_THREADS && !self.is_started {
            return None;
        }
        let unused_worker = self.workers.find_in_state(WorkerState::Unused);
        let claim = WorkerClaim {
            worker_index: unused_worker.or(self.workers.find_in_state(WorkerState::Stopping))?,
            needs_thread: unused_worker.is_some(),
            is_above_core: !self.needs_core_worker(),
        };
        if S::SPAWNS_THREADS {
            self.workers
                .set_state(claim.worker_index, WorkerState::Starting);
        }
        Some(claim)
    }

    /// Claims a slot for a core worker that has no job yet.
    pub fn claim_core_worker(&mut self) -> Option<WorkerClaim> {
        (self.run_state.accepts_jobs() && self.workers.count_workers() < self.get_core_size())
            .then(|| self.claim_worker())?
    }

    /// Records that the worker's thread exists.
    pub fn commit_spawn(&mut self, claim: WorkerClaim) -> Effects {
        self.workers
            .set_state(claim.worker_index, WorkerState::Notified);
        self.workers.peak_started = self
            .workers
            .peak_started
            .max(self.workers.count_started() as u16);
        Effects::unpark(claim.worker_index)
    }

    /// Records that the worker's thread failed to start. Returns whether the pool has no other.
    pub fn abort_spawn(&mut self, claim: WorkerClaim) -> bool {
        self.workers
            .set_state(claim.worker_index, WorkerState::Unused);
        self.disable_fast_push();
        self.workers.count_workers() == 0
    }
}
