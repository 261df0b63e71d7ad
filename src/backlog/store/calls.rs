//! The operations that users call. `Backlog` documents them.

use super::{Outcome, Store};
use crate::backlog::log::{List, Lists, Mark, Record};
use crate::backlog::message::Message;
use crate::backlog::{
    Counts, Encoded, Error, Flash, Id, Request, Status, WhenFull, error::LogError,
};

/// The kept requests that have a message.
const RETRIABLE: Lists = Lists::UNDECODABLE.with(List::Failed);
/// The requests that only the user removes.
const KEPT: Lists = RETRIABLE.with(List::Damaged).with(List::Lost);
/// The requests that wait or run.
const ACTIVE: Lists = Lists::WAITING.with(List::Started);

impl<
    R: Request,
    F: Flash,
    const PAGES: usize,
    const RUNNERS: usize,
    const HISTORY: usize,
    const BYTES: usize,
> Store<R, F, PAGES, RUNNERS, HISTORY, BYTES>
{
    /// `outcome` is that of an attempt before the request was stored.
    pub async fn push_request(
        &mut self,
        message: &Encoded<'_>,
        outcome: Option<Outcome>,
    ) -> Result<Id, LogError<F::Error>> {
        let mut record = Record::new(0, List::New);
        match outcome {
            Some(Outcome::Unavailable) => self.extend_outage(false),
            Some(outcome) => record = self.apply_outcome(&record, outcome),
            None => {}
        }
        let Record {
            stored_list,
            failure_count,
            ..
        } = record;
        loop {
            match self
                .log
                .push_request(stored_list, failure_count, message)
                .await
            {
                Err(LogError::Full) if matches!(R::WHEN_FULL, WhenFull::DropOldest) => {}
                result => return result,
            }
            let mut oldest = self.log.find_oldest(Lists::WAITING).await?.copied();
            if let Some(record) = oldest.filter(|record| self.is_assigned(record.id)) {
                oldest = self
                    .log
                    .find_record(Lists::WAITING, record.id + 1, u64::MAX)
                    .await?
                    .copied();
            }
            self.log
                .mark_ended(&oldest.ok_or(LogError::Full)?, Mark::Set)
                .await?;
            self.dropped_count = self.dropped_count.wrapping_add(1);
        }
    }

    /// The id of a damaged record is unverified, so an intact record has precedence.
    async fn find_request(&mut self, Id(id): Id) -> Result<Option<Record>, LogError<F::Error>> {
        for lists in [
            Lists::RUNNABLE.with(List::Succeeded).with(List::Discarded),
            Lists::DAMAGED,
        ] {
            if let Some(&record) = self.log.find_record(lists, id, id).await? {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    pub async fn get_status(&mut self, id: Id) -> Result<Option<Status>, LogError<F::Error>> {
        if self.is_assigned(id.0) {
            return Ok(Some(Status::Running));
        }
        Ok(self
            .find_request(id)
            .await?
            .map(|record| match record.get_list() {
                List::Succeeded => Status::Succeeded,
                List::Undecodable | List::Probing => Status::Undecodable,
                list if ACTIVE.contains(list) => Status::Waiting,
                _ => Status::Failed,
            }))
    }

    pub fn get_counts(&self) -> Counts {
        let running = self.count_attempts();
        Counts {
            waiting: self.log.count_records(ACTIVE).saturating_sub(running),
            running,
            failed: self.log.count_records(Lists::DAMAGED.with(List::Failed)),
            undecodable: self.log.count_records(Lists::UNDECODABLE),
            dropped: self.dropped_count,
        }
    }

    /// The inner error is for a message that is lost.
    pub async fn read_message(
        &mut self,
        id: Id,
    ) -> Result<Result<Option<Message<BYTES>>, Error<F::Error>>, LogError<F::Error>> {
        Ok(match self.find_request(id).await? {
            Some(record) if record.stored_list == List::Damaged => Err(Error::Damaged(id)),
            Some(record) if record.get_list() != List::Succeeded => {
                let mut message = Message::default();
                message.copy_from(self.log.get_message());
                Ok(Some(message))
            }
            _ => Ok(None),
        })
    }

    pub async fn find_next(
        &mut self,
        status: Status,
        previous_id: Option<Id>,
    ) -> Result<Option<Id>, LogError<F::Error>> {
        let mut first_id = previous_id.map_or(0, |id| id.0.saturating_add(1));
        let lists = match status {
            Status::Running => {
                let ids = self
                    .attempts
                    .iter()
                    .flatten()
                    .map(|attempt| attempt.record.id);
                return Ok(ids.filter(|&id| id >= first_id).min().map(Id));
            }
            Status::Waiting => ACTIVE,
            Status::Succeeded => List::Succeeded.into(),
            Status::Failed => Lists::DAMAGED.with(List::Failed),
            Status::Undecodable => Lists::UNDECODABLE,
        };
        loop {
            match self
                .log
                .find_record(lists, first_id, u64::MAX)
                .await?
                .copied()
            {
                Some(record) if self.is_assigned(record.id) => first_id = record.id + 1,
                record => return Ok(record.map(|record| Id(record.id))),
            }
        }
    }

    pub async fn cancel_request(&mut self, id: Id) -> Result<bool, LogError<F::Error>> {
        let Some(record) = self.find_unassigned(ACTIVE, id.0).await? else {
            return Ok(false);
        };
        self.log.mark_ended(&record, Mark::Set).await.map(|()| true)
    }

    /// Retries the kept request `id`, or all of them. Returns their number.
    pub async fn retry_requests(&mut self, id: Option<Id>) -> Result<usize, LogError<F::Error>> {
        let (mut count, (mut first_id, last_id)) = (0, get_id_range(id));
        while let Some(&record) = self.log.find_record(RETRIABLE, first_id, last_id).await? {
            let new = Record {
                failure_count: 0,
                reset_count: 0,
                deferral_count: 0,
                ..record.with_list(List::Requeued)
            };
            self.log.replace_record(&record, &new).await?;
            (count, first_id) = (count + 1, record.id + 1);
        }
        Ok(count)
    }

    /// Discards the kept request `id`, or all of them. Returns their number.
    pub async fn discard_requests(&mut self, id: Option<Id>) -> Result<usize, LogError<F::Error>> {
        let (mut count, (mut first_id, last_id)) = (0, get_id_range(id));
        while let Some(&record) = self.log.find_record(KEPT, first_id, last_id).await? {
            let is_undecodable = record.stored_list == List::Undecodable;
            self.log
                .mark_ended(
                    &record,
                    if is_undecodable {
                        Mark::Completed
                    } else {
                        Mark::Set
                    },
                )
                .await?;
            // Damaged records may have the same id.
            (count, first_id) = (
                count + 1,
                record.id + u64::from(!self.log.has_records(Lists::DAMAGED)),
            );
        }
        Ok(count)
    }

    pub fn end_backoff(&mut self) {
        self.outage
            .iter_mut()
            .for_each(|outage| outage.end_tick = 0);
    }
}

fn get_id_range(id: Option<Id>) -> (u64, u64) {
    id.map_or((0, u64::MAX), |Id(id)| (id, id))
}
