// error: has `Urgent` or `Timers` twice
use staticpool::{backend::*, *};

type Twice = (layer::Urgent<1>, layer::Urgent<2>);
static POOL: Pool<Std, 1, 1, 0, DefaultConfig, 3, NoForks, Twice> = Pool::new();

fn main() {}
