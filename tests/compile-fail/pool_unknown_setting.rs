// error: `pool!` has no setting `worker: 2`
use staticpool::{backend::*, *};

pool!(static POOL: Std { worker: 2 });

fn main() {}
