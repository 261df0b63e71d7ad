//! Selects the next request, records its start, and records its outcome.

use core::time::Duration;

use super::Store;
use crate::backlog::log::{List, Lists, Mark, RETRY_LISTS, Record};
use crate::backlog::message::Message;
use crate::backlog::{Flash, Id, Request, error::LogError};
use crate::time::{Deadline, NEVER};

/// How an attempt has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Succeeded = 1,
    Failed,
    Unavailable,
    Undecodable,
    /// The handler was not called, or its future was dropped.
    Abandoned,
}

impl Outcome {
    pub fn from_code(code: u8) -> Option<Self> {
        use Outcome::*;
        const OUTCOMES: &[Outcome] = &[Succeeded, Failed, Unavailable, Undecodable, Abandoned];
        OUTCOMES.get(usize::from(code).wrapping_sub(1)).copied()
    }
}

#[derive(Clone, Copy)]
pub struct Attempt {
    pub record: Record,
    /// The log's generation for which the address of `record` is valid.
    generation: u32,
    /// Whether no other attempt may run beside it.
    is_exclusive: bool,
    /// It is retained until it has been written.
    outcome: Option<Outcome>,
}

/// The state from an unavailable attempt until an exclusive attempt has another outcome.
#[derive(Clone, Copy)]
pub struct Outage {
    backoff: Duration,
    pub end_tick: u64,
}

/// What a runner must do.
///
/// The cause of a report has been changed on the flash, so a reset does not repeat it.
pub enum Start {
    Run(Id),
    ReportDamage(Id),
    ReportResetLimit(Id),
    ReportTornRecord,
    Idle,
}

/// What may start now.
pub struct Schedule {
    lists: Lists,
    is_exclusive: bool,
    /// The number of runners that would find something to do.
    pub startable_count: usize,
    /// When a delay ends, or `NEVER`.
    pub next_tick: u64,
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
    /// It reads the clock only if a delay is pending.
    pub fn get_schedule(&self) -> Schedule {
        let mut schedule = Schedule {
            lists: const { Lists::of(&[List::New, List::Requeued]) },
            is_exclusive: self.outage.is_some(),
            startable_count: 0,
            next_tick: NEVER,
        };
        if self.outage.is_some() || self.log.has_records(Lists::RETRYING) {
            let now = self.clock.read_clock(&Duration::ZERO).0.tick;
            for (list, tick) in RETRY_LISTS.into_iter().zip(self.retry_ticks) {
                if tick <= now {
                    schedule.lists = schedule.lists.with(list);
                } else if self.log.has_records(list) {
                    schedule.next_tick = schedule.next_tick.min(tick);
                }
            }
            if let Some(Outage { end_tick, .. }) =
                self.outage.filter(|outage| outage.end_tick > now)
            {
                let is_waiting = self.log.has_records(Lists::WAITING);
                (schedule.lists, schedule.next_tick) =
                    (Lists::NONE, if is_waiting { end_tick } else { NEVER });
            }
        }
        if self.log.is_version_1_blocked() {
            schedule.lists = schedule.lists.without(List::New);
        }
        let attempts = self.attempts.iter().flatten();
        let (attempt_count, is_blocked) = attempts
            .fold((0, false), |(count, is_blocked), attempt| {
                (count + 1, is_blocked | attempt.is_exclusive)
            });
        // A request that a reset has interrupted runs alone, so that another reset counts only against it.
        if self.log.count_records(List::Started) > attempt_count {
            (schedule.lists, schedule.is_exclusive) = (List::Started.into(), true);
        }
        let waiting_count = self.log.count_records(schedule.lists);
        let run_count = match (is_blocked, schedule.is_exclusive) {
            (false, false) => waiting_count,
            (false, true) if attempt_count == 0 => waiting_count.min(1),
            _ => 0,
        };
        if run_count == 0 {
            schedule.lists = Lists::NONE;
        }
        let needs_runner = self.log.is_stale | self.log.has_unreported_tear;
        schedule.startable_count =
            (run_count + self.log.count_records(List::Damaged)).max(needs_runner.into());
        schedule
    }

    /// Starts the oldest request that may start, and copies its message. It is marked on the flash before
    /// it is decoded, so that a reset is counted.
    pub async fn start_attempt(
        &mut self,
        runner_index: usize,
        message: &mut Message<BYTES>,
    ) -> Result<Start, LogError<F::Error>> {
        if core::mem::take(&mut self.log.has_unreported_tear) {
            return Ok(Start::ReportTornRecord);
        }
        let Schedule {
            lists,
            is_exclusive,
            ..
        } = self.get_schedule();
        let is_damaged = self.log.has_records(List::Damaged);
        let older_lists = if is_damaged {
            List::Damaged.into()
        } else {
            lists.without(List::New)
        };
        let lists = if self.log.has_records(older_lists) {
            older_lists
        } else {
            lists.intersect(List::New.into())
        };
        let record = match self.log.find_oldest(lists).await {
            Ok(Some(&record)) => record,
            // A stale log needs a runner, so this is repeated.
            Ok(None) | Err(LogError::NewDamage) => return Ok(Start::Idle),
            Err(error) => return Err(error),
        };
        let id = Id(record.id);
        if is_damaged {
            self.log.mark_started(&record).await?;
            return Ok(Start::ReportDamage(id));
        }
        let has_failed = record.is_started && record.reset_count >= R::RESETS;
        // An outage wears no flash once it is recorded. But resets during unrecorded attempts are not
        // counted, so after `RESETS` of those, each attempt is recorded.
        let max_deferrals = R::RESETS.min(Record::MAX_DEFERRALS - 1);
        let is_unrecorded = self.outage.is_some()
            && !record.is_started
            && (1..=max_deferrals).contains(&record.deferral_count);
        if !has_failed {
            message.copy_from(self.log.get_message());
            self.attempts[runner_index % RUNNERS] = Some(Attempt {
                record: Record {
                    is_started: !is_unrecorded,
                    ..record
                },
                generation: self.log.generation,
                is_exclusive,
                outcome: Some(Outcome::Abandoned),
            });
        }
        if record.is_started {
            let new = Record {
                is_started: !has_failed,
                reset_count: record.reset_count.saturating_add(1),
                ..record.with_list(if has_failed {
                    List::Failed
                } else {
                    List::Requeued
                })
            };
            self.log.replace_record(&record, &new).await?;
        } else if !is_unrecorded {
            self.log.mark_started(&record).await?;
        }
        match &mut self.attempts[runner_index % RUNNERS] {
            Some(attempt) => attempt.outcome = None,
            None => return Ok(Start::ReportResetLimit(id)),
        }
        Ok(Start::Run(id))
    }

