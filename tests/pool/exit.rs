//! What happens to accepted jobs when the process exits. Each case runs in a child process.

use std::process::{self, Command};
use std::{env, thread, time::Duration};

use staticpool::layer::Timers;
use staticpool::{Config, Event, Forks, Lane, NoForks, Pool, Work, backend::Std, policy::ABORT};

struct TimeoutConfig<const MILLIS: u64>;
impl<const MILLIS: u64> Config for TimeoutConfig<MILLIS> {
    const EXIT_TIMEOUT: Duration = Duration::from_millis(MILLIS);
}

type TimedPool<C> = Pool<Std, 1, 8, ABORT, C, 3, NoForks, Timers<2>>;

static PLAIN_POOL: Pool<Std, 1, 8> = Pool::new();
/// A case that waits for this timeout hangs.
static POOL: TimedPool<TimeoutConfig<3_600_000>> = Pool::new();
static SHORT_TIMEOUT_POOL: TimedPool<TimeoutConfig<300>> = Pool::new();

const DELAY: Duration = Duration::from_millis(50);

struct Case {
    name: &'static str,
    run_child: fn(),
    stdout: &'static str,
    stderr: &'static str,
    exit_code: i32,
}

const fn define_case(name: &'static str, stdout: &'static str, run_child: fn()) -> Case {
    Case {
        name,
        run_child,
        stdout,
        stderr: "",
        exit_code: 0,
    }
}

