//! Every desktop row, with its peers and targets.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::layers::{
    self, Batches, DELAY, Delayed, Limited, Monitored, ReservedSubmit, UrgentSubmit,
};
use crate::peers::{self, TokioSleep};
use crate::row::Target::{self, AtMost, Goal, Times};
use crate::row::{CAPACITY, Row, STATICPOOL};
use crate::staticpool_impls::{self, Async, Forking, Plain};
use crate::workloads::flood::{CpuBound, Flood};
use crate::workloads::idle::{Idle, LowRate};
use crate::workloads::latency::{HotLatency, WakeLatency};
use crate::workloads::results::{self, Handles};
use crate::workloads::{Workload, scopes, tree::Tree};
use crate::{Implementation, backlog};

const TARGET_2X: &[Target] = &[Times(2.0)];
const FLOOD_TARGETS: &[Target] = &[Times(2.0), Goal(4.0)];
const TARGET_1X: &[Target] = &[Times(1.0)];

const EMPTY_JOB: Flood = Flood { producers: 1 };

fn format_title(workload: &str, workers: usize) -> String {
    format!(
        "{workload}, {workers} worker{}",
        if workers == 1 { "" } else { "s" }
    )
}

/// Compares a plain pool with every peer.
fn create_plain_row<const WORKERS: usize>(
    name: &str,
    workload: impl Workload,
    targets: &[Target],
) -> Row {
    let row = Row::new(format_title(name, WORKERS), targets);
    row.add_pool(STATICPOOL, workload, Plain::<WORKERS>::new)
        .add_peers(workload, WORKERS)
}

fn create_worker_count_rows(name: &str, workload: impl Workload, targets: &[Target]) -> Vec<Row> {
    vec![
        create_plain_row::<1>(name, workload, targets),
        create_plain_row::<2>(name, workload, targets),
    ]
}

fn create_flood_rows() -> Vec<Row> {
    let large = Flood::<16> { producers: 1 };
    let mut rows = Vec::new();
    for (name, producers) in [("1 producer", 1), ("2 producers", 2)] {
        let name = |bytes| format!("flood, {bytes} B, {name}");
        rows.extend(create_worker_count_rows(
            &name(16),
            Flood::<2> { producers },
            FLOOD_TARGETS,
        ));
        rows.extend(create_worker_count_rows(
            &name(24),
            Flood::<3> { producers },
            FLOOD_TARGETS,
        ));
    }
    let row = Row::new(format_title("flood, 128 B, 1 producer", 2), TARGET_1X);
    rows.push(
        row.add_pool(STATICPOOL, large, Plain::<2, 1024, 16>::new)
            .add_peers(large, 2),
    );
    rows
}

fn create_fork_row<const WORKERS: usize>(depth: u32) -> Row {
    let tree = Tree { depth };
    let row = Row::new(
        format_title(&format!("forks, depth {depth}"), WORKERS),
        TARGET_2X,
    )
    .add_entry(STATICPOOL, Forking::<WORKERS>::new, move |pool, count| {
        tree.measure_staticpool(pool, count)
    })
    .add_entry(
        "rayon scope",
        || peers::create_rayon_pool(WORKERS),
        move |pool, count| tree.measure_rayon_scope(pool, count),
    );
    // The other peers do not steal, and would take seconds for a large tree.
    match depth {
        ..=13 => row.add_peers(tree, WORKERS),
        _ => row.add_rayon(tree, WORKERS),
    }
}

fn create_latency_rows() -> Vec<Row> {
    let busy = |micros| CpuBound(Duration::from_micros(micros));
    let mut rows = create_worker_count_rows("hot round trip", HotLatency, &[Times(1.5)]);
    rows.extend(create_worker_count_rows("jobs of 1 µs", busy(1), TARGET_1X));
    rows.extend(create_worker_count_rows(
        "jobs of 20 µs",
        busy(20),
        TARGET_1X,
    ));
    rows.extend(create_worker_count_rows(
        "wakeup from sleep",
        WakeLatency,
        TARGET_1X,
    ));
    rows.extend([
        create_plain_row::<3>("flood", EMPTY_JOB, TARGET_1X),
        create_plain_row::<8>("flood", EMPTY_JOB, TARGET_1X),
        create_plain_row::<32>("flood", EMPTY_JOB, TARGET_1X),
        create_plain_row::<32>("jobs of 20 µs", busy(20), TARGET_1X),
    ]);
    rows
}

