//! Replays traces of OpenJDK's `ThreadPoolExecutor`. `jdk-traces/README.md` describes the files.

use core::{fmt::Write, time::Duration};

use heapless::{String, Vec, format};
use staticpool::policy::{ABORT, CALLER_RUNS, DISCARD, DISCARD_OLDEST};
use staticpool::{Admission, Config, Event, Failure, NoForks, Reason, Stats, WorkerId};

use crate::fixture::{
    DropRecorder, Shared, ThreadDriver, TraceEntry, record_entry, take_trace, wait_until, with_pool,
};
use crate::{Harness, run_tests};

type Text = String<64>;

pub fn run_suite<H: Harness>() {
    run_tests!(H, admission_matches_jdk::<H>, resizing_matches_jdk::<H>);
}

fn admission_matches_jdk<H: Harness>() {
    replay_trace::<H>(include_str!("../jdk-traces/admission.txt"));
}

fn resizing_matches_jdk<H: Harness>() {
    replay_trace::<H>(include_str!("../jdk-traces/resize.txt"));
}

struct JobStates {
    /// The running jobs, as one bit per job id.
    running: u64,
    /// The id of the job that must end, and whether it must fail.
    ending: Option<(u8, bool)>,
    /// Whether the next job to start runs on the caller. The pool is quiescent, so no worker starts
    /// a job concurrently.
    is_on_caller: bool,
}

static JOB_STATES: Shared<JobStates> = Shared::new(JobStates {
    running: 0,
    ending: None,
    is_on_caller: false,
});

struct JdkConfig;

impl Config for JdkConfig {
    const NAME: &'static str = "jdk";
    const KEEP_ALIVE: Duration = Duration::from_secs(3600);

    fn on_event(event: Event) {
        if let Event::JobStarting(WorkerId { slot: None, .. }) = event {
            JOB_STATES.with(|jobs| jobs.is_on_caller = true);
        }
    }

    fn on_failure(_: &Failure<'_>) {}
}

fn run_job<H: Harness>(recorder: DropRecorder) -> Result<(), &'static str> {
    let id = recorder.consume();
    if JOB_STATES.with(|jobs| core::mem::take(&mut jobs.is_on_caller)) {
        record_entry(TraceEntry::Ran(id));
        return Ok(());
    }
    JOB_STATES.with(|jobs| jobs.running |= 1 << id);
    wait_until::<H>(|| JOB_STATES.with(|jobs| jobs.ending.is_some_and(|(ending, _)| ending == id)));
    let ending = JOB_STATES.with(|jobs| {
        jobs.running &= !(1 << id);
        jobs.ending.take()
    });
    if ending == Some((id, true)) {
        H::fail_job()
    } else {
        Ok(())
    }
}

fn create_job<H: Harness>(id: u8) -> impl FnOnce() -> Result<(), &'static str> + Send {
    let recorder = DropRecorder(id);
    move || run_job::<H>(recorder)
}

fn iter_running_ids() -> impl Iterator<Item = u8> + Clone {
    let running = JOB_STATES.with(|jobs| jobs.running);
    (0..64).filter(move |id| running & 1 << id != 0)
}

fn format_ids(ids: impl Iterator<Item = u8>) -> Text {
    let mut text = Text::new();
    ids.for_each(|id| write!(text, "{id},").unwrap());
    match text.pop() {
        Some(_comma) => text,
        None => "-".try_into().unwrap(),
    }
}

/// The calls that a trace makes. Their erased types let all pools share one copy of the interpreter.
struct PoolCalls<'a> {
    /// Returns the result, and the event trace from before a rejected job is dropped.
    execute: &'a dyn Fn(u8) -> (Result<Admission, Reason>, Vec<TraceEntry, 24>),
    get_stats: &'a dyn Fn() -> Stats,
    resize: &'a dyn Fn(usize, usize),
    shutdown: &'a dyn Fn(),
    /// Runs the returned jobs if its argument is true, and otherwise drops them.
    shutdown_now: &'a dyn Fn(bool),
}

fn submit_job(pool: &PoolCalls, id: u8) -> Text {
    let (result, submit_trace) = (pool.execute)(id);
    let outcome = match (result, &*submit_trace) {
        (Ok(Admission::Accepted), []) => "accepted",
        (Ok(Admission::RanOnCaller), &[TraceEntry::Ran(ran)]) if ran == id => "caller-ran",
        (Ok(Admission::Discarded), &[TraceEntry::Dropped(dropped)]) if dropped == id => "discarded",
        (Ok(Admission::EvictedOldest), [TraceEntry::Dropped(evicted_id)]) => {
            return format!("evicted:{evicted_id}").unwrap();
        }
        (Err(Reason::Full), []) if take_trace() == [TraceEntry::Dropped(id)] => "full",
        (Err(Reason::ShutDown), []) if take_trace() == [TraceEntry::Dropped(id)] => "shut-down",
        other => panic!("job {id}: {other:?}"),
    };
    outcome.try_into().unwrap()
}

