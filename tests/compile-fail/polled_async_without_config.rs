// error: set `Config::ASYNC`
use staticpool::{Pool, backend::Polled};

static POOL: Pool<Polled, 1, 1> = Pool::new();

fn main() {
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    let _ = std::pin::pin!(POOL.execute_async(|| ())).poll(&mut context);
}
