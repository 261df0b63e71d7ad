//! Runners that are async tasks.

use core::task::{Poll, Waker};
use core::{future::poll_fn, mem, pin::pin};

use portable_atomic::Ordering::{Acquire, Relaxed, Release};

use super::error::LogError;
use super::message::Message;
use super::runner::{Runner, get_outcome};
use super::store::{Outcome, Start};
use super::{Backlog, Error, Flash, Id, Request};
use crate::backend::Backend;
use crate::failure::Cause;
use crate::util::unwind::{Panic, catch, defer, drop_panic_payload};
use crate::work::Work;

impl<B, R, F, const PAGES: usize, const RUNNERS: usize, const HISTORY: usize, const BYTES: usize>
    Backlog<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>
where
    B: Backend,
    R: Request,
    F: Flash,
{
    /// Passes the stored requests to `handler`, one at a time, until the backlog is closed. Await it after
    /// [`open_async`](Self::open_async), in up to `RUNNERS` tasks.
    ///
    /// It never blocks, and starts at most one request in each poll. The result of `handler` counts as that
    /// of [`Request::run`] does. If this future is dropped, its request waits again.
    ///
    /// # Errors
    /// [`Error::Busy`] if the backlog has `RUNNERS` runners already, as it has after `open`. Flash errors go
    /// to [`Config::on_failure`](crate::Config::on_failure), and are retried.
    pub async fn run_requests(
        &'static self,
        mut handler: impl AsyncFnMut(R, Id) -> Result<(), R::Error>,
    ) -> Result<(), Error<F::Error>> {
        let item = self.claim_runner().await?;
        let runner = item.data();
        let _release = defer(|| {
            // Release: the next task that claims this runner must find its outcome.
            runner.is_present.store(false, Release);
            self.get_runners().iter().for_each(Runner::signal_task);
        });
        let mut message = Message::default();
        loop {
            let started =
                async { Self::start_attempt(self.lock_async().await?, runner, &mut message).await };
            match started.await {
                Ok(Start::Run(id)) => {
                    let abandon_guard = defer(|| runner.set_outcome(Outcome::Abandoned));
                    let result =
                        catch_async(async { Some(handler(message.decode_request()?, id).await) })
                            .await;
                    mem::forget(abandon_guard);
                    let outcome = get_outcome::<R>(&result);
                    runner.set_outcome(outcome);
                    let ended = async { self.lock_async().await?.commit_outcomes().await }.await;
                    if let Some(panic) = Self::report_attempt(item, id, outcome, result, ended) {
                        (runner.report)(Cause::JobPanicked(&*panic));
                        drop_panic_payload(panic);
                    }
                }
                Err(Error::Closed) => return Ok(()),
                started => Self::report_start(item, started),
            }
            runner.wait_for_signal().await;
        }
    }

    async fn claim_runner(
        &'static self,
    ) -> Result<&'static Work<Runner<B, Self>>, Error<F::Error>> {
        let mut access = self.lock_async().await?;
        access.get_store().map_err(LogError::into_public)?;
        let mut items = self.get_runners().iter();
        let item = items
            .find(|item| !item.data().is_present.load(Acquire))
            .ok_or(Error::Busy)?;
        item.data().set_notified(true);
        item.data().is_present.store(true, Relaxed);
        Ok(item)
    }
}

impl<B: Backend, T: Sync> Runner<B, T> {
    pub fn signal_task(item: &'static Work<Self>) {
        // SAFETY: the closure accesses only the signal.
        let waker = unsafe {
            item.data().signal.with(|(is_set, waker)| {
                *is_set = true;
                waker.take()
            })
        };
        waker.into_iter().for_each(Waker::wake);
    }

    /// Its first poll is pending in any case, so that other jobs run between requests.
    async fn wait_for_signal(&self) {
        let mut is_first_poll = true;
        poll_fn(|context| {
            let new_waker = context.waker().clone();
            // SAFETY: the closure accesses only the signal, and drops no waker.
            let (was_set, _old_waker) = unsafe {
                self.signal.with(|(is_set, waker)| {
                    (
                        mem::replace(is_set, *is_set && is_first_poll),
                        waker.replace(new_waker),
                    )
                })
            };
            match (was_set, mem::take(&mut is_first_poll)) {
                (true, false) => return Poll::Ready(()),
                (true, true) => context.waker().wake_by_ref(),
                (false, _) => {}
            }
            Poll::Pending
        })
        .await;
    }
}

async fn catch_async<T>(future: impl Future<Output = T>) -> Result<T, Panic> {
    let mut future = pin!(future);
    poll_fn(|context| match catch(|| future.as_mut().poll(context)) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    })
    .await
}