    /// The runner's next [`commit_outcomes`](Self::commit_outcomes) writes it.
    pub fn set_outcome(&mut self, runner_index: usize, outcome: Outcome) {
        let Some(Some(attempt @ Attempt { outcome: None, .. })) =
            self.attempts.get_mut(runner_index)
        else {
            return;
        };
        attempt.outcome = Some(outcome);
        match (outcome, attempt.is_exclusive) {
            (Outcome::Unavailable, is_exclusive) => self.extend_outage(is_exclusive),
            (Outcome::Succeeded | Outcome::Failed, true) => self.outage = None,
            _ => {}
        }
    }

    pub fn has_outcome(&self) -> bool {
        self.attempts
            .iter()
            .flatten()
            .any(|attempt| attempt.outcome.is_some())
    }

    pub fn is_running(&self) -> bool {
        self.attempts
            .iter()
            .flatten()
            .any(|attempt| attempt.outcome.is_none())
    }

    /// After an error it may be repeated: a request that has left the list of its attempt is not changed.
    pub async fn commit_outcomes(&mut self) -> Result<(), LogError<F::Error>> {
        for runner_index in 0..RUNNERS {
            let Some(Attempt {
                record,
                generation,
                outcome: Some(outcome),
                ..
            }) = &mut self.attempts[runner_index]
            else {
                continue;
            };
            let mut is_found = true;
            if *generation != self.log.generation {
                let found = self
                    .log
                    .find_record(record.get_list().into(), record.id, record.id)
                    .await?;
                is_found = found.map(|found| *record = *found).is_some();
            }
            if is_found && *outcome == Outcome::Succeeded {
                self.log.mark_ended(record, Mark::Completed).await?;
            } else if is_found {
                let (record, outcome) = (*record, *outcome);
                let new = self.apply_outcome(&record, outcome);
                if record.is_started || new.stored_list != record.stored_list {
                    self.log.replace_record(&record, &new).await?;
                }
            }
            self.attempts[runner_index] = None;
        }
        Ok(())
    }

    /// Returns the next state of a request that has not succeeded.
    pub(super) fn apply_outcome(&mut self, record: &Record, outcome: Outcome) -> Record {
        let mut new = record.with_list(List::Requeued);
        match outcome {
            Outcome::Unavailable => {
                new.deferral_count = Record::MAX_DEFERRALS.min(record.deferral_count + 1)
            }
            Outcome::Undecodable => new.stored_list = List::Undecodable,
            Outcome::Failed if record.failure_count >= R::RETRIES => new.stored_list = List::Failed,
            Outcome::Failed => {
                (new.failure_count, new.deferral_count) = (record.failure_count + 1, 0);
                new.stored_list = self.assign_retry_list();
            }
            Outcome::Succeeded | Outcome::Abandoned => {}
        }
        new
    }

    /// Returns a list that is due after `RETRY_DELAY`: an empty one, or else the one that was used last.
    fn assign_retry_list(&mut self) -> List {
        let empty_index = RETRY_LISTS
            .iter()
            .position(|&list| !self.log.has_records(list));
        self.retry_index = empty_index.unwrap_or(self.retry_index) % RETRY_LISTS.len();
        self.retry_ticks[self.retry_index] = self.get_deadline_tick(R::RETRY_DELAY);
        RETRY_LISTS[self.retry_index]
    }

    /// Attempts that were started before the outage do not lengthen the backoff.
    pub(super) fn extend_outage(&mut self, should_double: bool) {
        let backoff = match self.outage {
            None => R::MIN_BACKOFF,
            Some(outage) if should_double => outage
                .backoff
                .saturating_add(outage.backoff)
                .min(R::MAX_BACKOFF),
            Some(_) => return,
        };
        self.outage = Some(Outage {
            backoff,
            end_tick: self.get_deadline_tick(backoff),
        });
    }

    fn get_deadline_tick(&self, delay: Duration) -> u64 {
        match self.clock.read_clock(&delay) {
            (_, Deadline::Immediate(tick) | Deadline::Absolute(tick)) => tick,
            (now, Deadline::Relative(tick_count)) => now.tick.saturating_add(tick_count),
        }
    }
}
