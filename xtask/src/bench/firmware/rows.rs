//! Every firmware row, with its peers and targets. A new interface is a program and a line in
//! [`INTERFACES`].

use super::program::Build;
use super::spec::Metric::{self, Cost, Data, Flash, Growth, Latency, Masked, Panics, Ram, Size};
use super::spec::{BenchmarkSpec, Implementation};
use super::targets::{assign_default_targets, get_masked_limit, is_floor};
use crate::bench::row::Target::{self, Ahead, AtMost, Goal, Times, Within};
use crate::board::{Board, M0, M3, RV32IMC};

pub const fn define_program(
    name: &'static str,
    bin: &'static str,
    features: &'static [&str],
) -> Implementation {
    Implementation {
        name,
        bin,
        features,
        metric: None,
    }
}

const fn define_staticpool(bin: &'static str) -> Implementation {
    define_program(bin, bin, &[])
}

const EXECUTE: Implementation = define_staticpool("execute");
const EMBASSY: Implementation = define_program("Embassy", "embassy", &["embassy"]);
const SIGNALS: Implementation =
    define_program("Embassy with signals", "embassy_awaited", &["embassy"]);
const CHANNEL: Implementation = define_program("RTIC channel", "rtic_channel", &["rtic"]);
const TASKS: Implementation = define_program("RTIC tasks", "rtic_tasks", &["rtic"]);
const XQUEUE: Implementation = define_program("xQueue pool", "xqueue", &[]);
const EMBASSY_TIME: Implementation =
    define_program("embassy-time", "embassy_timers", &["embassy-1khz"]);
const EMBASSY_TIMEOUTS: Implementation =
    define_program("embassy-time", "embassy_timeouts", &["embassy-32khz"]);
const EMBASSY_WAKES: Implementation = define_program("Embassy", "embassy_wakes", &["embassy"]);
const TIMERS: Implementation = define_program("software timers", "software_timers", &["timers"]);
const PENDED: Implementation = define_program("pended calls", "pended_calls", &["timers"]);

pub const ONE: Metric = Cost("one at a time");
pub const BURST: Metric = Cost("burst");
const INTERRUPT_BURST: Metric = Cost("interrupt burst");

/// staticpool's program, its peers on bare metal, and its peers on FreeRTOS if it runs there.
type Interface = (
    Implementation,
    &'static [Implementation],
    Option<&'static [Implementation]>,
);

const INTERFACES: &[Interface] = &[
    (EXECUTE, &[EMBASSY, CHANNEL], Some(&[XQUEUE])),
    (
        define_program("interrupt", "interrupt", &["dispatcher"]),
        &[CHANNEL],
        None,
    ),
    (
        define_staticpool("submitter"),
        &[EMBASSY, CHANNEL],
        Some(&[XQUEUE]),
    ),
    (define_staticpool("handles"), &[SIGNALS], Some(&[])),
    (
        define_program("async", "awaited", &["embassy"]),
        &[SIGNALS],
        None,
    ),
    (define_staticpool("scope"), &[], Some(&[])),
    (define_staticpool("fork"), &[], Some(&[])),
    (
        define_staticpool("urgent"),
        &[EMBASSY, CHANNEL],
        Some(&[XQUEUE]),
    ),
    (
        define_staticpool("layered"),
        &[EMBASSY, CHANNEL],
        Some(&[XQUEUE]),
    ),
    (define_staticpool("lane"), &[CHANNEL], Some(&[XQUEUE])),
    (define_staticpool("rate_limit"), &[], Some(&[])),
    (define_staticpool("monitor"), &[], Some(&[])),
    (define_staticpool("reservation"), &[], Some(&[])),
    (
        define_staticpool("batch"),
        &[EMBASSY, CHANNEL],
        Some(&[XQUEUE]),
    ),
    (
        define_staticpool("timers"),
        &[EMBASSY_TIME],
        Some(&[TIMERS]),
    ),
    (define_staticpool("work"), &[TASKS], Some(&[PENDED])),
    (define_staticpool("immediate"), &[TASKS], Some(&[PENDED])),
    (define_staticpool("stateful"), &[TASKS], Some(&[PENDED])),
    (define_staticpool("timed_lane"), &[CHANNEL], Some(&[XQUEUE])),
    (define_staticpool("task"), &[EMBASSY_WAKES], Some(&[])),
    (define_staticpool("adjustable_rate"), &[], Some(&[])),
    (define_staticpool("delayed_handles"), &[], Some(&[])),
    (define_staticpool("invoke_any"), &[], Some(&[])),
];

