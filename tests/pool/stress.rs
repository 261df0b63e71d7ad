//! Concurrent producers submit to a pool while it is paused, resized and shut down. This is a test target
//! of its own, so that ThreadSanitizer builds nothing else.

#[expect(unused, reason = "the rest is for the other tests")]
#[path = "../support/mod.rs"]
mod support;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{thread, time::Duration};

use fastrand::Rng;
use staticpool::policy::{ABORT, BLOCK, CALLER_RUNS, CUSTOM, DISCARD, DISCARD_OLDEST, FullPool};
use staticpool::{Admission, Config, Pool, Rejected, Task, backend::Std};

use crate::support::{JobProbe, TEST_TIMEOUT, leak_value};

const PRODUCER_COUNT: usize = 4;
const JOB_COUNT: usize = 40_000;

struct ShortKeepAlive;
impl Config for ShortKeepAlive {
    const CORE: usize = 1;
    const KEEP_ALIVE: Duration = Duration::from_micros(20);
    fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
        pool.execute_timeout(job, Duration::from_micros(30))
    }
}

fn run_stress_case<const QUEUE: usize, const POLICY: u8>(seed: u64) {
    let pool = leak_value(Pool::<Std, 4, QUEUE, POLICY, ShortKeepAlive>::new());
    let probes = JobProbe::create_probes(JOB_COUNT);
    let submitted = AtomicUsize::new(0);
    let mut withdrawn = 0;

    let outcomes: Vec<Option<Admission>> = thread::scope(|scope| {
        let submit = |probe: &'static JobProbe| {
            submitted.fetch_add(1, Relaxed);
            pool.execute(probe.create_job()).ok()
        };
        let partitions = probes.chunks(JOB_COUNT / PRODUCER_COUNT);
        let producers =
            Vec::from_iter(partitions.map(|partition| {
                scope.spawn(move || Vec::from_iter(partition.iter().map(submit)))
            }));
        let mut rng = Rng::with_seed(seed);
        while submitted.load(Relaxed) < JOB_COUNT * 9 / 10 {
            let max = rng.usize(1..=4);
            match rng.u8(..8) {
                0 => pool.pause(),
                1 => _ = pool.interrupt_blocked(),
                _ => pool.resize(rng.usize(..=max), max).unwrap(),
            }
            let stats = pool.stats();
            assert!(stats.queued <= QUEUE && stats.active <= stats.workers && stats.workers <= 4);
            pool.resume();
            thread::sleep(Duration::from_micros(100));
        }
        match seed % 2 {
            0 => pool.shutdown(),
            _ => withdrawn = pool.shutdown_now().count(),
        }
        producers
            .into_iter()
            .flat_map(|producer| producer.join().unwrap())
            .collect()
    });
    assert!(pool.await_termination(TEST_TIMEOUT));

    let mut accepted_runs = 0;
    for (probe, outcome) in probes.iter().zip(&outcomes) {
        let (run_count, drop_count) = probe.get_counts();
        assert_eq!(drop_count, 1);
        match outcome {
            Some(Admission::RanOnCaller) => assert_eq!(run_count, 1),
            Some(Admission::Discarded) | None => assert_eq!(run_count, 0),
            Some(_) => accepted_runs += usize::from(run_count),
        }
    }
    let count_outcomes = |expected| {
        outcomes
            .iter()
            .filter(|&&outcome| outcome == expected)
            .count()
    };
    let evicted = count_outcomes(Some(Admission::EvictedOldest));
    assert_eq!(
        accepted_runs + withdrawn,
        count_outcomes(Some(Admission::Accepted))
    );
    let stats = pool.stats();
    assert_eq!(
        stats.accepted,
        count_outcomes(Some(Admission::Accepted)) + evicted
    );
    assert_eq!(
        (stats.completed, stats.evicted, stats.withdrawn),
        (accepted_runs, evicted, withdrawn)
    );
    assert_eq!(
        stats.ran_on_caller,
        count_outcomes(Some(Admission::RanOnCaller))
    );
    assert_eq!(
        (stats.discarded, stats.rejected),
        (
            count_outcomes(Some(Admission::Discarded)),
            count_outcomes(None)
        )
    );
}

#[test]
fn every_job_has_exactly_one_outcome_under_every_policy() {
    for seed in 0..2 {
        run_stress_case::<16, ABORT>(seed);
        run_stress_case::<0, CALLER_RUNS>(seed);
        run_stress_case::<3, DISCARD>(seed);
        run_stress_case::<5, DISCARD_OLDEST>(seed);
        run_stress_case::<0, BLOCK>(seed);
        run_stress_case::<1, BLOCK>(seed);
        run_stress_case::<64, BLOCK>(seed);
        run_stress_case::<7, CUSTOM>(seed);
    }
}
