// error: raise the pool's WORDS
use staticpool::{Pool, backend::Std};

static POOL: Pool<Std, 1, 1> = Pool::new();

fn main() {
    let words = [0usize; 4];
    let _ = POOL.execute(move || _ = { words });
}
