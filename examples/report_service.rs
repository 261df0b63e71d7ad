//! A burst of 200 report requests reaches a small pool in front of a rate-limited service. The
//! program exits midway, reopens its backlog, and completes all requests.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, error::Error, fs, path::Path, process, thread};

use serde::{Deserialize, Serialize};
use staticpool::backlog::{Backlog, FileFlash, Id, Request, Status};
use staticpool::{backend::Std, pool};

const REQUEST_COUNT: u64 = 200;
const CLIENT_COUNT: u64 = 10;
const PAGES: usize = 16;

// The service accepts 100 requests per second, in bursts of up to 5.
pool!(static POOL: Std { workers: 2, queue: 4, timers: 0, rate_limit: (100, 1000, 5) });
// Backend, request, flash, pages, runners, history.
static REPORTS: Backlog<Std, Report, FileFlash, PAGES, 2, 256> = Backlog::new();

#[derive(Serialize, Deserialize)]
struct Report {
    customer: u64,
}

#[derive(Debug)]
enum ServiceError {
    Busy,
    NoSuchCustomer,
}

impl Request for Report {
    const RETRY_DELAY: Duration = Duration::from_millis(20);
    type Error = ServiceError;

    // A real handler would pass the id to the service, so that it can detect a duplicate.
    fn run(&self, _: Option<Id>) -> Result<(), ServiceError> {
        static HAS_BEEN_BUSY: AtomicBool = AtomicBool::new(false);
        thread::sleep(Duration::from_millis(5));
        match self.customer {
            42 if !HAS_BEEN_BUSY.swap(true, Relaxed) => Err(ServiceError::Busy),
            170 => Err(ServiceError::NoSuchCustomer),
            _ => Ok(()),
        }
    }
}

fn wait_until_remaining(count: usize) -> Result<(), Box<dyn Error>> {
    while REPORTS
        .counts()
        .map(|counts| counts.waiting + counts.running)?
        > count
    {
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

/// Prints a letter for each request, and returns how many have succeeded and failed.
fn print_statuses(title: &str) -> Result<[usize; 2], Box<dyn Error>> {
    let mut letters = String::new();
    for id in 1..=REQUEST_COUNT {
        letters.push(match REPORTS.status(Id(id))? {
            Some(Status::Waiting) => '.',
            Some(Status::Running) => 'r',
            Some(Status::Succeeded) => 's',
            Some(Status::Failed) => 'F',
            Some(Status::Undecodable) | None => '?',
        });
    }
    let [waiting, succeeded, failed] = ['.', 's', 'F'].map(|kind| letters.matches(kind).count());
    println!("{title}: {waiting} waiting (.), {succeeded} succeeded (s), {failed} failed (F)");
    for row_start in (0..letters.len()).step_by(50) {
        println!(
            "{:>5} {}",
            row_start + 1,
            &letters[row_start..row_start + 50]
        );
    }
    Ok([succeeded, failed])
}

/// The first run, in a child process. It exits midway, and does not close the backlog.
fn run_child_process(path: &Path) -> Result<(), Box<dyn Error>> {
    REPORTS.open(&POOL, FileFlash::open(path, PAGES)?, 0)?;
    let start_time = Instant::now();
    thread::scope(|scope| {
        for client in 1..=CLIENT_COUNT {
            scope.spawn(move || {
                for customer in (client..=REQUEST_COUNT).step_by(CLIENT_COUNT as usize) {
                    REPORTS
                        .submit(Report { customer })
                        .expect("the backlog has capacity for all requests");
                }
            });
        }
    });
    println!(
        "stored {REQUEST_COUNT} requests in {:.2?}",
        start_time.elapsed()
    );
    wait_until_remaining(REQUEST_COUNT as usize / 2)?;
    println!("stopping with {:?}", REPORTS.counts()?);
    // Otherwise the exit would wait for the other requests.
    drop(POOL.shutdown_now());
    process::exit(0)
}

fn main() -> Result<(), Box<dyn Error>> {
    if let Some(path) = env::args_os().nth(1) {
        return run_child_process(path.as_ref());
    }
    let start_time = Instant::now();
    let path = env::temp_dir().join(format!("report_service-{}.flash", process::id()));
    let child_status = process::Command::new(env::current_exe()?)
        .arg(&path)
        .status()?;
    assert!(child_status.success());

    POOL.pause();
    REPORTS.open(&POOL, FileFlash::open(&path, PAGES)?, 0)?;
    let [succeeded, _] = print_statuses("reopened")?;
    assert!(
        (50..150).contains(&succeeded),
        "the first run must stop midway, but {succeeded} requests succeeded"
    );
    POOL.resume();
    wait_until_remaining(0)?;
    assert_eq!(print_statuses("finished")?, [199, 1]);
    println!("total time: {:.2?}", start_time.elapsed());
    drop(REPORTS.close()?);
    Ok(fs::remove_file(path)?)
}
