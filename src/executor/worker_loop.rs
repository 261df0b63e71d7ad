//! The loop that runs jobs, for threads and polls alike. One critical section ends a job and takes
//! the next.
//!
//! It is instantiated without `SLOW_PATH` for a plain pool; see `slow_path.rs`.

use core::{hint::cold_path, mem, mem::DropGuard};

use super::Executor;
use crate::event::{Event, RunningJob};
use crate::job::{InPlaceJob, Outcome};
use crate::layer::forks::OwnForks;
use crate::layer::monitor::RunSample;
use crate::node::NodeRef;
use crate::scheduler::{Effects, JobBuffer, Runnable, Scheduler};
use crate::spec::{HooksOf, Spec};
use crate::time::{NEVER, Now};
use crate::util::increment_counter;

/// The state of a worker between two idle intervals.
pub(super) struct WorkerLoop {
    pub worker_index: usize,
    pub run_count: usize,
    /// The `run_count` at which the worker takes no more jobs. `usize::MAX` is no limit.
    pub run_limit: usize,
    /// The node whose run the next critical section must end.
    finished_node: Option<NodeRef>,
    /// Whether a timer is known to be armed, so that each job needs a reading of the clock.
    reads_clock: bool,
    /// The time of the latest pass over the timers. There is at most one for each reading of the
    /// clock, so that timers cannot starve jobs.
    timer_pass_tick: u64,
    /// For a poll: the queue's push count when a timer first became due between two jobs.
    timer_pass_position: Option<usize>,
    /// Whether the latest pass has yielded to an urgent job, so that the next one only completes it.
    has_yielded_pass: bool,
}

impl WorkerLoop {
    #[inline(always)]
    pub fn new(worker_index: usize, run_limit: usize) -> Self {
        Self {
            worker_index,
            run_count: 0,
            run_limit,
            finished_node: None,
            reads_clock: false,
            timer_pass_tick: NEVER,
            timer_pass_position: None,
            has_yielded_pass: false,
        }
    }

    #[inline(always)]
    pub fn is_at_limit(&self) -> bool {
        self.run_limit != usize::MAX && self.run_count >= self.run_limit
    }
}

/// The result of one critical section.
enum Step {
    Next(Option<Runnable>),
    ReportOverrun(RunSample),
    CheckTimers,
    Retry,
}

impl<S: Spec> Executor<S> {
    /// Ends the worker's previous job if it `is_running`, expires the timers that are due, and
    /// returns the job that `take` chooses. Its `bool` is false if a poll must end instead.
    #[cfg_attr(not(opt_goal = "none"), inline(always))]
    pub(super) fn acquire_job(
        &'static self,
        worker: &mut WorkerLoop,
        is_running: bool,
        mut take: impl FnMut(
            &mut Scheduler<S>,
            &mut WorkerLoop,
            bool,
            Now,
        ) -> (Option<Runnable>, Effects),
    ) -> Option<Runnable> {
        let mut now = self.read_clock_if(S::TIMES_JOBS || S::HAS_TIMERS && worker.reads_clock);
        let (mut follows_pass, mut prefers_urgent) = (false, false);
        loop {
            let step = self.apply_transition(
                #[inline(always)]
                |scheduler| {
                    // A dispatch before this worker has taken a job would notify another for that job.
                    let mut needs_dispatch = mem::take(&mut follows_pass);
                    if let Some(node) = worker.finished_node.take() {
                        if !worker.is_at_limit()
                            && let Some(run) = scheduler.try_continue_lane(node)
                        {
                            return (Step::Next(Some(Runnable::Node(run))), Effects::NONE);
                        }
                        if let Some(is_needed) = scheduler.finish_node(node, now) {
                            // A thread continues, or its dispatch would notify another for the same node.
                            if S::HAS_TIMERS && !S::HAS_THREADS {
                                return (Step::Retry, Effects::dispatch_if(is_needed));
                            }
                            needs_dispatch |= is_needed;
                        }
                    }
                    if is_running
                        && let Some(overrun) = scheduler.stop_job_timer(worker.worker_index, now)
                    {
                        return (
                            Step::ReportOverrun(overrun),
                            Effects::dispatch_if(needs_dispatch),
                        );
                    }
                    let mut can_take = true;
                    if scheduler.is_alarm_due(now) {
                        cold_path();
                        if now.tick != worker.timer_pass_tick
                            && !(prefers_urgent && scheduler.can_start_urgent(now))
                        {
                            // Periodic work could keep a poll running indefinitely.
                            can_take = S::HAS_THREADS
                                || !is_running
                                || worker.has_yielded_pass
                                || now.tick == Now::UNREAD.tick
                                || scheduler.can_extend_poll(&mut worker.timer_pass_position);
                            if can_take {
                                return (Step::CheckTimers, Effects::dispatch_if(needs_dispatch));
                            }
                        }
                    }
                    let (runnable, mut effects) = take(scheduler, worker, can_take, now);
                    effects.needs_dispatch |= needs_dispatch;
                    (Step::Next(runnable), effects)
                },
            );
            match step {
                Step::Next(runnable) => return runnable,
                Step::Retry => cold_path(),
                Step::ReportOverrun(overrun) => self.report_overrun(overrun),
                Step::CheckTimers if !S::TIMES_JOBS && !worker.reads_clock => {
                    worker.reads_clock = true;
                    now = self.platform.read_clock();
                }
                Step::CheckTimers => {
                    prefers_urgent = !self.expire_timers(now) && S::HAS_URGENT;
                    worker.has_yielded_pass = prefers_urgent;
                    if !prefers_urgent {
                        worker.timer_pass_tick = now.tick;
                    }
                    follows_pass = S::HAS_THREADS;
                }
            }
        }
    }

