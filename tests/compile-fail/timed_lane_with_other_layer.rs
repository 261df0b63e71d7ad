// error: takes no layer but `RateLimit`
use staticpool::{backend::*, *};

pool!(static POOL: Std { timers: 0 });
static LANE: TimedLane<(), 1, layer::Monitor> = TimedLane::new(&POOL, ());

fn main() {
    let _ = LANE.execute(|()| ());
}
