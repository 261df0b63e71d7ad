// error: call to unsafe function
use staticpool::backend::{ConstInit, Std, Threads};

fn main() {
    <Std>::unpark_worker(&ConstInit::INIT);
}
