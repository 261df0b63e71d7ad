//! `FileFlash`, tested with real processes.

use std::io::{BufRead, BufReader, ErrorKind};
use std::process::{Command, Stdio};
use std::{collections::HashSet, env, fs, path::PathBuf, thread, time::Duration};

use serde::{Deserialize, Serialize};
use staticpool::backlog::{Backlog, FileFlash, Id, Request, Status};
use staticpool::{Pool, backend::Std};

use crate::support::{TEST_TIMEOUT, TestPool, wait_until};

const PAGES: usize = 32;

/// Reports each of its runs to the parent process.
#[derive(Serialize, Deserialize)]
struct ReportingRequest;

impl Request for ReportingRequest {
    // The request must run regardless of how often the process is killed.
    const RESETS: u8 = u8::MAX;
    type Error = ();

    fn run(&self, id: Option<Id>) -> Result<(), ()> {
        thread::sleep(Duration::from_millis(3));
        eprintln!("ran {}", id.unwrap());
        Ok(())
    }
}

static POOL: TestPool<Std> = Pool::new();
static BACKLOG: Backlog<Std, ReportingRequest, FileFlash, PAGES, 3, 512, 4> = Backlog::new();

fn create_temp_path(name: &str) -> PathBuf {
    let name = format!("{name}-{}.flash", std::process::id());
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_file(&path);
    path
}

/// The body of the child process, which is this test executable run again.
fn run_child_process(path: &str) -> ! {
    BACKLOG
        .open(&POOL, FileFlash::open(path, PAGES).unwrap(), 0)
        .unwrap();
    for _ in 0..40 {
        eprintln!("stored {}", BACKLOG.submit(ReportingRequest).unwrap());
    }
    thread::sleep(TEST_TIMEOUT);
    panic!("the parent did not kill this process within {TEST_TIMEOUT:?}");
}

#[test]
fn backlog_loses_no_request_when_process_is_killed() {
    if let Ok(path) = env::var("BACKLOG_CHILD_PATH") {
        run_child_process(&path);
    }
    let path = create_temp_path("killed");
    let (mut stored, mut executed) = (HashSet::new(), HashSet::new());
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..10 {
        let mut child = Command::new(env::current_exe().unwrap())
            .args([
                "backlog_loses_no_request_when_process_is_killed",
                "--nocapture",
            ])
            .env("BACKLOG_CHILD_PATH", &path)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let kill_threshold = stored.len() + random.usize(5..30);
        let mut is_killed = false;
        let mut output = BufReader::new(child.stderr.take().unwrap());
        let mut line = String::new();
        // The kill can truncate the last line.
        while output.read_line(&mut line).unwrap() > 0 && line.ends_with('\n') {
            match std::mem::take(&mut line).trim().split_once(' ') {
                Some(("stored", id)) => assert!(stored.insert(Id(id.parse().unwrap()))),
                Some(("ran", id)) => _ = executed.insert(Id(id.parse().unwrap())),
                other => panic!("unexpected output from the child process: {other:?}"),
            }
            if stored.len() == kill_threshold && !std::mem::replace(&mut is_killed, true) {
                let second_open_error = FileFlash::open(&path, PAGES).unwrap_err();
                child.kill().unwrap();
                assert_eq!(second_open_error.kind(), ErrorKind::WouldBlock);
            }
        }
        assert!(!child.wait().unwrap().success() && is_killed);
    }

    POOL.pause();
    BACKLOG
        .open(&POOL, FileFlash::open(&path, PAGES).unwrap(), 0)
        .unwrap();
    let get_status = |id| BACKLOG.status(id).unwrap().unwrap();
    let unexecuted = Vec::from_iter(stored.difference(&executed));
    assert!(!unexecuted.is_empty() && !executed.is_empty());
    assert!(
        unexecuted
            .iter()
            .all(|&&id| get_status(id) == Status::Waiting)
    );
    POOL.resume();
    wait_until(|| BACKLOG.counts().unwrap().is_idle());
    assert!(stored.iter().all(|&id| get_status(id) == Status::Succeeded));
    fs::remove_file(path).unwrap();
}

#[test]
fn short_file_is_extended_only_when_erased() {
    let path = create_temp_path("short");
    fs::write(&path, "unrelated data").unwrap();
    let error = FileFlash::open(&path, 2).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidData);
    assert_eq!(fs::read(&path).unwrap(), b"unrelated data");
    fs::remove_file(path).unwrap();

    let path = create_temp_path("unfinished");
    fs::write(&path, [0xFF; 100]).unwrap();
    FileFlash::open(&path, 2).unwrap();
    assert_eq!(fs::read(&path).unwrap(), [0xFF; 8192]);
    fs::remove_file(path).unwrap();
}
