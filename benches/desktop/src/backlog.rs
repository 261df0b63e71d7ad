//! The backlog, in a file that is synced at every write.

use std::fs::File;
use std::io::{Seek, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use staticpool::backlog::{Backlog, FileFlash, Id, Request};
use staticpool::{Pool, backend::Std, layer::Timers};

use crate::layers::Layered;

const PAGES: usize = 256;

static POOL: Layered<Timers<2>> = Pool::new();
static BACKLOG: Backlog<Std, Number, FileFlash, PAGES, 2> = Backlog::new();
static SUM: AtomicU64 = AtomicU64::new(0);

#[derive(Serialize, Deserialize)]
struct Number(u64);

impl Request for Number {
    type Error = ();

    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        SUM.fetch_add(self.0, Relaxed);
        Ok(())
    }
}

pub fn open_backlog() {
    let path = std::env::temp_dir().join(format!("bench-{}.flash", std::process::id()));
    let flash = FileFlash::open(&path, PAGES).unwrap();
    BACKLOG.open(&POOL, flash, 0).unwrap();
    // The open file descriptor outlives the path.
    std::fs::remove_file(path).unwrap();
}

pub fn measure_requests((): &(), count: u64) -> f64 {
    let start_time = Instant::now();
    (1..=count).for_each(|number| _ = BACKLOG.submit(Number(number)).unwrap());
    assert!(POOL.await_idle(Duration::from_secs(60)));
    assert_eq!(SUM.swap(0, Relaxed), count * (count + 1) / 2);
    start_time.elapsed().as_nanos() as f64 / count as f64
}

pub fn create_file() -> File {
    let path = std::env::temp_dir().join(format!("bench-{}.log", std::process::id()));
    let mut file = File::create_new(&path).unwrap();
    file.write_all(&[0xFF; 4096])
        .and_then(|()| file.sync_all())
        .unwrap();
    std::fs::remove_file(path).unwrap();
    file
}

/// Any store must sync a request, its start and its outcome.
pub fn measure_synced_writes(mut file: &File, count: u64) -> f64 {
    let start_time = Instant::now();
    for number in 0..3 * count {
        file.rewind()
            .and_then(|()| file.write_all(&number.to_le_bytes()))
            .and_then(|()| file.sync_data())
            .unwrap();
    }
    start_time.elapsed().as_nanos() as f64 / count as f64
}
