// error: set STARTS, MILLIS and BURST
use staticpool::{backend::*, *};

static POOL: Pool<Std, 1, 1, 0, DefaultConfig, 3, NoForks, layer::RateLimit<0, 1>> = Pool::new();

fn main() {}
