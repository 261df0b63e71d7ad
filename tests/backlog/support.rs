//! A request whose handler the test supplies, and a device to run it on.

use std::time::Duration;
use std::{collections::BTreeMap, sync::Mutex};

use serde::{Deserialize, Serialize};
use staticpool::backend::{Backend, Stepped};
use staticpool::backlog::{Backlog, Error, Id, Request, Status, nor_flash::NorFlashErrorKind};
use staticpool::{Config, Failure, NoForks, Pool, layer::Timers, policy::ABORT};

pub use crate::common::{MINUTE, TEST_TIMEOUT, leak_value, wait_until};
use crate::mock_flash::MockFlash;

pub const RETRY_DELAY: Duration = Duration::from_millis(1);
pub const PAGES: usize = 10;

pub type BacklogError = Error<NorFlashErrorKind>;

type Handler = Box<dyn Fn(u32, usize) -> Result<(), &'static str> + Sync>;

/// State outside the device. It records every handler call, and survives resets.
pub struct TestEnvironment {
    index: u16,
    calls: Mutex<Vec<(Option<Id>, u32)>>,
    attempt_counts: Mutex<BTreeMap<u32, usize>>,
    handler: Handler,
}

static ENVIRONMENTS: Mutex<Vec<&TestEnvironment>> = Mutex::new(Vec::new());

impl TestEnvironment {
    /// `handler` receives a request's number and the number of earlier attempts for that request.
    pub fn new(
        handler: impl Fn(u32, usize) -> Result<(), &'static str> + Sync + 'static,
    ) -> &'static Self {
        let mut environments = ENVIRONMENTS.lock().unwrap();
        let environment = leak_value(Self {
            index: environments.len().try_into().unwrap(),
            calls: Mutex::default(),
            attempt_counts: Mutex::default(),
            handler: Box::new(handler),
        });
        environments.push(environment);
        environment
    }

    pub fn with_succeeding_handler() -> &'static Self {
        Self::new(|_, _| Ok(()))
    }

    pub fn create_request(&self, number: u32) -> TestRequest {
        let (environment, number) = (self.index.to_le_bytes(), number.to_le_bytes());
        TestRequest {
            environment,
            number,
        }
    }

    /// Returns the ids of the requests that it submits to `device`.
    pub fn submit_requests<B: Backend, const RUNNERS: usize>(
        &self,
        device: &Device<B, TestRequest, RUNNERS>,
        numbers: impl IntoIterator<Item = u32>,
    ) -> Vec<Id> {
        let submit = |number| device.backlog.submit(self.create_request(number)).unwrap();
        numbers.into_iter().map(submit).collect()
    }

    /// Submits the numbers from `first_number` until `device` is full, and returns the next number.
    pub fn fill_backlog(&self, device: &Device, first_number: u32) -> u32 {
        let is_rejected = |&number: &u32| {
            let rejected = device.backlog.submit(self.create_request(number)).err();
            rejected
                .inspect(|rejected| assert_eq!(rejected.reason, Error::Full))
                .is_some()
        };
        (first_number..).find(is_rejected).unwrap()
    }

    pub fn get_calls(&self) -> Vec<(Option<Id>, u32)> {
        self.calls.lock().unwrap().clone()
    }

    pub fn get_attempt_count(&self, number: u32) -> usize {
        *self
            .attempt_counts
            .lock()
            .unwrap()
            .get(&number)
            .unwrap_or(&0)
    }

    pub fn get_numbers(&self) -> Vec<u32> {
        self.get_calls().iter().map(|call| call.1).collect()
    }
}

/// A request that always encodes to six bytes.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct TestRequest {
    environment: [u8; 2],
    number: [u8; 4],
}

impl Request for TestRequest {
    const RETRY_DELAY: Duration = RETRY_DELAY;
    type Error = &'static str;

    fn is_unavailable(error: &Self::Error) -> bool {
        *error == "offline"
    }

