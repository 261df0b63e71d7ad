//! The runners, each of which has one request at a time.
//!
//! A runner is a work item. After `open` the item runs one request each time that the pool runs it.
//! After `open_async` a task does that, and the item is only its timer. A runner is notified only when
//! there is a request for it.

use core::{mem, task::Waker, time::Duration};

use portable_atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use super::access::{Access, block_on};
use super::error::LogError;
use super::message::Message;
use super::store::{Outcome, Start};
use super::{Backlog, Error, Flash, Id, Request};
use crate::backend::Backend;
use crate::error::Reason;
use crate::failure::Cause;
use crate::time::Deadline;
use crate::util::lock::Locked;
use crate::util::unwind::{Panic, catch, defer, resume};
use crate::work::Work;

/// The delay before a runner retries after it failed to access the flash.
const FLASH_RETRY_DELAY: Duration = Duration::from_secs(1);

type ItemFn<B, T> = fn(&'static Work<Runner<B, T>>);

/// The functions differ between work items and tasks, so that firmware links only one kind.
pub(super) struct RunnerKind<B: Backend, T: 'static> {
    pub is_task: bool,
    /// The item's handler.
    pub run: ItemFn<B, T>,
    pub notify: ItemFn<B, T>,
}

/// The atomics are relaxed: each store is followed by an access to the store or by a notification, either
/// of which takes a lock.
pub(super) struct Runner<B: Backend, T: 'static> {
    backlog: &'static T,
    pub index: usize,
    /// The code of an outcome that the store has yet to collect, or 0. A runner cannot always acquire the
    /// mutex when its attempt ends.
    outcome: AtomicU8,
    /// Whether it is guaranteed to access the store again, unless the pool is shut down.
    is_notified: AtomicBool,
    /// False while a task would have to be this runner, and none is.
    pub is_present: AtomicBool,
    /// Whether its task has been signalled, and the task's waker.
    pub signal: Locked<B::Lock, (bool, Option<Waker>)>,
    notify: ItemFn<B, T>,
    pub report: fn(Cause<'_>),
}

/// The result of a handler. It is `None` if the message does not decode.
pub(super) type HandlerResult<E> = Result<Option<Result<(), E>>, Panic>;

pub(super) fn get_outcome<R: Request>(result: &HandlerResult<R::Error>) -> Outcome {
    match result {
        Ok(Some(Ok(()))) => Outcome::Succeeded,
        Ok(Some(Err(error)))
            if catch(|| R::is_unavailable(error)).is_ok_and(|is_unavailable| is_unavailable) =>
        {
            Outcome::Unavailable
        }
        Ok(None) => Outcome::Undecodable,
        _ => Outcome::Failed,
    }
}