    /// Runs `runnable`, which the scheduler has taken with `buffer`, and the jobs after it. `stop` is
    /// called in the critical section that finds no job, or that ends a poll early, in which case its
    /// `bool` is true.
    #[cfg_attr(not(opt_goal = "none"), inline(always))]
    pub(super) fn run_jobs<const SLOW_PATH: bool>(
        &'static self,
        worker: &mut WorkerLoop,
        buffer: &mut JobBuffer<S>,
        hooks: &HooksOf<S>,
        mut runnable: Runnable,
        mut stop: impl FnMut(&mut Scheduler<S>, bool, Now) -> Effects,
    ) {
        loop {
            match runnable {
                Runnable::Closure(words) => {
                    // SAFETY: the scheduler has just stashed the job in these, and nothing else reads it.
                    let job = unsafe { InPlaceJob::new(words, buffer) };
                    self.record_run(worker, hooks.run_job(job));
                }
                Runnable::Node(run) => {
                    // Without the `std` feature a panic is not caught, but it may still unwind.
                    let node = DropGuard::new(run.node, |node| {
                        self.update_state(|scheduler, now| _ = scheduler.finish_node(node, now));
                    });
                    self.record_run(worker, hooks.run_job(run.into_guarded()));
                    worker.finished_node = Some(DropGuard::dismiss(node));
                }
                Runnable::OwnForks | Runnable::Steal { .. } => {
                    let includes_external = match runnable {
                        Runnable::Steal { includes_external } => Some(includes_external),
                        _ => None,
                    };
                    self.run_forks(worker, hooks, includes_external)
                }
            }

            let own_forks = self.check_own_forks(worker);
            let next = self.acquire_job(
                worker,
                true,
                #[inline(always)]
                |scheduler, worker, can_take, now| {
                    // A thread's deque has no other owner, so a thread always empties it.
                    if can_take && !worker.is_at_limit()
                        || (S::HAS_THREADS && own_forks != OwnForks::None)
                    {
                        let taken = scheduler.continue_worker::<SLOW_PATH>(
                            buffer,
                            worker.worker_index,
                            own_forks,
                            now,
                        );
                        if taken.0.is_some() {
                            return taken;
                        }
                    }
                    (
                        None,
                        stop(scheduler, !can_take || worker.is_at_limit(), now),
                    )
                },
            );
            match next {
                Some(next) => runnable = next,
                None => return,
            }
        }
    }

    /// Drops the job of a worker that unwinds before it has reached [`run_jobs`](Self::run_jobs).
    ///
    /// # Safety
    /// The scheduler must have taken `runnable` with `buffer`, which must be unchanged since.
    #[cfg(all(panic = "unwind", not(feature = "std")))]
    pub(super) unsafe fn abandon_runnable(
        &'static self,
        runnable: Runnable,
        buffer: &mut JobBuffer<S>,
    ) {
        match runnable {
            // SAFETY: the caller guarantees that the job is stashed in these.
            Runnable::Closure(words) => drop(unsafe { InPlaceJob::new(words, buffer) }),
            Runnable::Node(run) => {
                let node = run.node;
                drop(run.into_guarded());
                self.update_state(|scheduler, now| _ = scheduler.finish_node(node, now));
            }
            // The forks are still in their deques, but the scheduler has cleared its signal.
            Runnable::Steal { includes_external } => self.signal_forks(true, includes_external),
            Runnable::OwnForks => {}
        }
    }

    #[inline(always)]
    pub(super) fn record_run(&self, worker: &mut WorkerLoop, outcome: Outcome) {
        worker.run_count = worker.run_count.wrapping_add(1);
        self.record_outcome(outcome);
    }

    #[inline(always)]
    pub(crate) fn record_outcome(&self, outcome: Outcome) {
        if outcome != Outcome::Succeeded {
            cold_path();
            self.lock_scheduler(|scheduler| increment_counter(&mut scheduler.counters.failed));
        }
    }

    #[cold]
    pub(crate) fn report_overrun(&self, overrun: RunSample) {
        HooksOf::<S>::CALLER.emit_event(Event::Overran(self.describe_run(overrun)));
    }

    pub(crate) fn describe_run(&self, sample: RunSample) -> RunningJob {
        RunningJob {
            worker: HooksOf::<S>::new(Some(sample.worker_index)).get_worker_id(),
            label: sample.label,
            elapsed: self.platform.get_rate().to_duration(sample.elapsed_ticks),
        }
    }
}
