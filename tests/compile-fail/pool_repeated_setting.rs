// error: duplicate definitions with name `timers`
use staticpool::{backend::*, *};

pool!(static POOL: Std { timers: 1, queue: 2, timers: 3 });

fn main() {}
