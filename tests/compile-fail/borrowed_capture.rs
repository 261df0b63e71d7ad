// error: E0373
use staticpool::{Pool, backend::Std};

static POOL: Pool<Std, 1, 1> = Pool::new();

fn main() {
    let local = 1;
    let _ = POOL.execute(|| println!("{local}"));
}