fn create_idle_rows() -> Vec<Row> {
    fn create_rayon_row(name: &str, workload: impl Workload, targets: &[Target]) -> Row {
        Row::new(format_title(name, 2), targets)
            .add_pool(STATICPOOL, workload, Plain::<2>::new)
            .add_rayon(workload, 2)
    }
    vec![
        Row {
            unit: "wakeups",
            rounds: 1,
            ..create_rayon_row("idle for 2 s", Idle, &[AtMost(0.0)])
        },
        Row {
            unit: "µs of CPU",
            ..create_rayon_row("a job a millisecond", LowRate, TARGET_1X)
        },
    ]
}

/// Only the channel has a capacity.
fn create_capacity_row<const QUEUE: usize>(ratio: f64) -> Row {
    Row::new(
        format_title(&format!("flood, capacity {QUEUE}"), 2),
        &[Times(ratio)],
    )
    .add_pool(STATICPOOL, EMPTY_JOB, Plain::<2, QUEUE>::new)
    .add_crossbeam(EMPTY_JOB, 2, Some(QUEUE))
}

fn create_handle_rows<const WORKERS: usize, const BATCH: usize>() -> [Row; 2] {
    let row = |wait_method, targets, measure: fn(_, _) -> f64| {
        Row::new(
            format_title(&format!("handles, {wait_method} {BATCH} at once"), WORKERS),
            targets,
        )
        .add_entry(STATICPOOL, Handles::<WORKERS, BATCH>::new, measure)
        .add_entry(
            "tokio",
            || peers::create_tokio_runtime(WORKERS),
            results::measure_tokio::<BATCH>,
        )
    };
    [
        row("join", TARGET_2X, Handles::measure_join).add_jdk(format!("{WORKERS} results {BATCH}")),
        row("await", TARGET_1X, Handles::measure_await),
    ]
}

/// chili has a thread that wakes while the pool is idle, so it has a row of its own, with a goal.
fn create_join_rows(depth: u32) -> [Row; 2] {
    let create_row = |name, targets| {
        Row::new(
            format_title(&format!("nested joins{name}, depth {depth}"), 2),
            targets,
        )
        .add_entry(STATICPOOL, Forking::new, move |pool, count| {
            scopes::measure_staticpool_join(pool, count, depth)
        })
    };
    [
        create_row("", TARGET_2X).add_entry(
            "rayon",
            || peers::create_rayon_pool(2),
            move |pool, count| scopes::measure_rayon_join(pool, count, depth),
        ),
        create_row(" beside chili", &[Goal(1.0)]).add_entry(
            "chili",
            scopes::create_chili_pool,
            move |pool, count| scopes::measure_chili_join(pool, count, depth),
        ),
    ]
}

/// A row with no peer may take twice as long as a plain flood, and the time of its clock reads.
fn create_layer_row<C: Implementation>(name: &str, setup: fn() -> C, clock_read_count: u32) -> Row {
    let measure_limit = move |pool, count| {
        let start_time = Instant::now();
        (0..count).for_each(|_| _ = black_box(Instant::now()));
        let clock_nanos = start_time.elapsed().as_nanos() as f64 / count as f64;
        2.0 * EMPTY_JOB.measure_sample(pool, count) + f64::from(clock_read_count) * clock_nanos
    };
    let limit_name = if clock_read_count > 0 {
        "2 plain floods and clock reads"
    } else {
        "2 plain floods"
    };
    Row::new(format_title(name, 2), TARGET_1X)
        .add_pool(STATICPOOL, EMPTY_JOB, setup)
        .add_entry(limit_name, Plain::<2>::new, measure_limit)
}

