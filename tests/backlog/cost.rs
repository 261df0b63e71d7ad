//! Flash operations for each request.

use staticpool::backlog::{Backlog, Error};
use staticpool::{Pool, backend::Stepped};

use crate::cost_probe::{Reading, SAMPLE_SIZE, measure_cost};
use crate::mock_flash::MockFlash;
use crate::support::{TestPool, leak_value};

#[test]
fn request_cost_is_independent_of_waiting_and_kept_requests() {
    for (waiting_count, failed_count) in [(1_000, 0), (100_000, 0), (1_000, 20_000)] {
        let cost = measure_cost(waiting_count, failed_count);
        let (requests, reopening) = (cost.requests, cost.reopened.lock_state().operations);
        assert!(requests.reads <= SAMPLE_SIZE * 21 / 10, "{requests:?}");
        assert!(requests.writes <= SAMPLE_SIZE * 31 / 10, "{requests:?}");
        assert!(
            requests.erases <= SAMPLE_SIZE * 108 / 10_000,
            "{requests:?}"
        );
        assert_eq!(reopening.writes + reopening.erases, 0);
    }
}

#[test]
fn two_sectors_of_128_kib_are_enough() {
    let pool: &TestPool<Stepped> = leak_value(Pool::new());
    let backlog = leak_value(Backlog::<Stepped, Reading, _, 2>::new());
    let flash = MockFlash::<{ 128 * 1024 }, 8>::create_erased(2);
    backlog.open(pool, flash.clone(), 0).unwrap();
    for _ in 0..3 {
        let stored_count = (0..)
            .take_while(|_| backlog.submit(Reading::default()).is_ok())
            .count();
        assert_eq!(
            backlog.submit(Reading::default()).unwrap_err().reason,
            Error::Full
        );
        assert!(
            stored_count > 2_300 && pool.poll() == stored_count,
            "{stored_count}"
        );
    }
    assert!(flash.lock_state().operations.erases <= 4);
}
