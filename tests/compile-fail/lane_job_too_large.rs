// error: raise WORDS (the lane's for a job of a lane, and otherwise the pool's `words`) to 5
use staticpool::{backend::*, *};

static POOL: Pool<Std, 1, 1> = Pool::new();
static LANE: Lane<u8, 1> = Lane::new(&POOL, 0);

fn main() {
    let words = [0usize; 4];
    let _ = LANE.execute(move |_| _ = { words });
}
