//! A row: one workload on several implementations.

use serde::Serialize;

use crate::peers::{self, Crossbeam};
use crate::{Implementation, leak_value, workloads::Workload};

/// The capacity of a bounded queue, unless the row is about capacity.
pub const CAPACITY: usize = 1024;
pub const STATICPOOL: &str = "staticpool";

/// Documented in `xtask/src/bench/row.rs`.
#[derive(Clone, Copy, Serialize)]
pub enum Target {
    Times(f64),
    AtMost(f64),
    Goal(f64),
}

/// Runs the given number of iterations, checks that every job ran, and returns a measurement.
type Sample = Box<dyn Fn(u64) -> f64>;

#[derive(Serialize)]
#[serde(transparent)]
pub struct Entry {
    pub name: &'static str,
    #[serde(skip)]
    pub setup: Box<dyn FnOnce() -> Sample>,
}

#[derive(Serialize)]
pub struct Row {
    pub section: &'static str,
    pub title: String,
    pub unit: &'static str,
    pub rounds: usize,
    pub targets: Vec<Target>,
    /// staticpool is the first entry.
    pub entries: Vec<Entry>,
    /// The arguments of `Jdk.java`, if the JDK is a peer.
    pub jdk: Option<String>,
}

impl Row {
    pub fn new(title: impl Into<String>, targets: &[Target]) -> Self {
        Self {
            section: "",
            title: title.into(),
            unit: "ns",
            rounds: 9,
            targets: targets.into(),
            entries: Vec::new(),
            jdk: None,
        }
    }

    /// Adds an implementation. Only the process that runs it calls `setup`.
    pub fn add_entry<T: 'static>(
        mut self,
        name: &'static str,
        setup: impl FnOnce() -> T + 'static,
        sample: impl Fn(&'static T, u64) -> f64 + 'static,
    ) -> Self {
        let setup = Box::new(move || -> Sample {
            let pool = leak_value(setup());
            Box::new(move |count| sample(pool, count))
        });
        self.entries.push(Entry { name, setup });
        self
    }

    pub fn add_pool<C: Implementation>(
        self,
        name: &'static str,
        workload: impl Workload,
        setup: impl FnOnce() -> C + 'static,
    ) -> Self {
        self.add_entry(name, setup, move |pool, count| {
            workload.measure_sample(pool, count)
        })
    }

    pub fn add_rayon(self, workload: impl Workload, workers: usize) -> Self {
        self.add_pool("rayon", workload, move || peers::create_rayon_pool(workers))
    }

    pub fn add_crossbeam(
        self,
        workload: impl Workload,
        workers: usize,
        capacity: Option<usize>,
    ) -> Self {
        self.add_pool("crossbeam", workload, move || {
            Crossbeam::new(workers, capacity)
        })
    }

    pub fn add_jdk(self, arguments: String) -> Self {
        Self {
            jdk: Some(arguments),
            ..self
        }
    }

    /// Adds every peer.
    pub fn add_peers<W: Workload>(self, workload: W, workers: usize) -> Self {
        let row = self
            .add_rayon(workload, workers)
            .add_pool("threadpool", workload, move || {
                threadpool::ThreadPool::new(workers)
            })
            .add_pool("tokio", workload, move || {
                peers::create_tokio_runtime(workers)
            })
            .add_crossbeam(workload, workers, W::PEER_CAPACITY);
        Self {
            jdk: workload
                .get_jdk_arguments()
                .map(|workload| format!("{workers} {workload}")),
            ..row
        }
    }
}
