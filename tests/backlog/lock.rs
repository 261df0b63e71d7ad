//! Callers that wait for the flash.

use std::{sync::Barrier, thread, time::Duration};

use serde::{Deserialize, Serialize};
use staticpool::backend::Std;
use staticpool::backlog::{Error, Id, Request};

use crate::support::*;

#[derive(Debug, Serialize, Deserialize)]
struct ShortTimeoutRequest;

impl Request for ShortTimeoutRequest {
    const LOCK_TIMEOUT: Duration = Duration::from_millis(1);
    type Error = ();

    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        Ok(())
    }
}

#[test]
fn caller_times_out_while_holder_makes_no_progress() {
    let (
        Device {
            backlog,
            pool,
            flash,
        },
        barrier,
    ) = (
        Device::<Std, ShortTimeoutRequest>::new(),
        leak_value(Barrier::new(2)),
    );
    pool.pause();
    flash.lock_state().before_write = Some(Box::new(|| (0..2).for_each(|_| _ = barrier.wait())));
    let holder = thread::spawn(|| backlog.submit(ShortTimeoutRequest).unwrap());
    barrier.wait();
    assert_eq!(
        backlog.submit(ShortTimeoutRequest).unwrap_err().reason,
        Error::TimedOut
    );
    barrier.wait();
    assert_eq!(holder.join().unwrap(), Id(1));
    assert_eq!(backlog.submit(ShortTimeoutRequest).unwrap(), Id(2));
    pool.shutdown_now().for_each(drop);
}
