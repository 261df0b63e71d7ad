// error: set `Chip::CLOCK`
use staticpool::{backend::*, *};

static POOL: Pool<Polled, 1, 1, 0, DefaultConfig, 3, NoForks, layer::Timers<1>> = Pool::new();

fn main() {}
