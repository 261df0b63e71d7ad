// error: E0310
use staticpool::{
    Admission, Config, Pool, Rejected, Task, backend::Std, policy::CUSTOM, policy::FullPool,
};

struct DowncastingPolicy;
impl Config for DowncastingPolicy {
    fn on_full<J: Task>(mut job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
        let _: &mut dyn std::any::Any = &mut job;
        pool.try_execute(job)
    }
}

static POOL: Pool<Std, 1, 1, CUSTOM, DowncastingPolicy> = Pool::new();

fn main() {
    POOL.stats();
}
