//! staticpool and its desktop peers. `cargo xtask bench desktop` runs each implementation in its
//! own process, and collects samples from them round-robin.

mod backlog;
mod checksum;
mod layers;
mod peers;
mod row;
mod rows;
mod staticpool_impls;
mod workloads;

use std::{env, io};

/// A pool under test, in its typical configuration.
trait Implementation: Sync + 'static {
    fn submit(&'static self, job: impl FnOnce() + Send + 'static);

    /// Submits `count` jobs.
    #[inline]
    fn submit_many<J: FnOnce() + Send + 'static>(&'static self, count: u64, job: impl Fn() -> J) {
        (0..count).for_each(|_| self.submit(job()));
    }
}

fn leak_value<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// With no arguments, lists the rows as JSON. With a row's title and an implementation's name,
/// reads an iteration count from each line of input and prints one measurement for it.
pub fn serve_requests() {
    let rows = rows::create_all_rows();
    let [title, name] = &Vec::from_iter(env::args().skip(1))[..] else {
        return println!("{}", serde_json::to_string(&rows).unwrap());
    };
    let row = rows.into_iter().find(|row| row.title == *title);
    let mut entries = row.expect("no such row").entries.into_iter();
    let entry = entries.find(|entry| entry.name == name);
    let sample = (entry.expect("no such implementation").setup)();
    for count in io::stdin().lines() {
        println!("{}", sample(count.unwrap().parse().unwrap()));
    }
}
