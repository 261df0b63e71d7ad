//! Seeded random operations, checked against a minimal, independent reference model.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::Duration;

use fastrand::Rng;
use staticpool::backend::{ManualClock, Std, Stepped};
use staticpool::policy::{ABORT, CALLER_RUNS, DISCARD, DISCARD_OLDEST};
use staticpool::{Admission, Config, Pool};

use crate::support::{EventLog, TEST_TIMEOUT, leak_value, wait_until};

fn assert_polled_matches_model<const QUEUE: usize, const POLICY: u8>(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let pool = leak_value(Pool::<Stepped, 1, QUEUE, POLICY>::new());
    let run_log = leak_value(EventLog::new());
    let (mut queue, mut expected) = (VecDeque::new(), Vec::new());
    let (mut is_paused, mut peak_queued, mut completed) = (false, 0, 0);
    for id in 0..200 {
        match rng.u8(..10) {
            0 => {
                is_paused = rng.u8(..3) == 0;
                if is_paused {
                    pool.pause()
                } else {
                    pool.resume()
                }
            }
            1..4 => {
                let next = if is_paused { None } else { queue.pop_front() };
                assert_eq!(pool.poll_one(), next.is_some(), "seed {seed}");
                completed += usize::from(next.is_some());
                expected.extend(next);
            }
            _ => {
                let admission = match POLICY {
                    _ if queue.len() < QUEUE => Some(Admission::Accepted),
                    CALLER_RUNS if !is_paused => Some(Admission::RanOnCaller),
                    DISCARD => Some(Admission::Discarded),
                    DISCARD_OLDEST => queue.pop_front().map(|_| Admission::EvictedOldest),
                    _ => None,
                };
                match admission {
                    Some(Admission::Accepted | Admission::EvictedOldest) => queue.push_back(id),
                    Some(Admission::RanOnCaller) => expected.push(id),
                    _ => {}
                }
                assert_eq!(
                    pool.execute(run_log.create_job(id)).ok(),
                    admission,
                    "seed {seed}"
                );
            }
        }
        peak_queued = peak_queued.max(queue.len());
        let stats = pool.stats();
        let statistics = (stats.queued, stats.peak_queued, stats.completed);
        assert_eq!(
            statistics,
            (queue.len(), peak_queued, completed),
            "seed {seed}"
        );
    }
    pool.shutdown_now().for_each(|job| job.run());
    expected.extend(queue);
    assert_eq!(run_log.get_entries(), expected, "seed {seed}");
}

#[test]
fn polled_pool_matches_bounded_queue_model() {
    for seed in 0..50 {
        assert_polled_matches_model::<1, ABORT>(seed);
        assert_polled_matches_model::<3, CALLER_RUNS>(seed);
        assert_polled_matches_model::<8, DISCARD>(seed);
        assert_polled_matches_model::<5, DISCARD_OLDEST>(seed);
        assert_polled_matches_model::<100, ABORT>(seed);
    }
}

/// The JDK's rules for a quiescent pool, plus pauses and expiry, which the JDK traces do not cover.
#[derive(Debug, Default)]
struct Model {
    core: usize,
    max: usize,
    workers: usize,
    active: usize,
    queued: usize,
    is_paused: bool,
}

impl Model {
    fn execute(&mut self, capacity: usize) -> bool {
        let can_start = !self.is_paused;
        if can_start && self.workers < self.core.max(1) {
            (self.workers, self.active) = (self.workers + 1, self.active + 1);
        } else if can_start && self.active < self.workers {
            self.active += 1;
        } else if self.queued < capacity {
            self.queued += 1;
        } else if can_start && self.workers < self.max {
            (self.workers, self.active) = (self.workers + 1, self.active + 1);
        } else {
            return false;
        }
        true
    }

    fn advance_model(&mut self) {
        self.workers = self.workers.min(self.max).max(self.active);
        while !self.is_paused && self.queued > 0 && self.active < self.workers.max(self.core).max(1)
        {
            (self.queued, self.active) = (self.queued - 1, self.active + 1);
            self.workers = self.workers.max(self.active);
        }
    }
}

fn assert_threaded_matches_model<const QUEUE: usize>(seed: u64) {
    struct TwoCoreConfig;
    impl Config for TwoCoreConfig {
        const CORE: usize = 2;
    }
    let mut rng = Rng::with_seed(seed);
    let pool = leak_value(Pool::<Std<ManualClock>, 5, QUEUE, ABORT, TwoCoreConfig>::new());
    let (finish_sender, finish_receiver) = mpsc::channel::<()>();
    let finish_receiver = leak_value(std::sync::Mutex::new(finish_receiver));
    let mut model = Model {
        core: 2,
        max: 5,
        ..Model::default()
    };
    let (mut accepted, mut completed) = (0, 0);
    for step in 0..60 {
        match rng.u8(..12) {
            0 => {
                model.is_paused = rng.bool();
                if model.is_paused {
                    pool.pause()
                } else {
                    pool.resume()
                }
            }
            1 => {
                model.max = rng.usize(1..=5);
                model.core = rng.usize(..=model.max);
                pool.resize(model.core, model.max).unwrap();
            }
            2 => {
                pool.advance(TwoCoreConfig::KEEP_ALIVE);
                model.workers = model.workers.min(model.core).max(model.active);
            }
            3..7 if model.active > 0 => {
                finish_sender.send(()).unwrap();
                (model.active, completed) = (model.active - 1, completed + 1);
                wait_until(|| pool.stats().completed == completed);
            }
            _ => {
                let is_accepted = pool
                    .execute(|| _ = finish_receiver.lock().unwrap().recv())
                    .is_ok();
                assert_eq!(
                    is_accepted,
                    model.execute(QUEUE),
                    "seed {seed}, step {step}"
                );
                accepted += usize::from(is_accepted);
            }
        }
        model.advance_model();
        pool.advance(Duration::ZERO);
        let stats = pool.stats();
        assert_eq!(
            (stats.workers, stats.active, stats.queued, stats.accepted),
            (model.workers, model.active, model.queued, accepted),
            "seed {seed}, step {step}, {model:?}"
        );
    }
    drop(finish_sender);
    pool.shutdown();
    assert!(pool.await_termination(TEST_TIMEOUT));
    assert_eq!(pool.stats().completed, accepted);
}

#[test]
fn threaded_pool_matches_model_across_pauses_resizes_and_expiry() {
    for seed in 0..40 {
        assert_threaded_matches_model::<0>(seed);
        assert_threaded_matches_model::<1>(seed);
        assert_threaded_matches_model::<4>(seed);
    }
}
