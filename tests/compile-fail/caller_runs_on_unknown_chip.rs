// error: set `Chip::INTERRUPT`
use staticpool::{Pool, backend::Chip, backend::Polled, policy::CALLER_RUNS};

struct UnknownChip;
impl Chip for UnknownChip {
    const INTERRUPT: Option<fn() -> u16> = None;
}

static POOL: Pool<Polled<UnknownChip>, 1, 1, CALLER_RUNS> = Pool::new();

fn main() {
    POOL.stats();
}
