//! The lifecycle of requests, on top of the log. This module is independent of threads and locks.
//!
//! ```text
//! New ──► Started ──► Succeeded
//!          ▲  ├─────► Retry0 to Retry3 ──┐  an error
//!          │  ├─────► Requeued ──────────┤  unavailable
//!          │  ├─────► Failed ────────────┤  until `retry`
//!          │  └─────► Undecodable ───────┤  until `retry`, or an `open` that decodes it
//!          └─────────────────────────────┘
//! ```

mod attempts;
mod calls;

use attempts::{Attempt, Outage};
pub(super) use attempts::{Outcome, Start};

use super::log::{List, Lists, Log, RETRY_LISTS, Record};
use super::{Flash, Request, error::LogError};
use crate::node::RawTimerQueue;
use crate::util::unwind::catch_and_report;

pub(super) struct Store<
    R,
    F,
    const PAGES: usize,
    const RUNNERS: usize,
    const HISTORY: usize,
    const BYTES: usize,
> {
    pub log: Log<R, F, PAGES, HISTORY, BYTES>,
    clock: &'static dyn RawTimerQueue,
    /// The request of each runner, from its start until its outcome is on the flash.
    attempts: [Option<Attempt>; RUNNERS],
    /// The tick at which each of the [`RETRY_LISTS`] is due.
    retry_ticks: [u64; RETRY_LISTS.len()],
    /// The index of the retry list that was used last.
    retry_index: usize,
    outage: Option<Outage>,
    dropped_count: usize,
}

impl<
    R: Request,
    F: Flash,
    const PAGES: usize,
    const RUNNERS: usize,
    const HISTORY: usize,
    const BYTES: usize,
> Store<R, F, PAGES, RUNNERS, HISTORY, BYTES>
{
    /// Creates a store without accessing `flash`. Inlining saves a copy of it on the stack.
    #[inline(always)]
    pub fn new(flash: F, start: u32, clock: &'static dyn RawTimerQueue) -> Self {
        Self {
            log: Log::new(flash, start),
            clock,
            attempts: [None; RUNNERS],
            retry_ticks: [0; _],
            retry_index: 0,
            outage: None,
            dropped_count: 0,
        }
    }

    pub async fn open(&mut self) -> Result<(), LogError<F::Error>> {
        self.log.initialize_region().await?;
        self.log.mount().await?;
        match self.probe_undecodable().await {
            // Records of format version 1 need free capacity to change. They are tried at the next boot.
            Err(LogError::Full) => Ok(()),
            result => result,
        }
    }

    /// Requeues the undecodable requests that this firmware can decode.
    ///
    /// Decoding runs users' code, which may reset the device. One marker guards all the requests, so that
    /// a boot costs three writes. If a boot finds that marker, it treats each of them as interrupted.
    async fn probe_undecodable(&mut self) -> Result<(), LogError<F::Error>> {
        let was_interrupted = self.log.has_records(List::Probing);
        if !was_interrupted
            && let Some(&guard) = self.log.find_oldest(List::Undecodable.into()).await?
        {
            self.log.mark_started(&guard).await?;
        }
        for list in [List::Undecodable, List::Probing] {
            let mut first_id = 0;
            while let Some(&record) = self
                .log
                .find_record(list.into(), first_id, u64::MAX)
                .await?
            {
                first_id = record.id + 1;
                let message = self.log.get_message();
                let can_decode =
                    || catch_and_report(|| message.decode_request::<R>().is_some(), |_| ());
                let new = if was_interrupted || can_decode() == Some(true) {
                    Record {
                        is_started: was_interrupted,
                        reset_count: 0,
                        ..record.with_list(List::Requeued)
                    }
                } else if list == List::Probing {
                    record.with_list(List::Undecodable)
                } else {
                    continue;
                };
                self.log.replace_record(&record, &new).await?;
            }
        }
        Ok(())
    }

    /// Returns the record of request `id`, if it is in `lists` and no runner has it.
    async fn find_unassigned(
        &mut self,
        lists: Lists,
        id: u64,
    ) -> Result<Option<Record>, LogError<F::Error>> {
        let record = self.log.find_record(lists, id, id).await?.copied();
        Ok(record.filter(|_| !self.is_assigned(id)))
    }

    fn is_assigned(&self, id: u64) -> bool {
        self.attempts
            .iter()
            .flatten()
            .any(|attempt| attempt.record.id == id)
    }

    pub fn has_attempt(&self, runner_index: usize) -> bool {
        self.attempts.get(runner_index).is_some_and(Option::is_some)
    }

    pub fn count_attempts(&self) -> usize {
        self.attempts.iter().flatten().count()
    }
}
