// error: call its `_async` variant
use staticpool::backend::Std;
use staticpool::backlog::nor_flash::{ErrorType, NorFlashErrorKind};
use staticpool::backlog::{AsyncFlash, Backlog, Request, async_nor_flash};

#[derive(serde::Serialize, serde::Deserialize)]
struct TestRequest;
impl Request for TestRequest {
    type Error = ();
}

struct Driver;
impl ErrorType for Driver {
    type Error = NorFlashErrorKind;
}
impl async_nor_flash::ReadNorFlash for Driver {
    const READ_SIZE: usize = 1;
    async fn read(&mut self, _: u32, _: &mut [u8]) -> Result<(), Self::Error> {
        Ok(())
    }
    fn capacity(&self) -> usize {
        0
    }
}
impl async_nor_flash::NorFlash for Driver {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 4096;
    async fn erase(&mut self, _: u32, _: u32) -> Result<(), Self::Error> {
        Ok(())
    }
    async fn write(&mut self, _: u32, _: &[u8]) -> Result<(), Self::Error> {
        Ok(())
    }
}

static BACKLOG: Backlog<Std, TestRequest, AsyncFlash<Driver>, 2> = Backlog::new();

fn main() {
    _ = BACKLOG.submit(TestRequest);
}
