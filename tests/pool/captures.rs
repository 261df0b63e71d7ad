//! Storage of closures.

use staticpool::{DefaultConfig, Pool, backend::Stepped, policy::ABORT};

use crate::support::{EventLog, JobProbe, leak_value};

#[test]
fn over_aligned_captures_stay_aligned_when_run_rejected_or_dropped() {
    static OBSERVED: EventLog<u8> = EventLog::new();
    #[repr(align(128))]
    struct OverAligned([u8; 128]);
    impl Drop for OverAligned {
        fn drop(&mut self) {
            assert!(std::hint::black_box(&raw const *self).is_aligned());
            OBSERVED.push(self.0[127]);
        }
    }
    static POOL: Pool<Stepped, 1, 3, ABORT, DefaultConfig, { 128 / size_of::<usize>() }> =
        Pool::new();
    for id in 0..4 {
        let wide = OverAligned([id; 128]);
        assert_eq!(POOL.execute(move || drop(wide)).is_ok(), id < 3);
    }
    assert!(POOL.poll_one() && POOL.poll_one());
    drop(POOL.shutdown_now());
    assert_eq!(OBSERVED.get_entries(), [3, 0, 1, 2]);
}

#[test]
fn small_captures_are_preserved_for_any_layout() {
    static OBSERVED: EventLog<u128> = EventLog::new();
    static POOL: Pool<Stepped, 1, 8> = Pool::new();
    #[repr(align(4096))]
    struct AlignedZst;
    let (empty, padded, wide) = (AlignedZst, (1u8, 2u64), u128::MAX - 1);
    let owned = Vec::from([4u8, 5]);
    let is_aligned = move || u128::from(std::hint::black_box(&raw const empty).is_aligned());
    POOL.execute(move || OBSERVED.push(is_aligned())).unwrap();
    POOL.execute(move || OBSERVED.push(u128::from(padded.0) + u128::from(padded.1)))
        .unwrap();
    POOL.execute(move || OBSERVED.push(wide)).unwrap();
    POOL.execute(move || OBSERVED.push(owned[1].into()))
        .unwrap();
    assert_eq!(POOL.poll(), 4);
    assert_eq!(OBSERVED.get_entries(), [1, 3, u128::MAX - 1, 5]);
}

#[test]
fn pool_runs_captureless_job_when_words_is_zero() {
    static OBSERVED: EventLog<()> = EventLog::new();
    static POOL: Pool<Stepped, 1, 1, ABORT, DefaultConfig, 0> = Pool::new();
    POOL.execute(|| OBSERVED.push(())).unwrap();
    POOL.poll();
    assert_eq!(OBSERVED.get_entries().len(), 1);
}

#[test]
fn unstarted_jobs_move_to_pool_with_equal_or_larger_job_size() {
    let source_pool = leak_value(Pool::<Stepped, 1, 4>::new());
    let same_size_pool = leak_value(Pool::<Stepped, 1, 1>::new());
    let larger_pool = leak_value(Pool::<Stepped, 1, 2, ABORT, DefaultConfig, 4>::new());
    let probes = JobProbe::create_probes(4);
    probes
        .iter()
        .for_each(|probe| assert!(source_pool.execute(probe.create_job()).is_ok()));
    for job in source_pool.shutdown_now() {
        let moved = same_size_pool
            .try_execute(job)
            .or_else(|rejected| larger_pool.try_execute(rejected.job));
        moved
            .map(drop)
            .unwrap_or_else(|rejected| rejected.job.run());
    }
    assert!(same_size_pool.poll_one() && larger_pool.poll_one());
    drop(larger_pool.shutdown_now());
    let counts = Vec::from_iter(probes.iter().map(JobProbe::get_counts));
    assert_eq!(counts, [(1, 1), (1, 1), (0, 1), (1, 1)]);
}