fn create_interface_rows() -> Vec<Row> {
    let mut rows = vec![
        Row::new(format_title("submitter flood", 2), TARGET_2X)
            .add_pool(STATICPOOL, EMPTY_JOB, staticpool_impls::create_submitter)
            .add_peers(EMPTY_JOB, 2),
        Row::new(format_title("async flood", 2), TARGET_2X)
            .add_pool(STATICPOOL, EMPTY_JOB, Async::new)
            .add_peers(EMPTY_JOB, 2),
        Row::new(format_title("scope of 64 jobs", 2), TARGET_1X)
            .add_entry(STATICPOOL, Forking::new, scopes::measure_staticpool_scope)
            .add_entry(
                "rayon",
                || peers::create_rayon_pool(2),
                scopes::measure_rayon_scope,
            )
            .add_entry(
                "rayon in place",
                || peers::create_rayon_pool(2),
                scopes::measure_rayon_in_place,
            ),
    ];
    rows.extend([13, 20].into_iter().flat_map(create_join_rows));
    rows.extend(
        [
            create_handle_rows::<1, 1>(),
            create_handle_rows::<2, 1>(),
            create_handle_rows::<2, 64>(),
        ]
        .into_iter()
        .flatten(),
    );
    rows
}

fn create_scheduling_rows() -> Vec<Row> {
    let row = |name, targets| Row::new(format_title(name, 2), targets);
    vec![
        row("urgent flood", TARGET_2X)
            .add_pool(STATICPOOL, EMPTY_JOB, UrgentSubmit::new)
            .add_peers(EMPTY_JOB, 2),
        row("flood in batches of 64", TARGET_1X)
            .add_pool(STATICPOOL, EMPTY_JOB, || Batches(ReservedSubmit::new()))
            .add_peers(EMPTY_JOB, 2),
        create_layer_row("flood with reservations", ReservedSubmit::new, 0),
        create_layer_row("flood under a rate limit", Limited::new, 1),
        create_layer_row("flood with a monitor", Monitored::new, 2),
        row("backlog in a synced file", TARGET_1X)
            .add_entry(STATICPOOL, backlog::open_backlog, backlog::measure_requests)
            .add_entry(
                "3 synced writes",
                backlog::create_file,
                backlog::measure_synced_writes,
            ),
        // The peer is a dedicated thread.
        row("lane flood", TARGET_2X)
            .add_pool(STATICPOOL, EMPTY_JOB, layers::create_lane)
            .add_crossbeam(EMPTY_JOB, 1, Some(CAPACITY)),
        row("flood of timers", TARGET_1X)
            .add_pool(STATICPOOL, EMPTY_JOB, Delayed::new)
            .add_pool("tokio", EMPTY_JOB, || TokioSleep::new(2))
            .add_jdk(format!("2 timers {}", DELAY.as_nanos())),
        row("work item round trip", TARGET_1X)
            .add_entry(
                STATICPOOL,
                layers::create_work_item,
                layers::measure_work_round_trips,
            )
            .add_peers(HotLatency, 2),
    ]
}

pub fn create_all_rows() -> Vec<Row> {
    let sections = [
        ("Floods of tiny jobs", create_flood_rows()),
        (
            "Jobs that fork jobs",
            vec![
                create_fork_row::<1>(13),
                create_fork_row::<2>(13),
                create_fork_row::<1>(19),
                create_fork_row::<2>(19),
            ],
        ),
        (
            "Latency, longer jobs and more workers",
            create_latency_rows(),
        ),
        ("Idling", create_idle_rows()),
        (
            "Capacities",
            vec![
                create_capacity_row::<1>(1.0),
                create_capacity_row::<7>(1.5),
                create_capacity_row::<64>(2.0),
                create_capacity_row::<255>(2.0),
                create_capacity_row::<4096>(2.0),
            ],
        ),
        ("Other interfaces", create_interface_rows()),
        ("When jobs start", create_scheduling_rows()),
    ];
    let rows = sections
        .into_iter()
        .flat_map(|(section, rows)| rows.into_iter().map(move |row| Row { section, ..row }));
    rows.collect()
}
