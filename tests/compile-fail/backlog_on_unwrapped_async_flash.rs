// error: is not flash that a backlog can use
use staticpool::backlog::{Backlog, Request, async_nor_flash::NorFlash};

fn declare<R: Request, F: NorFlash + Send + 'static>() {
    let _ = Backlog::<staticpool::backend::Std, R, F, 16>::new();
}

fn main() {}