const CASES: &[Case] = &[
    define_case("queued_jobs_run", "01234567", || {
        PLAIN_POOL.execute(|| thread::sleep(DELAY)).unwrap();
        (0..8).for_each(|index| _ = PLAIN_POOL.execute(move || print!("{index}")).unwrap());
    }),
    define_case("paused_pool_without_threads_resumes", "ran", || {
        PLAIN_POOL.pause();
        PLAIN_POOL.execute(|| print!("ran")).unwrap();
    }),
    define_case("jobs_submit_across_pools", "ran", || {
        let forward_job = || {
            thread::sleep(DELAY);
            PLAIN_POOL.execute(|| print!("ran")).unwrap();
        };
        PLAIN_POOL
            .execute(move || {
                thread::sleep(DELAY);
                POOL.execute(forward_job).unwrap();
            })
            .unwrap();
    }),
    define_case("delayed_job_runs_and_periodic_schedule_ends", "ran", || {
        static PERIODIC: Work = Work::new(&POOL, |_| ());
        PERIODIC
            .submit_at_fixed_rate(Duration::ZERO, DELAY / 10)
            .unwrap();
        POOL.execute_after(DELAY, || print!("ran")).unwrap();
    }),
    define_case("job_that_polls_is_shut_down_ends", "ended", || {
        POOL.execute(|| {
            while !POOL.is_shut_down() {
                thread::yield_now();
            }
            print!("ended");
        })
        .unwrap();
    }),
    define_case("thread_local_destructors_run", "dropped", || {
        struct PrintOnDrop;
        impl Drop for PrintOnDrop {
            fn drop(&mut self) {
                thread::sleep(DELAY);
                print!("dropped");
            }
        }
        thread_local!(static VALUE: PrintOnDrop = const { PrintOnDrop });
        PLAIN_POOL.execute(|| VALUE.with(|_| ())).unwrap();
    }),
    define_case("forks_extend_timeout", "01234567", || {
        static FORKING_POOL: Pool<Std, 1, 1, ABORT, TimeoutConfig<1000>, 3, Forks<8>> = Pool::new();
        let run_fork = |index| {
            thread::sleep(3 * DELAY);
            print!("{index}");
        };
        FORKING_POOL
            .execute(move || {
                (0..8)
                    .rev()
                    .for_each(|index| _ = FORKING_POOL.fork(move || run_fork(index)).unwrap())
            })
            .unwrap();
        while FORKING_POOL.stats().forked < 8 {
            thread::yield_now();
        }
    }),
    define_case("last_event_calls_process_exit", "", || {
        struct ExitingConfig;
        impl Config for ExitingConfig {
            const EXIT_TIMEOUT: Duration = Duration::MAX;
            fn on_event(event: Event) {
                if event == Event::Terminated {
                    process::exit(0);
                }
            }
        }
        static EXITING_POOL: Pool<Std, 1, 1, ABORT, ExitingConfig> = Pool::new();
        EXITING_POOL.prestart();
        EXITING_POOL.shutdown();
        EXITING_POOL.await_termination(Duration::MAX);
    }),
    define_case("endless_chain_is_rejected", "rejected", || {
        fn resubmit_job() {
            if SHORT_TIMEOUT_POOL.execute(resubmit_job).is_err() {
                print!("rejected");
            }
        }
        resubmit_job();
    }),
    Case {
        stderr: "pool-caller: the process exits with 1 running and 2 waiting jobs\n",
        ..define_case("blocked_job_is_reported", "", || {
            SHORT_TIMEOUT_POOL
                .execute(|| {
                    loop {
                        thread::park()
                    }
                })
                .unwrap();
            (0..2).for_each(|_| _ = SHORT_TIMEOUT_POOL.execute(|| print!("ran")).unwrap());
        })
    },
    Case {
        stderr: "pool-caller: the process exits with 0 running and 1 waiting jobs\n",
        ..define_case("job_due_after_timeout_is_reported_at_once", "", || {
            static PERIODIC: Work = Work::new(&POOL, |_| ());
            PERIODIC
                .submit_at_fixed_rate(Duration::from_mins(50), DELAY)
                .unwrap();
            POOL.execute_after(Duration::from_hours(2), || print!("ran"))
                .unwrap();
        })
    },
    Case {
        stderr: "pool-caller: the process exits with 0 running and 3 waiting jobs\n",
        exit_code: 3,
        ..define_case("job_calls_process_exit", "", || {
            POOL.pause();
            static LANE: Lane<(), 4> = Lane::new(&POOL, ());
            LANE.execute(|()| process::exit(3)).unwrap();
            (0..2).for_each(|_| _ = LANE.execute(|()| print!("ran")).unwrap());
            POOL.execute(|| print!("ran")).unwrap();
            POOL.resume();
            loop {
                thread::park();
            }
        })
    },
    Case {
        exit_code: 3,
        ..define_case("drain_guard_preserves_exit_status_of_job", "", || {
            let _drain = POOL.drain_on_drop();
            POOL.execute_after(DELAY, || process::exit(3)).unwrap();
        })
    },
    #[cfg(unix)]
    define_case("forked_child_ignores_pools_of_parent", "ran", || {
        static BARRIER: std::sync::Barrier = std::sync::Barrier::new(2);
        POOL.execute(|| (0..2).for_each(|_| _ = BARRIER.wait()))
            .unwrap();
        POOL.execute(|| print!("ran")).unwrap();
        BARRIER.wait();
        run_in_forked_child(|| ());
        BARRIER.wait();
    }),
    #[cfg(unix)]
    define_case("forked_child_drains_its_own_pool", "ran", || {
        POOL.pause();
        run_in_forked_child(|| {
            PLAIN_POOL.pause();
            PLAIN_POOL.execute(|| print!("ran")).unwrap();
        });
    }),
];

/// Returns when the child has run `body` and has exited successfully.
#[cfg(unix)]
fn run_in_forked_child(body: fn()) {
    // SAFETY: no other thread holds a lock, so the child may call any function.
    let child_id = unsafe { libc::fork() };
    if child_id == 0 {
        body();
        process::exit(0);
    }
    let mut status = -1;
    // SAFETY: `status` is writable.
    let ended_id = unsafe { libc::waitpid(child_id, &mut status, 0) };
    assert_eq!((ended_id, status), (child_id, 0));
}

fn main() {
    const VARIABLE: &str = "STATICPOOL_EXIT_CASE";
    if let Ok(name) = env::var(VARIABLE) {
        return (CASES
            .iter()
            .find(|case| case.name == name)
            .unwrap()
            .run_child)();
    }
    for case in CASES {
        let output = Command::new(env::current_exe().unwrap())
            .env(VARIABLE, case.name)
            .output()
            .unwrap();
        let (stdout, stderr) = (
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr),
        );
        assert_eq!(
            (&*stdout, &*stderr, output.status.code()),
            (case.stdout, case.stderr, Some(case.exit_code)),
            "{}",
            case.name
        );
        println!("test {} ... ok", case.name);
    }
}
