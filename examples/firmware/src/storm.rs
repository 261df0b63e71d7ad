//! Two timers, one more urgent than the other, submit into a pool that the main context floods too.
//!
//! Their periods sweep a range one tick at a time. A tick is shorter than an instruction, so they
//! land on every instruction of the pool that does not mask them, and inside each other.
//!
//! With two cores, each takes one timer's interrupts. RISC-V has one timer, since its FreeRTOS port
//! does not nest interrupts.

use core::time::Duration;

use board::{Alarm, HAS_TWO_CORES};
use critical_section::Mutex;
use portable_atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::Relaxed};
use staticpool::policy::FullPool;
use staticpool::{Admission, Config, Rejected, Submitter, Task};

/// The minimum number of interrupts in a storm. QEMU takes much longer for each on the other boards.
pub const INTERRUPT_COUNT: u32 = if HAS_TWO_CORES {
    2000
} else if cfg!(target_arch = "riscv32") {
    20_000
} else {
    100_000
};

/// In one round, from the interrupts alone. The main context adds at most as many.
const JOB_COUNT: u32 = INTERRUPT_COUNT;

/// In ticks. The kernel and its checks make each interrupt longer, and workers must still get to
/// run.
pub const SHORTEST_PERIOD: u32 = if cfg!(feature = "freertos") {
    900 * Alarm::COUNT as u32
} else {
    600
};

/// The pools' config. It logs nothing, since rejections are expected.
pub struct Storm;

impl Config for Storm {
    const CORE: usize = 1;
    const KEEP_ALIVE: Duration = Duration::ZERO;

    fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
        pool.try_execute(job)
            .or_else(|rejected| pool.run_on_caller(rejected.job))
    }
}

const RAN: u8 = 1;
const DROPPED: u8 = 4;

static OUTCOMES: [AtomicU8; 2 * JOB_COUNT as usize] =
    [const { AtomicU8::new(0) }; 2 * JOB_COUNT as usize];
static TARGET_POOL: Mutex<core::cell::Cell<Option<Submitter>>> =
    Mutex::new(core::cell::Cell::new(None));
static INTERRUPT_JOB_COUNT: AtomicU32 = AtomicU32::new(0);
/// Accepted, ran on the caller, discarded, evicted another, rejected.
static RESULT_COUNTS: [AtomicU32; 5] = [const { AtomicU32::new(0) }; 5];
static IS_SUBMITTING: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];
/// Submissions that interrupted one by the main context, and one by the other timer.
static NESTED_COUNTS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];

struct Capture(u32);

impl Drop for Capture {
    fn drop(&mut self) {
        OUTCOMES[self.0 as usize].add(DROPPED, Relaxed);
    }
}

/// Starts each timer on its own core, with its handler.
pub fn start_alarms(handlers: [fn(); 2]) {
    for (index, priority) in (0..Alarm::COUNT).zip([0xA0, 0x60]) {
        crate::run_on_core(index.into(), || {
            Alarm(index).enable(priority, handlers[usize::from(index)]);
            Alarm(index).set(1000);
        });
    }
}

/// No handler is running when this returns.
pub fn stop_alarms() {
    (0..Alarm::COUNT).for_each(|index| crate::run_on_core(index.into(), || Alarm(index).stop()));
}

fn submit_job(level: usize, id: u32) {
    let pool = critical_section::with(|section| TARGET_POOL.borrow(section).get()).unwrap();
    for (nested, is_submitting) in NESTED_COUNTS.iter().zip(&IS_SUBMITTING).take(level) {
        nested.add(is_submitting.load(Relaxed).into(), Relaxed);
    }
    let capture = Capture(id);
    IS_SUBMITTING[level].store(true, Relaxed);
    let result = pool.execute(move || OUTCOMES[{ capture }.0 as usize].add(RAN, Relaxed));
    IS_SUBMITTING[level].store(false, Relaxed);
    let index = match result.map_err(drop) {
        Ok(Admission::Accepted) => 0,
        Ok(Admission::RanOnCaller) if level == 0 => 1,
        Ok(Admission::RanOnCaller) => panic!("an interrupt ran a job"),
        Ok(Admission::Discarded) => 2,
        Ok(Admission::EvictedOldest) => 3,
        Err(()) => 4,
    };
    RESULT_COUNTS[index].add(1, Relaxed);
    assert!(
        matches!(index, 0 | 3)
            || OUTCOMES[id as usize].load(Relaxed) == DROPPED + u8::from(index == 1)
    );
}

