// error: define `Config::on_full`
use staticpool::{Pool, backend::Std, policy::CUSTOM};

static POOL: Pool<Std, 1, 1, CUSTOM> = Pool::new();

fn main() {
    let _ = POOL.execute(|| ());
}
