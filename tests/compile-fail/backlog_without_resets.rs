// error: set `Request::RESETS` to 1 or more
use staticpool::backend::Std;
use staticpool::backlog::{Backlog, FileFlash, Id, Request};

#[derive(serde::Serialize, serde::Deserialize)]
struct TestRequest;
impl Request for TestRequest {
    const RESETS: u8 = 0;
    type Error = ();
    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        Ok(())
    }
}

static BACKLOG: Backlog<Std, TestRequest, FileFlash, 16> = Backlog::new();

fn main() {}