/// These carry one word, whatever the other jobs capture.
const ONE_WORD_INTERFACES: &[&str] = &[
    "work",
    "immediate",
    "stateful",
    "task",
    "delayed_handles",
    "invoke_any",
];

/// The benchmarks of the program `capacities`.
const SIZES: &[&str] = &[
    "capacity 1",
    "capacity 7",
    "capacity 64",
    "capacity 255",
    "capacity 4096",
    "1 worker",
    "5 workers",
    "32 workers",
];

/// The benchmarks of the program `scaling`, each at its two sizes. The last is for bare metal only.
const SCALING: &[(&str, &str)] = &[
    ("100 descending timers", "1000 descending timers"),
    ("100 cancellations", "1000 cancellations"),
    (
        "100 periodic items at shutdown",
        "1000 periodic items at shutdown",
    ),
    ("100 async waiters", "1000 async waiters"),
];

/// The benchmarks of the program `calls`. The last is for FreeRTOS only.
const CALLS: &[&str] = &[
    "submit_at",
    "flush_async",
    "cancel_and_wait_async",
    "await_idle_async",
    "set_queue_limit",
    "set_rate_limit",
    "set_keep_alive",
];

const POLLED: &[&str] = &[];
const FREERTOS: &[&str] = &["freertos"];

