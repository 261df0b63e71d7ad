//! Devices of several geometries behind one interface, with blocking and with async flash.

use std::task::{Context, Poll, Waker};
use std::{pin::pin, time::Duration};

use staticpool::backlog::{AsyncFlash, Backlog, Counts, Id, Request, Status};
use staticpool::{Pool, backend::Stepped, task::AsyncTask};

use crate::mock_flash::{MockFlash, SharedFlash};
use crate::support::{BacklogError, TestPool, leak_value};

pub const HISTORY: usize = 6;
pub const RUNNERS: usize = 2;

pub enum Call<R> {
    Submit(R),
    Status(Id),
    Counts,
    Read(Id),
    Cancel(Id),
    Discard(Id),
    RetryAll,
}

#[derive(Debug, PartialEq)]
pub enum Reply<R> {
    Id(Id),
    Status(Option<Status>),
    Counts(Counts),
    Request(Option<R>),
    Count(usize),
}

type CallResult<R> = Result<Reply<R>, BacklogError>;

pub struct Target<R> {
    pub pool: &'static TestPool<Stepped>,
    pub flash: SharedFlash,
    call: Box<dyn Fn(Call<R>) -> CallResult<R>>,
}

impl<R: std::fmt::Debug> Target<R> {
    pub fn call(&self, call: Call<R>) -> CallResult<R> {
        (self.call)(call)
    }

    pub fn submit_request(&self, request: R) -> Result<Id, BacklogError> {
        let Reply::Id(id) = self.call(Call::Submit(request))? else {
            unreachable!()
        };
        Ok(id)
    }

    pub fn get_status(&self, id: Id) -> Option<Status> {
        let Reply::Status(status) = self.call(Call::Status(id)).unwrap() else {
            unreachable!()
        };
        status
    }

    pub fn get_counts(&self) -> Counts {
        let Reply::Counts(counts) = self.call(Call::Counts).unwrap() else {
            unreachable!()
        };
        counts
    }

    /// Runs until no timer is pending, or the power fails.
    pub fn drain(&self) {
        for _ in 0..1000 {
            self.pool.poll();
            if self.pool.next_deadline().is_none() || self.flash.lock_state().is_powered_off {
                return;
            }
            self.pool.advance(Duration::from_secs(60));
        }
        panic!("the backlog does not become idle: {:?}", self.get_counts());
    }
}

/// The backlog is leaked, so this frees its flash.
impl<R> Drop for Target<R> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.flash.lock_state().bytes = Vec::new();
        }
    }
}

pub struct Geometry<R> {
    pub page_size: usize,
    pub word_size: usize,
    pub page_count: usize,
    pub is_async: bool,
    open: fn(SharedFlash) -> Result<Target<R>, BacklogError>,
}

macro_rules! dispatch_call {
    ($call:expr, $backlog:ident, $finish:expr, $submit:ident $status:ident $counts:ident $read:ident $cancel:ident $discard:ident $retry_all:ident) => {
        match $call {
            Call::Submit(request) => $finish($backlog.$submit(request))
                .map(Reply::Id)
                .map_err(|rejected| rejected.reason),
            Call::Status(id) => $finish($backlog.$status(id)).map(Reply::Status),
            Call::Counts => $finish($backlog.$counts()).map(Reply::Counts),
            Call::Read(id) => $finish($backlog.$read(id)).map(Reply::Request),
            Call::Cancel(id) => {
                $finish($backlog.$cancel(id)).map(|is_done| Reply::Count(is_done.into()))
            }
            Call::Discard(id) => {
                $finish($backlog.$discard(id)).map(|is_done| Reply::Count(is_done.into()))
            }
            Call::RetryAll => $finish($backlog.$retry_all()).map(Reply::Count),
        }
    };
}

impl<R: Request<Error: Send>> Geometry<R> {
    pub const fn blocking<
        const PAGE: usize,
        const WORD: usize,
        const PAGES: usize,
        const HISTORY: usize,
        const BYTES: usize,
    >() -> Self {
        let open = |flash: SharedFlash| {
            let pool: &TestPool<Stepped> = leak_value(Pool::new());
            let backlog = leak_value(Backlog::<_, R, _, PAGES, RUNNERS, HISTORY, BYTES>::new());
            backlog.open(pool, MockFlash::<PAGE, WORD>(flash.clone()), 0)?;
            let call = Box::new(
                |call| dispatch_call!(call, backlog, std::convert::identity, submit status counts read_request cancel discard retry_all),
            );
            Ok(Target { pool, flash, call })
        };
        Self {
            page_size: PAGE,
            word_size: WORD,
            page_count: PAGES,
            is_async: false,
            open,
        }
    }

    pub const fn suspending<
        const PAGE: usize,
        const WORD: usize,
        const PAGES: usize,
        const HISTORY: usize,
        const BYTES: usize,
    >() -> Self {
        let open = |flash: SharedFlash| {
            let pool: &TestPool<Stepped> = leak_value(Pool::new());
            let backlog = leak_value(Backlog::<_, R, _, PAGES, RUNNERS, HISTORY, BYTES>::new());
            run_beside(
                pool,
                backlog.open_async(pool, AsyncFlash(MockFlash::<PAGE, WORD>(flash.clone())), 0),
            )?;
            for _ in 0..RUNNERS {
                let runner = backlog.run_requests(async |request: R, id| request.run(Some(id)));
                leak_value(AsyncTask::<2048>::new(pool))
                    .spawn(runner)
                    .unwrap();
            }
            let call = Box::new(
                |call| dispatch_call!(call, backlog, |future| run_beside(pool, future), submit_async status_async counts_async read_request_async cancel_async discard_async retry_all_async),
            );
            Ok(Target { pool, flash, call })
        };
        Self {
            page_size: PAGE,
            word_size: WORD,
            page_count: PAGES,
            is_async: true,
            open,
        }
    }

    /// Words of 8 bytes or more have ECC.
    pub fn create_erased(&self) -> SharedFlash {
        let flash =
            SharedFlash::from_image(vec![0xFF; self.page_size * self.page_count], self.word_size);
        flash.lock_state().has_ecc = self.word_size >= 8;
        flash
    }

    pub fn boot(&self, flash: &SharedFlash) -> Result<Target<R>, BacklogError> {
        (self.open)(flash.clone())
    }

    pub fn boot_copy(&self, flash: &SharedFlash) -> Target<R> {
        self.boot(&flash.copy_after_reset()).unwrap()
    }
}

/// Alternates between polls of `future` and jobs of `pool`.
pub fn run_beside<T>(pool: &'static TestPool<Stepped>, future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    for _ in 0..1_000_000 {
        if let Poll::Ready(output) = future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            return output;
        }
        pool.poll_one();
    }
    panic!("the future is still pending after a million polls");
}