fn replay_case<H: Harness, const WORKERS: usize, const QUEUE: usize, const POLICY: u8>(
    core: usize,
    max: usize,
    case: &str,
) {
    with_pool::<H, ThreadDriver, WORKERS, QUEUE, POLICY, JdkConfig, NoForks>(|pool| {
        let calls = PoolCalls {
            execute: &|id| {
                let result = pool.execute_fallible(create_job::<H>(id));
                let submit_trace = take_trace();
                (result.map_err(|rejected| rejected.reason), submit_trace)
            },
            get_stats: &|| pool.stats(),
            resize: &|core, max| pool.resize(core, max).unwrap(),
            shutdown: &|| pool.shutdown(),
            shutdown_now: &|should_run| {
                let jobs = pool.shutdown_now();
                if should_run {
                    jobs.for_each(|job| job.run());
                }
            },
        };
        replay_steps::<H>(&calls, core, max, case);
    });
}

#[inline(never)]
fn replay_steps<H: Harness>(pool: &PoolCalls, core: usize, max: usize, case: &str) {
    (pool.resize)(core, max);
    let end_job = |id, should_fail| {
        let before = (pool.get_stats)();
        JOB_STATES.with(|jobs| jobs.ending = Some((id, should_fail)));
        wait_until::<H>(|| (pool.get_stats)().completed > before.completed);
        assert_eq!(
            (pool.get_stats)().failed,
            before.failed + usize::from(should_fail)
        );
    };
    let (settings, steps) = case.split_once('\n').unwrap();
    for line in steps.lines() {
        let (step, rest) = line.split_once(" -> ").unwrap();
        let (expected_outcome, expected_state) = rest.split_once(" | ").unwrap();
        let words: Vec<&str, 3> = step.split(' ').collect();
        let parse_argument = |index: usize| words[index].parse::<u8>().unwrap();
        let mut outcome = Text::try_from("ok").unwrap();
        match words[0] {
            "execute" => outcome = submit_job(pool, parse_argument(1)),
            "finish" | "panic" => end_job(parse_argument(1), words[0] == "panic"),
            "shutdown" => (pool.shutdown)(),
            "shutdown-now" => {
                (pool.shutdown_now)(true);
                let ids = take_trace().into_iter().map(|entry| match entry {
                    TraceEntry::Ran(id) => id,
                    other => panic!("{other:?}"),
                });
                outcome = format!("returned:{}", format_ids(ids)).unwrap();
            }
            "resize" => (pool.resize)(parse_argument(1).into(), parse_argument(2).into()),
            other => panic!("unknown step {other}"),
        }
        assert_eq!(outcome, expected_outcome, "at `{line}` with {settings}");

        let mut poll_count = 0;
        wait_until::<H>(|| {
            let (running, stats) = (iter_running_ids(), (pool.get_stats)());
            let (ids, queued, workers) = (format_ids(running.clone()), stats.queued, stats.workers);
            let state: Text = format!("running={ids} queued={queued} workers={workers}").unwrap();
            poll_count += 1;
            assert!(poll_count < 200_000, "{state} at `{line}` with {settings}");
            state == expected_state && stats.active == running.count()
        });
    }
    (pool.shutdown_now)(false);
    iter_running_ids().for_each(|id| end_job(id, false));
}

fn replay_trace<H: Harness>(trace: &str) {
    assert_eq!(trace.matches("case ").count(), 75);
    for case in trace.split("case ").skip(1) {
        let settings = case.lines().next().unwrap().split(' ');
        let values: Vec<&str, 4> = settings
            .map(|pair| pair.split_once('=').unwrap().1)
            .collect();
        let [core, max, queue] = [0, 1, 2].map(|index| values[index].parse().unwrap());
        macro_rules! select_replay {
            ($($name:literal => $policy:ident, $($queue:literal)*;)*) => {
                match (values[3], queue, max) {
                    // A pool with one worker slot has its own code path.
                    $($(($name, $queue, 1) => replay_case::<H, 1, $queue, $policy>,
                        ($name, $queue, _) => replay_case::<H, 4, $queue, $policy>,)*)*
                    _ => panic!("no pool for {values:?}"),
                }
            };
        }
        let replay_case = select_replay! {
            "abort" => ABORT, 0 1 2 5;
            "caller-runs" => CALLER_RUNS, 0 1 2 5;
            "discard" => DISCARD, 0 1 2 5;
            "discard-oldest" => DISCARD_OLDEST, 1 2 5;
        };
        replay_case(core, max, case);
    }
}
