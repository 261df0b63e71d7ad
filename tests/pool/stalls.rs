//! `supervise` fails when jobs wait and the pool makes no progress.

use staticpool::backend::Stepped;
use staticpool::layer::{Monitor, RateLimit, Timers, Urgent};
use staticpool::{Lane, Pool, Work};

use crate::support::{LayeredPool, MILLISECOND, SECOND, leak_value};

type MonitoredPool = LayeredPool<Stepped, 1, 4, (Monitor<50>, Urgent<1>, Timers<1>)>;

#[test]
fn stall_is_reported_for_every_kind_of_job_until_it_starts() {
    let submitters: [fn(&'static MonitoredPool); _] = [
        |pool| _ = pool.execute(|| ()).unwrap(),
        |pool| _ = pool.execute_urgent(|| ()).unwrap(),
        |pool| {
            _ = leak_value(Lane::<(), 1>::new(pool, ()))
                .execute(|()| ())
                .unwrap()
        },
        |pool| _ = leak_value(Work::new(pool, |_| ())).submit().unwrap(),
        |pool| {
            pool.execute_after(SECOND, || ()).unwrap();
            pool.advance(SECOND);
        },
        |pool| {
            let item = leak_value(Work::new(pool, |_| ()));
            item.submit_at_fixed_rate(SECOND, 10 * MILLISECOND).unwrap();
            pool.advance(SECOND);
        },
    ];
    for submit_job in submitters {
        let pool = leak_value(MonitoredPool::new());
        pool.advance(SECOND);
        submit_job(pool);
        pool.advance(50 * MILLISECOND);
        assert_eq!(pool.supervise(), Ok(()));
        pool.advance(1950 * MILLISECOND);
        for _ in 0..2 {
            let stall = pool.supervise().unwrap_err();
            assert!(stall.is_stall());
            assert_eq!(
                stall.to_string(),
                "pool has started none of its waiting jobs for 2s"
            );
        }
        assert_eq!(pool.poll(), 1);
        assert_eq!(pool.supervise(), Ok(()));
    }
}

#[test]
fn long_wait_is_no_stall_while_jobs_end() {
    static POOL: MonitoredPool = Pool::new();
    (0..4).for_each(|_| _ = POOL.execute(|| POOL.advance(40 * MILLISECOND)).unwrap());
    while POOL.poll_one() {
        assert_eq!(POOL.supervise(), Ok(()));
    }
    assert_eq!(POOL.timing().waits.longest(), 120 * MILLISECOND);
}

#[test]
fn time_of_pause_is_no_stall() {
    static POOL: MonitoredPool = Pool::new();
    POOL.pause();
    POOL.execute(|| ()).unwrap();
    POOL.advance(SECOND);
    assert_eq!(POOL.supervise(), Ok(()));
    POOL.resume();
    POOL.advance(60 * MILLISECOND);
    assert_eq!(POOL.supervise().unwrap_err().elapsed, 60 * MILLISECOND);
}

#[test]
fn wait_for_rate_limit_is_no_stall() {
    static POOL: LayeredPool<Stepped, 1, 4, (Monitor<50>, RateLimit<1, 1000>)> = Pool::new();
    (0..2).for_each(|_| _ = POOL.execute(|| ()).unwrap());
    assert_eq!(POOL.poll(), 1);
    POOL.advance(SECOND);
    assert_eq!(POOL.supervise(), Ok(()));
    POOL.advance(60 * MILLISECOND);
    assert_eq!(POOL.supervise().unwrap_err().elapsed, 60 * MILLISECOND);
}

#[test]
fn deadline_that_was_postponed_is_no_stall() {
    static POOL: MonitoredPool = Pool::new();
    static ITEM: Work = Work::new(&POOL, |_| ());
    ITEM.submit_after(MILLISECOND).unwrap();
    ITEM.reschedule(2 * SECOND).unwrap();
    POOL.advance(SECOND);
    assert_eq!(POOL.supervise(), Ok(()));
}
