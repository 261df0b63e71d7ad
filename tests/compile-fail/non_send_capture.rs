// error: cannot be sent between threads
use staticpool::{Pool, backend::Std};

static POOL: Pool<Std, 1, 1> = Pool::new();

fn main() {
    let shared = std::rc::Rc::new(1);
    let _ = POOL.execute(move || drop(shared));
}
