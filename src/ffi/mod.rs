//! The C API of `include/staticpool.h`, which is generated from this module. The items have their C
//! names. `docs/c.md` is the manual.
//!
//! Rust declares the pool, and [`export_pool!`](crate::export_pool) gives it a symbol. No function
//! unwinds: a panic that reaches one aborts the program.

#![allow(non_camel_case_types)]

mod item;
mod pool;
mod stats;
mod status;
mod work;

use core::{ffi::c_void, time::Duration};

pub use item::{STATICPOOL_WORK_SIZE_32, STATICPOOL_WORK_SIZE_64, staticpool_work_t};
pub use pool::*;
pub use stats::*;
pub use status::staticpool_status_t;
pub use work::*;

/// Exports a pool to C. `export_pool!(POOL as radio)` defines the symbol that C declares with
/// `STATICPOOL_DECLARE_POOL(radio);` and passes as `STATICPOOL_GET_POOL(radio)`.
///
/// ```
/// use staticpool::{backend::Polled, export_pool, pool};
///
/// pool!(static POOL: Polled { queue: 8 });
/// export_pool!(POOL as radio);
/// ```
///
/// The pool's `WORDS` must be 2 or more. For work items it needs [`Timers`](crate::layer::Timers).
#[macro_export]
macro_rules! export_pool {
    ($pool:path as $name:ident) => {
        const _: () = {
            // SAFETY: only this macro defines symbols with the prefix, and all have this type.
            #[unsafe(export_name = ::core::concat!("staticpool_pool_", ::core::stringify!($name)))]
            static STATICPOOL_EXPORT: $crate::ffi::staticpool_t =
                $crate::ffi::staticpool_t::new(&$pool);
        };
    };
}

/// A timeout, delay or period that never ends.
pub const STATICPOOL_FOREVER: u32 = 0xFFFF_FFFF;

/// A job, or the handler of a work item. It must return: it must not throw or call `longjmp`.
pub type staticpool_function_t = Option<unsafe extern "C" fn(argument: *mut c_void)>;

/// A C function with its argument.
struct Callback {
    function: unsafe extern "C" fn(*mut c_void),
    argument: *mut c_void,
}

// SAFETY: the caller of `new` guarantees that any context may make the call.
unsafe impl Send for Callback {}
// SAFETY: as for `Send`.
unsafe impl Sync for Callback {}

impl Callback {
    /// # Safety
    /// Any context that runs the pool's jobs must be allowed to call `function` with `argument`.
    unsafe fn new(
        function: staticpool_function_t,
        argument: *mut c_void,
    ) -> Result<Self, staticpool_status_t> {
        let function = function.ok_or(staticpool_status_t::STATICPOOL_NULL_POINTER)?;
        Ok(Self { function, argument })
    }

    #[inline(always)]
    fn call_function(&self) {
        // SAFETY: the caller of `new` guarantees it.
        unsafe { (self.function)(self.argument) }
    }
}

fn to_duration(milliseconds: u32) -> Duration {
    match milliseconds {
        STATICPOOL_FOREVER => Duration::MAX,
        _ => Duration::new(
            (milliseconds / 1000).into(),
            milliseconds % 1000 * 1_000_000,
        ),
    }
}
