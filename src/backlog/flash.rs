//! One interface over blocking and async NOR flash drivers.

use embedded_storage::nor_flash::{ErrorType, NorFlash};
use embedded_storage_async::nor_flash::NorFlash as AsyncNorFlash;

/// Flash that a backlog can use: a blocking [`NorFlash`] that is `Send`, or an [`AsyncFlash`].
///
/// Its words may have up to 32 bytes. A backlog writes each word once between erases.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not flash that a backlog can use",
    note = "it must be a blocking `NorFlash` that is `Send`; wrap an async driver in `AsyncFlash`"
)]
pub trait Flash: RawFlash + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<F: NorFlash + Send + 'static> Flash for F {}

impl<F: AsyncNorFlash + Send + 'static> Flash for AsyncFlash<F> {}

/// A driver of `embedded-storage-async`. A backlog on it has only its `_async` methods, and its
/// requests are run by [`run_requests`](super::Backlog::run_requests).
#[derive(Clone, Debug)]
pub struct AsyncFlash<F>(pub F);

impl<F: ErrorType> ErrorType for AsyncFlash<F> {
    type Error = F::Error;
}

/// The methods of [`Flash`]. Users cannot name this trait, which seals `Flash`.
pub trait RawFlash: ErrorType {
    /// If false, every future is ready at its first poll.
    const IS_ASYNC: bool;
    const READ_BYTES: usize;
    const WRITE_BYTES: usize;
    const PAGE_BYTES: usize;

    fn get_capacity(&self) -> usize;

    fn read_bytes(
        &mut self,
        address: u32,
        bytes: &mut [u8],
    ) -> impl Future<Output = Result<(), Self::Error>>;

    fn write_bytes(
        &mut self,
        address: u32,
        bytes: &[u8],
    ) -> impl Future<Output = Result<(), Self::Error>>;

    fn erase_range(&mut self, from: u32, to: u32) -> impl Future<Output = Result<(), Self::Error>>;
}

/// The result of a blocking call. Unlike `core::future::Ready`, it links no panic.
struct Completed<E>(Option<E>);

impl<E> Unpin for Completed<E> {}

impl<E> Future for Completed<E> {
    type Output = Result<(), E>;

    #[inline]
    fn poll(
        mut self: core::pin::Pin<&mut Self>,
        _: &mut core::task::Context<'_>,
    ) -> core::task::Poll<Self::Output> {
        self.0.take().map_or(Ok(()), Err).into()
    }
}

impl<F: NorFlash> RawFlash for F {
    const IS_ASYNC: bool = false;
    const READ_BYTES: usize = F::READ_SIZE;
    const WRITE_BYTES: usize = F::WRITE_SIZE;
    const PAGE_BYTES: usize = F::ERASE_SIZE;

    fn get_capacity(&self) -> usize {
        self.capacity()
    }

    fn read_bytes(
        &mut self,
        address: u32,
        bytes: &mut [u8],
    ) -> impl Future<Output = Result<(), F::Error>> {
        Completed(self.read(address, bytes).err())
    }

    fn write_bytes(
        &mut self,
        address: u32,
        bytes: &[u8],
    ) -> impl Future<Output = Result<(), F::Error>> {
        Completed(self.write(address, bytes).err())
    }

    fn erase_range(&mut self, from: u32, to: u32) -> impl Future<Output = Result<(), F::Error>> {
        Completed(self.erase(from, to).err())
    }
}

impl<F: AsyncNorFlash> RawFlash for AsyncFlash<F> {
    const IS_ASYNC: bool = true;
    const READ_BYTES: usize = F::READ_SIZE;
    const WRITE_BYTES: usize = F::WRITE_SIZE;
    const PAGE_BYTES: usize = F::ERASE_SIZE;

    fn get_capacity(&self) -> usize {
        self.0.capacity()
    }

    fn read_bytes(
        &mut self,
        address: u32,
        bytes: &mut [u8],
    ) -> impl Future<Output = Result<(), F::Error>> {
        self.0.read(address, bytes)
    }

    fn write_bytes(
        &mut self,
        address: u32,
        bytes: &[u8],
    ) -> impl Future<Output = Result<(), F::Error>> {
        self.0.write(address, bytes)
    }

    fn erase_range(&mut self, from: u32, to: u32) -> impl Future<Output = Result<(), F::Error>> {
        self.0.erase(from, to)
    }
}