fn create_build(board: &'static Board, level: &'static str, features: &[&'static str]) -> Build {
    Build {
        board,
        level,
        features: features.into(),
    }
}

#[derive(Default)]
struct Rows {
    section: &'static str,
    specs: Vec<BenchmarkSpec>,
}

impl Rows {
    fn add(
        &mut self,
        build: &Build,
        staticpool: Implementation,
        metric: Metric,
        peers: &[Implementation],
    ) -> &mut BenchmarkSpec {
        let has = |feature| build.features.contains(&feature);
        let board = build.board.name.trim_start_matches("cortex-");
        let system = if has("freertos") { "freertos" } else { "bare" };
        let size = if has("large") { ", 32 B" } else { "" };
        let (level, name) = (build.level, staticpool.name);
        let (floors, peers) = peers.iter().partition(|peer| is_floor(peer, metric));
        self.specs.push(BenchmarkSpec {
            section: self.section,
            title: format!(
                "{board} O{level} {system} {name}{size}: {}",
                metric.get_name()
            ),
            build: build.clone(),
            metric,
            staticpool,
            peers,
            floors,
            targets: Vec::new(),
            is_charted: false,
        });
        self.specs.last_mut().expect("it has just been pushed")
    }

    fn add_with_target(
        &mut self,
        build: &Build,
        staticpool: Implementation,
        metric: Metric,
        peers: &[Implementation],
        target: Target,
    ) {
        let spec = self.add(build, staticpool, metric, peers);
        (spec.targets, spec.is_charted) = (vec![target], true);
    }

    fn add_targets(&mut self) {
        self.section = "Summary";
        let (polled, freertos) = (
            create_build(&M3, "3", POLLED),
            create_build(&M3, "3", FREERTOS),
        );
        self.add_with_target(&freertos, EXECUTE, BURST, &[XQUEUE], Times(2.0));
        self.add_with_target(&freertos, EXECUTE, INTERRUPT_BURST, &[XQUEUE], Times(2.0));
        self.add_with_target(&freertos, EXECUTE, ONE, &[XQUEUE], Times(1.0 / 0.75));
        self.add_with_target(&polled, EXECUTE, BURST, &[CHANNEL], Times(2.0));
        self.add_with_target(&polled, EXECUTE, ONE, &[CHANNEL], Times(2.0));
        self.add_with_target(&polled, EXECUTE, BURST, &[EMBASSY], Ahead);
        self.add_with_target(
            &polled,
            define_staticpool("batch"),
            BURST,
            &[TASKS],
            AtMost(60.0),
        );
        self.add_with_target(
            &polled,
            define_staticpool("batch"),
            BURST,
            &[EMBASSY],
            Goal(2.0),
        );

        self.add_with_target(
            &create_build(&M3, "s", POLLED),
            EXECUTE,
            Flash,
            &[EMBASSY, CHANNEL, TASKS],
            AtMost(600.0),
        );
        self.add_with_target(
            &create_build(&M3, "s", FREERTOS),
            EXECUTE,
            Flash,
            &[XQUEUE],
            AtMost(3500.0),
        );
        for system in [POLLED, FREERTOS] {
            let small = create_build(&M3, "s", system);
            self.add_with_target(&small, EXECUTE, Panics, &[], AtMost(0.0));
            self.add_with_target(&small, EXECUTE, Data, &[], AtMost(0.0));
            for (part, limit) in [("queued job", 16.0), ("worker", 64.0), ("pool", 128.0)] {
                self.add_with_target(
                    &small,
                    define_staticpool("sizes"),
                    Size(part),
                    &[],
                    AtMost(limit),
                );
            }
        }
        self.add_with_target(
            &create_build(&M3, "s", POLLED),
            define_staticpool("sizes"),
            Size("immediate item"),
            &[],
            AtMost(24.0),
        );
    }

    fn add_capacities(&mut self) {
        self.section = "Capacities and workers";
        for system in [POLLED, FREERTOS] {
            let build = create_build(&M3, "3", system);
            for size in SIZES {
                self.add(&build, define_staticpool("capacities"), Cost(size), &[]);
                self.add(
                    &build,
                    define_staticpool("capacities"),
                    Masked(Some(size)),
                    &[],
                );
            }
        }
    }

    fn add_interface_targets(&mut self) {
        let targets: [(_, _, _, _, &[_], _); _] = [
            (POLLED, "3", "execute", BURST, &[EMBASSY], 72.0),
            (POLLED, "3", "execute", ONE, &[EMBASSY], 85.0),
            (POLLED, "3", "layered", BURST, &[EMBASSY], 95.0),
            (POLLED, "3", "work", BURST, &[], 120.0),
            (FREERTOS, "3", "work", BURST, &[PENDED], 170.0),
            (POLLED, "3", "lane", BURST, &[CHANNEL], 145.0),
            (POLLED, "3", "handles", BURST, &[SIGNALS], 140.0),
            (POLLED, "3", "monitor", BURST, &[], 150.0),
            (POLLED, "3", "rate_limit", BURST, &[], 120.0),
            (POLLED, "3", "task", BURST, &[EMBASSY_WAKES], 125.0),
            (POLLED, "s", "immediate", Flash, &[], 1400.0),
            (POLLED, "s", "work", Flash, &[], 2800.0),
            (POLLED, "s", "lane", Flash, &[], 1500.0),
            (POLLED, "s", "handles", Flash, &[], 2500.0),
            (FREERTOS, "s", "work", Flash, &[PENDED], 5500.0),
        ];
        for (system, level, bin, metric, peers, limit) in targets {
            let build = create_build(&M3, level, system);
            self.add_with_target(&build, define_staticpool(bin), metric, peers, AtMost(limit));
        }
    }

    fn add_c_api(&mut self) {
        self.section = "The C API";
        let c_work = define_program("C work", "c_work", &["ffi"]);
        let rust_work = define_program("Rust work", "work", &[]);
        for metric in [ONE, BURST] {
            self.add(
                &create_build(&M3, "3", POLLED),
                c_work,
                metric,
                &[rust_work],
            )
            .targets = vec![Within(15.0)];
        }
    }

    fn add_timeouts(&mut self) {
        self.section = "Timeouts";
        let (build, timeouts) = (
            create_build(&M3, "3", POLLED),
            define_staticpool("timeouts"),
        );
        for (size, limit) in [
            ("10 items", Some(640.0)),
            ("60 items", None),
            ("240 items", Some(790.0)),
        ] {
            let spec = self.add(&build, timeouts, Cost(size), &[EMBASSY_TIMEOUTS]);
            (spec.targets, spec.is_charted) = (Vec::from_iter(limit.map(AtMost)), true);
            self.add(&build, timeouts, Masked(Some(size)), &[EMBASSY_TIMEOUTS]);
        }
    }

    fn add_latency(&mut self) {
        self.section = "Latency from an interrupt";
        let embassy = define_program("embassy-time", "embassy_latency", &["embassy-1khz"]);
        let pended = define_program("pended calls", "pended_latency", &["timers"]);
        for (system, peer) in [(POLLED, embassy), (FREERTOS, pended)] {
            self.add_with_target(
                &create_build(&M3, "3", system),
                define_staticpool("latency"),
                Latency("urgent job, 240 timers"),
                &[peer],
                Times(1.0),
            );
        }
    }

    fn add_calls(&mut self) {
        self.section = "Waits, instants and settings";
        for (system, benchmarks) in [(POLLED, &CALLS[..CALLS.len() - 1]), (FREERTOS, CALLS)] {
            let (build, calls) = (create_build(&M3, "3", system), define_staticpool("calls"));
            for benchmark in benchmarks {
                self.add(&build, calls, Cost(benchmark), &[]);
                self.add(&build, calls, Masked(Some(benchmark)), &[]);
            }
        }
    }

    fn add_scaling(&mut self) {
        self.section = "Scaling";
        for (system, benchmarks) in [(POLLED, SCALING), (FREERTOS, &SCALING[..3])] {
            let (build, scaling) = (create_build(&M3, "3", system), define_staticpool("scaling"));
            for &(small, large) in benchmarks {
                self.add(&build, scaling, Cost(large), &[]);
                // This is log 1000 / log 100.
                self.add(&build, scaling, Growth(small, large), &[]).targets = vec![AtMost(1.5)];
                self.add(&build, scaling, Masked(Some(large)), &[]);
            }
            // A removal may also take 10 instructions for each job that it moves.
            for (benchmark, job_count) in [("cancel among 8", 8.0), ("cancel among 64", 64.0)] {
                self.add(
                    &build,
                    define_staticpool("removal"),
                    Masked(Some(benchmark)),
                    &[],
                )
                .targets = vec![AtMost(get_masked_limit(system) + 10.0 * job_count)];
            }
        }
    }

    /// Adds `metrics` for every interface, on bare metal and on FreeRTOS.
    fn add_interfaces(
        &mut self,
        level: &'static str,
        features: &[&'static str],
        metrics: &[Metric],
    ) {
        for system in [POLLED, FREERTOS] {
            let build = create_build(&M3, level, &[system, features].concat());
            for &(staticpool, bare, freertos) in INTERFACES {
                let Some(peers) = (if system == POLLED {
                    Some(bare)
                } else {
                    freertos
                }) else {
                    continue;
                };
                // The kernel's timers also carry one word.
                let is_large = features.contains(&"large");
                if is_large && ONE_WORD_INTERFACES.contains(&staticpool.bin) {
                    continue;
                }
                let peers = if is_large && staticpool.bin == "timers" && system == FREERTOS {
                    &[]
                } else {
                    peers
                };
                for &metric in metrics {
                    let is_new = self.specs.iter().all(|spec| {
                        !spec.is_charted
                            || (spec.staticpool.bin, &spec.build) != (staticpool.bin, &build)
                    });
                    let is_charted =
                        is_new && level == "3" && features.is_empty() && metric == BURST;
                    self.add(&build, staticpool, metric, peers).is_charted = is_charted;
                }
            }
        }
    }

    /// The counts include the emulated flash's own.
    fn add_backlog(&mut self) {
        self.section = "The backlog";
        let backlog = define_program("backlog", "backlog", &["backlog"]);
        let migrating = define_program("backlog with migration", "backlog", &["migration"]);
        let queue = define_program("sequential-storage", "sequential_queue", &["backlog"]);
        for (level, program, metric, peers, limit) in [
            ("3", backlog, ONE, &[queue][..], Some(3000.0)),
            ("3", backlog, BURST, &[queue], Some(3000.0)),
            ("3", backlog, Masked(None), &[], Some(100.0)),
            ("s", backlog, BURST, &[queue], None),
            ("s", backlog, Flash, &[queue], Some(14_000.0)),
            ("s", migrating, Flash, &[], None),
            ("s", backlog, Ram, &[], None),
        ] {
            let spec = self.add(&create_build(&M3, level, POLLED), program, metric, peers);
            spec.targets = Vec::from_iter(limit.map(AtMost));
        }
    }

    fn add_other_chips(&mut self) {
        self.section = "Cortex-M0 and RISC-V";
        for (board, peers) in [
            (&M0, &[EMBASSY, CHANNEL, TASKS][..]),
            (&RV32IMC, &[EMBASSY]),
        ] {
            for level in ["3", "s"] {
                for metric in [ONE, BURST, Flash] {
                    self.add(&create_build(board, level, POLLED), EXECUTE, metric, peers);
                }
            }
        }
    }
}

pub fn create_all_specs() -> Vec<BenchmarkSpec> {
    let mut rows = Rows::default();
    rows.add_targets();
    rows.add_interface_targets();
    rows.add_c_api();
    rows.add_timeouts();
    rows.add_latency();
    rows.add_calls();
    rows.add_capacities();
    rows.add_scaling();
    rows.section = "Every interface at opt-level 3";
    rows.add_interfaces("3", &[], &[ONE, BURST, Masked(None), Flash]);
    rows.section = "Every interface at opt-level \"s\"";
    rows.add_interfaces("s", &[], &[ONE, BURST, Masked(None), Flash, Ram]);
    rows.add(
        &create_build(&M3, "s", FREERTOS),
        EXECUTE,
        INTERRUPT_BURST,
        &[XQUEUE],
    );
    rows.section = "Large captures";
    rows.add_interfaces("3", &["large"], &[BURST, Masked(None)]);
    rows.add_other_chips();
    assign_default_targets(&mut rows.specs);
    rows.add_backlog();
    rows.specs
}
