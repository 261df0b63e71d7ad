// error: lower BYTES
use staticpool::backend::Std;
use staticpool::backlog::{Backlog, FileFlash, Id, Request};

#[derive(serde::Serialize, serde::Deserialize)]
struct Order;
impl Request for Order {
    type Error = ();
    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        Ok(())
    }
}

static ORDERS: Backlog<Std, Order, FileFlash, 99, 1, 2, 4096> = Backlog::new();

fn main() {}
