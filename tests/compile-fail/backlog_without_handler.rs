// error: implement `Request::run`
use staticpool::backlog::{Backlog, FileFlash, Request};
use staticpool::{backend::Std, pool};

#[derive(serde::Serialize, serde::Deserialize)]
struct TestRequest;
impl Request for TestRequest {
    type Error = ();
}

pool!(static POOL: Std { timers: 0 });
static BACKLOG: Backlog<Std, TestRequest, FileFlash, 2> = Backlog::new();

fn main() {
    _ = BACKLOG.open(&POOL, FileFlash::open("unused", 2).unwrap(), 0);
}
