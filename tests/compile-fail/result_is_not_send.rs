// error: cannot be sent between threads
use staticpool::{Pool, backend::Std, handle::Slots};

static POOL: Pool<Std, 1, 1> = Pool::new();

fn main() {
    let slots = Box::leak(Box::new(Slots::<Std, std::rc::Rc<u8>, 1>::new()));
    let _ = POOL.submit(slots, |_| std::rc::Rc::new(1));
}
