//! Lanes with delays and their own rate limit.

use std::time::Duration;

use fastrand::Rng;
use staticpool::backend::{Std, Stepped};
use staticpool::layer::{RateLimit, Timers};
use staticpool::{Reason, Simulation, TimedLane, Work, pool};

use crate::support::*;

type SteppedPool = LayeredPool<Stepped, 1, 1, Timers<0>>;

#[test]
fn retry_takes_one_token_and_limit_slows_no_other_job() {
    static POOL: SteppedPool = SteppedPool::new();
    static MODEM: TimedLane<(), 2, RateLimit<1, 1000>> = TimedLane::new(&POOL, ());
    static SAMPLER: Work = Work::new(&POOL, |_| ());
    static TIMES: EventLog<u64> = EventLog::new();
    fn send_message((): &mut ()) {
        TIMES.push(to_millis(POOL.now()));
        MODEM
            .execute_after(100 * MILLISECOND, send_message)
            .unwrap();
    }
    SAMPLER
        .submit_at_fixed_rate(10 * MILLISECOND, 10 * MILLISECOND)
        .unwrap();
    MODEM.execute(send_message).unwrap();
    assert_eq!(Simulation::new(&[&POOL]).run_for(3 * SECOND), 300 + 4);
    assert_eq!(
        (TIMES.get_entries(), SAMPLER.missed()),
        (vec![0, 1000, 2000, 3000], 0)
    );
}

#[test]
fn jobs_start_in_order_of_deadline_and_full_lane_rejects() {
    const CAPACITY: usize = 5;
    for seed in 0..if cfg!(miri) { 1 } else { 50 } {
        let mut rng = Rng::with_seed(seed);
        let (pool, starts) = (leak_value(SteppedPool::new()), leak_value(EventLog::new()));
        let lane = leak_value(TimedLane::<(), CAPACITY>::new(pool, ()));
        let simulation = Simulation::new(&[pool]);
        let mut expected = Vec::new();
        for id in 0..60u32 {
            let (delay, waiting_count) =
                (rng.u32(..6), expected.len() - starts.get_entries().len());
            assert_eq!(lane.count_waiting(), waiting_count);
            let job = move |(): &mut ()| starts.push((to_millis(pool.now()), id));
            let reason = get_rejection_reason(lane.execute_after(MILLISECOND * delay, job));
            assert_eq!(reason, (waiting_count == CAPACITY).then_some(Reason::Full));
            expected.extend(
                reason
                    .is_none()
                    .then(|| (to_millis(pool.now()) + u64::from(delay), id)),
            );
            if rng.bool() {
                simulation.run_for(MILLISECOND * rng.u32(..2));
            }
        }
        simulation.run_for(SECOND);
        expected.sort();
        assert_eq!(starts.get_entries(), expected, "seed {seed}");
        assert_eq!(pool.stats().rejected, 60 - expected.len());
    }
}

/// Returns a lane with a job that is due after a second, and one that never is.
fn create_waiting_lane() -> (
    &'static SteppedPool,
    &'static TimedLane<(), 3>,
    &'static [JobProbe],
) {
    let (pool, probes) = (leak_value(SteppedPool::new()), JobProbe::create_probes(2));
    let lane = leak_value(TimedLane::new(pool, ()));
    for (probe, delay) in probes.iter().zip([SECOND, Duration::MAX]) {
        let job = probe.create_job();
        lane.execute_after(delay, |()| job()).unwrap();
    }
    (pool, lane, probes)
}

fn get_counts(probes: &[JobProbe]) -> Vec<(u8, u8)> {
    probes.iter().map(JobProbe::get_counts).collect()
}

#[test]
fn shutdown_runs_delayed_job_on_time_and_drops_one_that_is_never_due() {
    let (pool, lane, probes) = create_waiting_lane();
    let simulation = Simulation::new(&[pool]);
    pool.shutdown();
    assert_eq!(
        get_rejection_reason(lane.execute(|()| ())),
        Some(Reason::ShutDown)
    );
    simulation.run_for(SECOND - MILLISECOND);
    assert_eq!(get_counts(probes), [(0, 0); 2]);
    simulation.run_for(MILLISECOND);
    assert_eq!(
        (get_counts(probes), pool.is_terminated()),
        (vec![(1, 1), (0, 1)], true)
    );
}

#[test]
fn returned_lane_runs_or_drops_all_jobs_even_if_it_is_running() {
    for case in 0..8 {
        let [is_immediate, is_running, runs_jobs] = [1, 2, 4].map(|mask| case & mask != 0);
        let (pool, lane, probes) = create_waiting_lane();
        let shut_down = move || {
            let unstarted = if is_immediate {
                pool.shutdown_now()
            } else {
                pool.shutdown_and_take_delayed()
            };
            assert_eq!(unstarted.len(), 1);
            if runs_jobs {
                unstarted.for_each(|job| job.run());
            }
        };
        if is_running {
            lane.execute(move |()| shut_down()).unwrap();
        } else {
            shut_down();
        }
        pool.poll();
        assert_eq!(
            (get_counts(probes), pool.is_terminated()),
            (vec![(runs_jobs.into(), 1); 2], true),
            "case {case}"
        );
    }
}

#[test]
fn stress_jobs_of_several_producers_run_serially() {
    const JOB_COUNT: usize = if cfg!(miri) { 5 } else { 2000 };
    pool!(static POOL: Std { workers: 3, timers: 0 });
    static LANE: TimedLane<usize, 4> = TimedLane::new(&POOL, 0);
    static COUNTS: EventLog<usize> = EventLog::new();
    std::thread::scope(|scope| {
        for delay_micros in [0, 1, 20] {
            let job = |count: &mut usize| {
                *count += 1;
                COUNTS.push(*count);
            };
            scope.spawn(move || {
                for _ in 0..JOB_COUNT {
                    while LANE
                        .execute_after(Duration::from_micros(delay_micros), job)
                        .is_err()
                    {
                        std::thread::yield_now();
                    }
                }
            });
        }
    });
    drop(POOL.drain_on_drop());
    assert!(COUNTS.get_entries().into_iter().eq(1..=3 * JOB_COUNT));
}

#[test]
fn returned_lane_runs_all_jobs_while_pool_is_still_draining() {
    let (pool, lane, probes) = create_waiting_lane();
    pool.execute(|| ()).unwrap();
    pool.shutdown_and_take_delayed().for_each(|job| job.run());
    assert_eq!(
        (get_counts(probes), lane.count_waiting(), pool.poll()),
        (vec![(1, 1); 2], 0, 1)
    );
}
