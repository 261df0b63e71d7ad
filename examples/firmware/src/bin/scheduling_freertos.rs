//! The layers on FreeRTOS, across the wrap of its tick count, and beside pools of higher priority.

#![no_std]
#![no_main]

use core::time::Duration;

use board::Alarm;
use firmware::scheduling::{Fixture, PoolUnderTest, record_work_start};
use portable_atomic::{AtomicBool, Ordering::SeqCst};
use staticpool::{Config, backend::FreeRtos, policy::ABORT};
use staticpool::{Lane, Pool, Work};

static POOL: PoolUnderTest<FreeRtos> = Pool::new();
static WORK: Work = Work::new(&POOL, record_work_start);
static LANE: Lane<u8, 4> = Lane::new(&POOL, 0);

/// Unlike an urgent job, a pool of higher priority does not wait for a running job to end.
fn higher_priority_pool_preempts_running_job() {
    struct Alarms;
    impl Config for Alarms {
        const PRIORITY: Option<u8> = Some(3);
    }
    static ALARM_POOL: Pool<FreeRtos, 1, 4, ABORT, Alarms> = Pool::new();
    static HAS_RUN: AtomicBool = AtomicBool::new(false);

    ALARM_POOL.start().unwrap();
    let long_job = || {
        board::run_in_interrupt(&|| {
            assert!(ALARM_POOL.execute(|| HAS_RUN.store(true, SeqCst)).is_ok())
        });
        assert!(HAS_RUN.load(SeqCst));
    };
    POOL.execute(long_job).unwrap();
    assert!(POOL.await_idle(Duration::from_secs(1)) && HAS_RUN.load(SeqCst));
}

/// The job is assigned to a worker, and the timer becomes due, while a higher priority has the core.
fn supervise_detects_starved_worker() {
    struct Hog;
    impl Config for Hog {
        const PRIORITY: Option<u8> = Some(3);
    }
    static HOG_POOL: Pool<FreeRtos, 1, 1, ABORT, Hog> = Pool::new();
    const MILLISECOND: Duration = Duration::from_millis(1);

    HOG_POOL.start().unwrap();
    let submitters: [fn(); 2] = [
        || _ = POOL.execute(|| ()).unwrap(),
        || _ = WORK.submit_after(MILLISECOND).unwrap(),
    ];
    for submit_job in submitters {
        let starve_worker = move || {
            submit_job();
            assert!(POOL.supervise().is_ok());
            let start_time = POOL.now();
            while POOL.now() - start_time < 40 * MILLISECOND {}
            let stall = POOL.supervise().unwrap_err();
            assert!(stall.is_stall() && stall.elapsed >= 35 * MILLISECOND);
        };
        HOG_POOL.execute(starve_worker).unwrap();
        assert!(HOG_POOL.stats().completed > 0 && POOL.is_idle() && POOL.supervise().is_ok());
    }
}

#[board::entry]
fn main() -> ! {
    Alarm(1).start_free_running();
    kernel::run(1, || {
        let yield_thread = core::hint::spin_loop;
        Fixture {
            pool: &POOL,
            work: &WORK,
            lane: &LANE,
            yield_thread,
            tolerance_micros: 1700,
        }
        .run();
        higher_priority_pool_preempts_running_job();
        supervise_detects_starved_worker();
    })
}
