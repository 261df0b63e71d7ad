// error: borrowed data escapes
use staticpool::{backend::*, *};

static POOL: Pool<Std, 1, 1> = Pool::new();
static LANE: Lane<u8, 1> = Lane::new(&POOL, 0);

fn main() {
    let _ = LANE.execute(|value| _ = POOL.execute(move || *value = 1));
}
