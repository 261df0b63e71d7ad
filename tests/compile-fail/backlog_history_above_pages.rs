// error: raise PAGES to 10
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

static BACKLOG: Backlog<Std, TestRequest, FileFlash, 9, 1, 1024> = Backlog::new();

fn main() {}
