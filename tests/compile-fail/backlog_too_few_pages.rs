// error: raise PAGES to 2
use staticpool::backend::Std;
use staticpool::backlog::{Backlog, FileFlash, Id, Request};

#[derive(serde::Serialize, serde::Deserialize)]
struct TestRequest;
impl Request for TestRequest {
    type Error = ();
    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        Ok(())
    }
}

static BACKLOG: Backlog<Std, TestRequest, FileFlash, 1> = Backlog::new();

fn main() {}
