// error: lifetime may not live long enough
use staticpool::{DefaultConfig, Forks, Pool, backend::Std, handle::Slots, policy::ABORT};

static POOL: Pool<Std, 1, 1, ABORT, DefaultConfig, 3, Forks<2>> = Pool::new();

fn main() {
    let slots = Slots::<Std, u8, 1>::new();
    let _ = POOL.scope(|scope| POOL.submit_in(scope, &slots, |_| 1).unwrap());
}
