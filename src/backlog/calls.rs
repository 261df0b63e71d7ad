//! The methods of an open backlog, each in a blocking and an async variant.

use super::access::block_on;
use super::error::LogError;
use super::store::Outcome;
use super::{Backlog, Counts, Encoded, Error, Flash, Id, Rejected, Request, Status};
use crate::backend::Backend;

/// Runs `$body`, which may await, on the store. `$access` is a result of `lock` or `lock_async`.
macro_rules! run_operation {
    ($access:expr, |$store:ident| $body:expr) => {{
        let mut access = $access?;
        let mut may_repeat = true;
        loop {
            let $store = access
                .begin_operation()
                .await
                .map_err(LogError::into_public)?;
            match $body {
                Err(LogError::NewDamage) if core::mem::take(&mut may_repeat) => {}
                result => break access.finish_operation(result),
            }
        }
    }};
}

/// With a `$convert`, the output of `$body` is itself a result, which is mapped after the flash is released.
macro_rules! define_calls {
    ($(
        $(#[$attribute:meta])*
        fn $name:ident, $async_name:ident($($parameter:ident: $type:ty),*) -> $output:ty = |$store:ident| $body:expr $(=> $convert:expr)?;
    )*) => {$(
        $(#[$attribute])*
        pub fn $name(&'static self, $($parameter: $type),*) -> Result<$output, Error<F::Error>> {
            block_on(async { run_operation!(self.lock(), |$store| $body) })$(?.map($convert))?
        }

        #[doc = concat!("The async variant of [`", stringify!($name), "`](Self::", stringify!($name), ").")]
        pub async fn $async_name(&'static self, $($parameter: $type),*) -> Result<$output, Error<F::Error>> {
            run_operation!(self.lock_async().await, |$store| $body)$(?.map($convert))?
        }
    )*};
}

impl<B, R, F, const PAGES: usize, const RUNNERS: usize, const HISTORY: usize, const BYTES: usize>
    Backlog<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>
where
    B: Backend,
    R: Request,
    F: Flash,
{
    /// Stores `request`. Once this has returned its id, it is run at least once, or is kept and reported.
    ///
    /// # Errors
    /// The request itself, with a reason such as [`Error::Full`], [`Error::TooLarge`] or
    /// [`Error::Unencodable`].
    pub fn submit(&'static self, request: R) -> Result<Id, Rejected<R, F::Error>> {
        let stored = self.store_request(&request, None);
        stored.map_err(|reason| Rejected { request, reason })
    }

    /// The async variant of [`submit`](Self::submit). If it is dropped, the request may have been stored.
    pub async fn submit_async(&'static self, request: R) -> Result<Id, Rejected<R, F::Error>> {
        let mut buffer = [0; BYTES];
        let message = Encoded::encode(&request, &mut buffer);
        let stored = async {
            let message = message?;
            run_operation!(self.lock_async().await, |store| store
                .push_request(&message, None)
                .await)
        };
        stored.await.map_err(|reason| Rejected { request, reason })
    }

    pub(super) fn store_request(
        &'static self,
        request: &R,
        outcome: Option<Outcome>,
    ) -> Result<Id, Error<F::Error>> {
        let mut buffer = [0; BYTES];
        let message = Encoded::encode(request, &mut buffer)?;
        block_on(async {
            run_operation!(self.lock(), |store| store
                .push_request(&message, outcome)
                .await)
        })
    }

    define_calls! {
        /// Returns the status of request `id`. It is `None` if the request never existed, was cancelled,
        /// dropped or discarded, or has succeeded, is not in the history and has been erased.
        fn status, status_async(id: Id) -> Option<Status> = |store| store.get_status(id).await;

        /// Returns the number of requests in each status but `Succeeded`.
        fn counts, counts_async() -> Counts = |store| Ok(store.get_counts());

        /// Returns the postcard encoding of request `id`, unless it has succeeded or has no status.
        ///
        /// # Errors
        /// [`Error::Damaged`] if its message is lost.
        fn message, message_async(id: Id) -> Option<heapless::Vec<u8, BYTES>> =
            |store| store.read_message(id).await => |message| Some(message?.bytes);

        /// Returns request `id` itself, if it has a [`message`](Self::message) that decodes.
        fn read_request, read_request_async(id: Id) -> Option<R> =
            |store| store.read_message(id).await => |message| message?.decode_request();

        /// Returns the lowest id above `previous_id` of a request that has `status`. Start with `None`,
        /// and pass each result to the next call, to list them.
        fn find_next, find_next_async(status: Status, previous_id: Option<Id>) -> Option<Id> =
            |store| store.find_next(status, previous_id).await;

        /// Returns the id of the oldest request that is [`Status::Undecodable`].
        fn oldest_undecodable, oldest_undecodable_async() -> Option<Id> =
            |store| store.find_next(Status::Undecodable, None).await;

        /// Removes request `id` if it is [`Status::Waiting`], and returns whether it was.
        fn cancel, cancel_async(id: Id) -> bool = |store| store.cancel_request(id).await;

        /// Makes request `id` wait again with all its retries, if it is kept as [`Status::Failed`] or
        /// [`Status::Undecodable`] and is not damaged. Returns whether it was.
        fn retry, retry_async(id: Id) -> bool =
            |store| store.retry_requests(Some(id)).await.map(|count| count > 0);

        /// Calls [`retry`](Self::retry) for each kept request, and returns how many now wait.
        fn retry_all, retry_all_async() -> usize = |store| store.retry_requests(None).await;

        /// Removes request `id` if it is kept as [`Status::Failed`] or [`Status::Undecodable`], and
        /// returns whether it was. An undecodable one is then `Failed` until its page is erased.
        fn discard, discard_async(id: Id) -> bool =
            |store| store.discard_requests(Some(id)).await.map(|count| count > 0);

        /// Calls [`discard`](Self::discard) for each kept request, and returns their number.
        fn discard_all, discard_all_async() -> usize = |store| store.discard_requests(None).await;

        /// Tries the oldest request now, if the backlog is waiting after an error that
        /// [`is_unavailable`](Request::is_unavailable). Call it when the link comes back.
        fn end_backoff, end_backoff_async() -> () = |store| { store.end_backoff(); Ok(()) };
    }
}