impl<B: Backend, T: Sync> Runner<B, T> {
    pub fn new(
        backlog: &'static T,
        index: usize,
        kind: &RunnerKind<B, T>,
        report: fn(Cause<'_>),
    ) -> Self {
        Self {
            backlog,
            index,
            outcome: AtomicU8::new(0),
            is_notified: AtomicBool::new(false),
            is_present: AtomicBool::new(!kind.is_task),
            signal: Locked::new((false, None)),
            notify: kind.notify,
            report,
        }
    }

    pub fn set_outcome(&self, outcome: Outcome) {
        self.outcome.store(outcome as u8, Relaxed);
    }

    /// The caller must hold the mutex. No other outcome is set until the store has started another attempt.
    pub fn take_outcome(&self) -> Option<Outcome> {
        Outcome::from_code(self.outcome.load(Relaxed)).inspect(|_| self.outcome.store(0, Relaxed))
    }

    pub fn is_notified(&self) -> bool {
        self.is_notified.load(Relaxed) && self.is_present.load(Relaxed)
    }

    pub fn set_notified(&self, is_notified: bool) {
        self.is_notified.store(is_notified, Relaxed);
    }

    pub fn is_idle(&self) -> bool {
        !self.is_notified.load(Relaxed) && self.is_present.load(Relaxed)
    }

    pub fn notify_runner(item: &'static Work<Self>) {
        (item.data().notify)(item);
    }

    /// If the pool is shut down, the request waits for the next boot.
    pub fn arm_timer(item: &'static Work<Self>, tick: u64) {
        _ = item.submit_with(|node| node.add_one_shot(Deadline::Absolute(tick)));
    }

    pub fn retry_later(item: &'static Work<Self>) {
        _ = item.submit_after(FLASH_RETRY_DELAY);
    }
}

impl<B, R, F, const PAGES: usize, const RUNNERS: usize, const HISTORY: usize, const BYTES: usize>
    Backlog<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>
where
    B: Backend,
    R: Request,
    F: Flash,
{
    /// If the pool is shut down, the request waits for the next boot.
    pub(super) fn submit_item(item: &'static Work<Runner<B, Self>>) {
        if item
            .submit()
            .is_err_and(|rejected| rejected.reason == Reason::NoWorker)
        {
            item.data().set_notified(false);
            Self::report_error(item, Error::NoWorker);
        }
    }

    pub(super) fn run_request(item: &'static Work<Runner<B, Self>>) {
        let runner = item.data();
        // It also applies if the driver panics.
        let retry_guard = defer(|| Runner::retry_later(item));
        let mut message = Message::default();
        let started = runner
            .backlog
            .lock()
            .and_then(|access| block_on(Self::start_attempt(access, runner, &mut message)));
        let Ok(Start::Run(id)) = started else {
            mem::forget(retry_guard);
            return Self::report_start(item, started);
        };
        let result = catch(|| Some(message.decode_request::<R>()?.run(Some(id))));
        let outcome = get_outcome::<R>(&result);
        runner.set_outcome(outcome);
        let ended = runner
            .backlog
            .lock()
            .and_then(|access| block_on(access.commit_outcomes()));
        mem::forget(retry_guard);
        if let Some(panic) = Self::report_attempt(item, id, outcome, result, ended) {
            resume(panic);
        }
    }

    /// The runner remains notified after an error, so that only its timer wakes it.
    pub(super) async fn start_attempt(
        mut access: Access<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>,
        runner: &Runner<B, Self>,
        message: &mut Message<BYTES>,
    ) -> Result<Start, Error<F::Error>> {
        access.get_shared().armed_ticks[runner.index % RUNNERS] = 0;
        runner.set_notified(access.get_store().is_ok());
        let started = access
            .begin_operation()
            .await
            .map_err(LogError::into_public)?
            .start_attempt(runner.index, message)
            .await;
        runner.set_notified(started.is_err());
        access.finish_operation(started)
    }

    /// Reports what a runner has found instead of a request.
    pub(super) fn report_start(
        item: &'static Work<Runner<B, Self>>,
        started: Result<Start, Error<F::Error>>,
    ) {
        let error = match started {
            Ok(Start::Run(_) | Start::Idle) | Err(Error::Closed) => return,
            Ok(Start::ReportDamage(Id(0))) => Error::Corrupt,
            Ok(Start::ReportDamage(id)) => Error::Damaged(id),
            Ok(Start::ReportResetLimit(id)) => Error::ResetLimit(id),
            Ok(Start::ReportTornRecord) => Error::TornRecord,
            Err(error) => {
                Runner::retry_later(item);
                error
            }
        };
        Self::report_error(item, error);
    }

    /// Reports the errors of an attempt, once the commit of its outcome has `ended`. Returns its panic.
    pub(super) fn report_attempt(
        item: &'static Work<Runner<B, Self>>,
        id: Id,
        outcome: Outcome,
        result: HandlerResult<R::Error>,
        ended: Result<(), Error<F::Error>>,
    ) -> Option<Panic> {
        if let Err(error) = ended {
            Self::report_start(item, Err(error));
        }
        match result {
            Ok(Some(Err(error))) if outcome == Outcome::Failed => {
                (item.data().report)(Cause::Error(&error))
            }
            Ok(None) => Self::report_error(item, Error::Undecodable(id)),
            Ok(Some(_)) => {}
            Err(panic) => return Some(panic),
        }
        None
    }

    #[inline(never)]
    pub(super) fn report_error(item: &'static Work<Runner<B, Self>>, error: Error<F::Error>) {
        (item.data().report)(Cause::Error(&error));
    }
}
