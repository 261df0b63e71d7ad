//! Several `Stepped` pools on one clock.

use std::panic::catch_unwind;

use staticpool::{Simulation, Work, backend::Stepped, pool};

use crate::support::*;

#[test]
fn job_that_advances_one_pool_delays_the_other() {
    pool!(static FAST: Stepped { timers: 0 });
    pool!(static SLOW: Stepped { timers: 1 });
    static TIMES: EventLog<u64> = EventLog::new();
    static SAMPLER: Work = Work::new(&FAST, |_| TIMES.push(to_millis(FAST.now())));
    SLOW.advance(100 * MILLISECOND);
    let simulation = Simulation::new(&[&FAST, &SLOW]);
    SAMPLER
        .submit_at_fixed_rate(10 * MILLISECOND, 10 * MILLISECOND)
        .unwrap();
    SLOW.execute_after(15 * MILLISECOND, || SLOW.advance(7 * MILLISECOND))
        .unwrap();
    assert_eq!(simulation.run_for(35 * MILLISECOND), 4);
    assert_eq!(
        (TIMES.get_entries(), to_millis(simulation.now())),
        (vec![110, 122, 130], 135)
    );

    drop(simulation);
    SLOW.advance(MILLISECOND);
    assert_eq!((to_millis(FAST.now()), to_millis(SLOW.now())), (135, 136));
}

#[test]
fn pool_belongs_to_one_simulation_at_a_time() {
    pool!(static POOL: Stepped {});
    let simulation = Simulation::new(&[&POOL]);
    assert!(catch_unwind(|| Simulation::new(&[&POOL])).is_err());
    simulation.run_for(MILLISECOND);
    drop(simulation);
    assert_eq!(to_millis(Simulation::new(&[&POOL]).now()), 1);
}

#[test]
#[should_panic(expected = "a job resubmits itself with no delay")]
fn endless_jobs_at_one_instant_panic() {
    pool!(static POOL: Stepped { timers: 0 });
    static ITEM: Work = Work::new(&POOL, |item| _ = item.submit());
    ITEM.submit().unwrap();
    Simulation::new(&[&POOL]).run_for(MILLISECOND);
}
