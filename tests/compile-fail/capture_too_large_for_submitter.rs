// error: raise WORDS (the lane's for a job of a lane, and otherwise the pool's `words`) to 4
use staticpool::{Pool, backend::Std};

static POOL: Pool<Std, 1, 1> = Pool::new();

fn main() {
    let words = [0usize; 4];
    let _ = POOL.submitter().execute(move || _ = { words });
}
