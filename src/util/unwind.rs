//! Catching panics, where the platform can.

use core::{any::Any, mem::DropGuard};

pub(crate) use platform::{Panic, catch, drop_panic_payload, resume};

#[cfg(feature = "std")]
mod platform {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    pub use std::panic::resume_unwind as resume;

    pub type Panic = std::boxed::Box<dyn core::any::Any + Send>;

    #[inline]
    pub fn catch<T>(body: impl FnOnce() -> T) -> Result<T, Panic> {
        catch_unwind(AssertUnwindSafe(body))
    }

    /// A payload's own destructor may panic, with a payload that would do so again.
    pub fn drop_panic_payload(panic: Panic) {
        let _ = catch(|| drop(panic)).map_err(core::mem::forget);
    }
}

#[cfg(not(feature = "std"))]
mod platform {
    use core::{any::Any, ops::Deref};

    /// No panic is ever caught.
    pub enum Panic {}

    impl Deref for Panic {
        type Target = dyn Any + Send;

        fn deref(&self) -> &Self::Target {
            match *self {}
        }
    }

    #[inline(always)]
    pub fn catch<T>(body: impl FnOnce() -> T) -> Result<T, Panic> {
        Ok(body())
    }

    pub fn drop_panic_payload(_: Panic) {}

    pub fn resume(panic: Panic) -> ! {
        match panic {}
    }
}

/// Runs `body`. If it panics, passes the payload to `on_panic` and returns `None`.
#[inline(always)]
pub(crate) fn catch_and_report<T>(
    body: impl FnOnce() -> T,
    on_panic: impl FnOnce(&(dyn Any + Send)),
) -> Option<T> {
    let caught = catch(body).inspect_err(|panic| on_panic(&**panic));
    caught.map_err(drop_panic_payload).ok()
}

/// Returns the message of a panic, if `payload` is a string.
pub(crate) fn get_panic_message(payload: &(dyn Any + Send)) -> Option<&str> {
    #[cfg(feature = "std")]
    if let Some(text) = payload.downcast_ref::<std::string::String>() {
        return Some(text);
    }
    payload.downcast_ref::<&str>().copied()
}

/// Returns a guard that calls `cleanup` when it is dropped, also during unwinding.
#[inline(always)]
pub(crate) fn defer(cleanup: impl FnOnce()) -> DropGuard<(), impl FnOnce(())> {
    DropGuard::new((), |()| cleanup())
}
