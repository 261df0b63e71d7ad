// error: add `AdjustableRateLimit`
use staticpool::{backend::*, *};

pool!(static POOL: Std { rate_limit: (1, 1) });

fn main() {
    let _ = POOL.set_rate_limit(1, core::time::Duration::MAX, 1);
}