    fn run(&self, id: Option<Id>) -> Result<(), Self::Error> {
        let environment =
            ENVIRONMENTS.lock().unwrap()[usize::from(u16::from_le_bytes(self.environment))];
        let number = u32::from_le_bytes(self.number);
        let attempt_index = environment.get_attempt_count(number);
        environment.calls.lock().unwrap().push((id, number));
        *environment
            .attempt_counts
            .lock()
            .unwrap()
            .entry(number)
            .or_default() += 1;
        (environment.handler)(number, attempt_index)
    }
}

/// The request of another firmware version. An encoded `TestRequest` is too short to decode as this
/// type, and this type is too long to decode as a `TestRequest`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ForeignRequest(pub TestRequest, pub Vec<u8>);

impl Request for ForeignRequest {
    type Error = &'static str;

    fn run(&self, id: Option<Id>) -> Result<(), Self::Error> {
        self.0.run(id)
    }
}

/// Gives the record or page header at `range` of `image` a valid checksum.
pub fn seal_block(image: &mut [u8], range: std::ops::Range<usize>) {
    static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);
    let mut digest = CRC.digest_with_initial(!(range.start as u32).reverse_bits());
    let (checksum, data) = image[range].split_at_mut(4);
    digest.update(data);
    checksum.copy_from_slice(&digest.finalize().to_le_bytes());
}

thread_local! {
    static FAILURES: std::cell::RefCell<Vec<String>> = Default::default();
}

/// Removes and returns the failures that `on_failure` has received on this thread.
pub fn take_failures() -> Vec<String> {
    FAILURES.take()
}

pub struct RecordingConfig;
impl Config for RecordingConfig {
    fn on_failure(failure: &Failure<'_>) {
        let text = match (failure.error::<BacklogError>(), failure.error::<&str>()) {
            (Some(backlog_error), _) => format!("{backlog_error:?}"),
            (_, Some(error)) => error.to_string(),
            _ => failure.cause.to_string(),
        };
        FAILURES.with_borrow_mut(|failures| failures.push(text));
    }
}

pub type TestPool<B> = Pool<B, 3, 4, ABORT, RecordingConfig, 3, NoForks, Timers<3>>;

/// A simulated device. Each of its pages holds six requests, and its history has six.
pub struct Device<B: Backend = Stepped, R: Request = TestRequest, const RUNNERS: usize = 1> {
    pub pool: &'static TestPool<B>,
    pub backlog: &'static Backlog<B, R, MockFlash, PAGES, RUNNERS, 6, 12>,
    pub flash: MockFlash,
}

impl<B: Backend, R: Request, const RUNNERS: usize> Device<B, R, RUNNERS> {
    pub fn boot(flash: &MockFlash) -> Result<Self, BacklogError> {
        let (pool, backlog) = (leak_value(Pool::new()), leak_value(Backlog::new()));
        let flash = flash.clone();
        backlog.open(pool, flash.clone(), 0)?;
        Ok(Self {
            pool,
            backlog,
            flash,
        })
    }

    pub fn new() -> Self {
        Self::boot(&MockFlash::create_erased(PAGES)).unwrap()
    }

    pub fn reset(&self) -> Self {
        Self::boot(&self.flash.copy_after_reset()).unwrap()
    }
}

impl<R: Request, const RUNNERS: usize> Device<Stepped, R, RUNNERS> {
    pub fn list_ids(&self, status: Status) -> Vec<Id> {
        let find_next = |previous_id| self.backlog.find_next(status, previous_id).unwrap();
        std::iter::successors(find_next(None), |&id| find_next(Some(id))).collect()
    }

    /// Runs the pool for `duration`, in steps of a second.
    pub fn run_for(&self, duration: Duration) {
        for _ in 0..duration.as_secs() {
            self.pool.poll();
            self.pool.advance(Duration::from_secs(1));
        }
    }

    /// Runs all requests, advancing the clock past retry delays.
    pub fn drain(&self) {
        self.run_for(Duration::from_secs(20));
        assert!(self.backlog.counts().unwrap().is_idle());
    }
}