fn on_alarm<const ALARM: u16>() {
    let take = |count| (count < JOB_COUNT).then_some(count + 1);
    let Ok(id) = INTERRUPT_JOB_COUNT.fetch_update(Relaxed, Relaxed, take) else {
        return Alarm(ALARM).stop();
    };
    Alarm(ALARM).set(SHORTEST_PERIOD + id % [3001, 2503][usize::from(ALARM)]);
    submit_job(1 + usize::from(ALARM), id);
}

/// Totals over the rounds of one storm.
#[derive(Default)]
struct JobCounts {
    from_interrupts: usize,
    total: usize,
    ran: usize,
}

/// Floods the pool until the ids are used up, and checks that each job has exactly one outcome.
fn run_round(pool: Submitter, run_workers: fn(), counts: &mut JobCounts) {
    INTERRUPT_JOB_COUNT.store(0, Relaxed);
    start_alarms([on_alarm::<0>, on_alarm::<1>]);
    let mut next_id = JOB_COUNT;
    while INTERRUPT_JOB_COUNT.load(Relaxed) < JOB_COUNT
        && !(HAS_TWO_CORES && next_id == 2 * JOB_COUNT)
    {
        for _ in 0..(next_id % 7 + 1).min(2 * JOB_COUNT - next_id) {
            submit_job(0, next_id);
            next_id += 1;
        }
        run_workers();
    }
    let interrupt_job_count = INTERRUPT_JOB_COUNT.swap(JOB_COUNT, Relaxed);
    stop_alarms();
    while pool.stats().completed + pool.stats().evicted < pool.stats().accepted {
        run_workers();
    }

    counts.from_interrupts += interrupt_job_count as usize;
    for id in (0..interrupt_job_count).chain(JOB_COUNT..next_id) {
        let outcome = OUTCOMES[id as usize].swap(0, Relaxed);
        assert!(outcome == DROPPED || outcome == DROPPED + RAN);
        counts.total += 1;
        counts.ran += usize::from(outcome & RAN);
    }
}

/// Returns whether the load was high enough to cause rejections and overlapping submissions.
fn is_load_sufficient(counts: &JobCounts) -> bool {
    let minimum = JOB_COUNT as usize;
    let nested_counts = &NESTED_COUNTS[..Alarm::COUNT.into()];
    counts.from_interrupts >= minimum
        && counts.ran > minimum / 10
        && counts.total - RESULT_COUNTS[0].load(Relaxed) as usize > minimum / 100
        && (nested_counts.iter()).all(|count| count.load(Relaxed) > JOB_COUNT / 100)
}

/// Floods the pool, and accounts for every job. `run_workers` lets the pool's workers run.
pub fn run_storm(name: &str, pool: Submitter, run_workers: fn()) {
    critical_section::with(|section| TARGET_POOL.borrow(section).set(Some(pool)));
    let mut counts = JobCounts::default();
    while !is_load_sufficient(&counts) {
        // Two cores run in the host's time, so the load of one round depends on the host.
        assert!(HAS_TWO_CORES || counts.total == 0, "the load is too low");
        run_round(pool, run_workers, &mut counts);
    }

    let (total_count, run_count) = (counts.total, counts.ran);
    let take = |count: &AtomicU32| count.swap(0, Relaxed) as usize;
    let [accepted, ran_on_caller, discarded, evicted, rejected] =
        RESULT_COUNTS.each_ref().map(take);
    let nested = NESTED_COUNTS.each_ref().map(take);
    let stats = pool.stats();
    defmt::println!(
        "{=str}: {} jobs, {} ran, {} dropped, {} rejected; {} overlapped main, {} the other timer",
        name,
        total_count,
        run_count,
        discarded + evicted,
        rejected,
        nested[0],
        nested[1]
    );
    assert_eq!(run_count + discarded + evicted + rejected, total_count);
    assert_eq!(
        (stats.completed, stats.ran_on_caller),
        (accepted, ran_on_caller)
    );
    assert_eq!(
        (stats.discarded, stats.evicted, stats.rejected),
        (discarded, evicted, rejected)
    );
}

/// Declares a pool for each policy, and runs the storm on each.
#[macro_export]
macro_rules! storm_each {
    ($backend:ty, $workers:literal, [$($policy:ident),*], |$pool:ident| $run_workers:expr) => {$({
        use staticpool::{Pool, policy::$policy};
        static $pool: Pool<$backend, $workers, 4, $policy, $crate::storm::Storm> = Pool::new();
        $pool.start().unwrap();
        $crate::storm::run_storm(stringify!($policy), $pool.submitter(), || $run_workers);
    })*};
}
