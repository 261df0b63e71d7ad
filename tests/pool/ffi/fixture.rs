//! A struct on the heap that owns a work item, as one in C does.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{ffi::c_void, mem, ptr};

pub use staticpool::Pool;
pub use staticpool::ffi::{staticpool_status_t::*, staticpool_work_state_t::*, *};
use staticpool::{DefaultConfig, backend::Stepped, layer::Timers, policy::ABORT};

use crate::support::{LayeredPool, leak_value};

// The tests share these types, since each further one takes a second to compile.
pub type PlainPool = Pool<Stepped, 1, 2, ABORT, DefaultConfig, 2>;
pub type TimedPool<B = Stepped> = LayeredPool<B, 1, 8, Timers<0>>;
pub type Status = staticpool_status_t;

/// Declares `POOL`, and `EXPORT` for it.
macro_rules! define_pool {
    ($pool:ty) => {
        static POOL: $pool = Pool::new();
        static EXPORT: staticpool_t = staticpool_t::new(&POOL);
    };
}
pub(crate) use define_pool;

/// A closure that C can call.
pub struct Handler {
    body: Box<dyn Fn() + Sync>,
    call_count: AtomicUsize,
}

impl Handler {
    pub const FUNCTION: staticpool_function_t = Some(Self::call_body);

    pub fn new(body: impl Fn() + Sync + 'static) -> &'static Self {
        let (body, call_count) = (Box::new(body), AtomicUsize::new(0));
        leak_value(Self { body, call_count })
    }

    pub fn get_argument(&'static self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// Returns the number of calls that have returned.
    pub fn count_calls(&self) -> usize {
        self.call_count.load(SeqCst)
    }

    pub fn execute_on(&'static self, pool: *const staticpool_t) -> Status {
        // SAFETY: the tests' pools are static, as the handler is.
        unsafe { staticpool_execute(pool, Self::FUNCTION, self.get_argument()) }
    }

    unsafe extern "C" fn call_body(argument: *mut c_void) {
        // SAFETY: the argument comes from `get_argument`.
        let handler = unsafe { &*argument.cast::<Self>() };
        (handler.body)();
        handler.call_count.fetch_add(1, SeqCst);
    }
}

/// A pointer to an item, which is null or valid unless a test has freed it.
#[derive(Clone, Copy)]
pub struct Item(pub *mut staticpool_work_t);

// SAFETY: any thread may call the API.
unsafe impl Send for Item {}
// SAFETY: as for `Send`.
unsafe impl Sync for Item {}

/// Defines a method that calls the function with the item and the method's arguments.
macro_rules! forward_calls {
    ($($method:ident($($argument:ident),*) = $function:ident;)*) => {$(
        pub fn $method(self, $($argument: u32),*) -> Status {
            // SAFETY: see `Item`.
            unsafe { $function(self.0, $($argument),*) }
        }
    )*};
}

impl Item {
    pub fn allocate_zeroed() -> Self {
        // SAFETY: any bytes are valid.
        Self(Box::into_raw(Box::new(unsafe { mem::zeroed() })))
    }

    /// Returns an initialized item, and its handler, which passes the item to `body`.
    pub fn new(
        pool: &'static staticpool_t,
        body: impl Fn(Self) + Sync + 'static,
    ) -> (Self, &'static Handler) {
        let item = Self::allocate_zeroed();
        let handler = Handler::new(move || body(item));
        assert_eq!(item.initialize(pool, handler), STATICPOOL_OK);
        (item, handler)
    }

    pub fn initialize(self, pool: *const staticpool_t, handler: &'static Handler) -> Status {
        // SAFETY: see `Item`. The pool and the handler are static.
        unsafe { staticpool_work_init(self.0, pool, Handler::FUNCTION, handler.get_argument()) }
    }

    forward_calls! {
        submit_now() = staticpool_work_submit;
        submit_after(delay_ms) = staticpool_work_submit_after;
        reschedule_after(delay_ms) = staticpool_work_reschedule;
        submit_at_fixed_rate(delay_ms, period_ms) = staticpool_work_submit_at_fixed_rate;
        submit_with_fixed_delay(delay_ms, gap_ms) = staticpool_work_submit_with_fixed_delay;
        cancel_and_wait(timeout_ms) = staticpool_work_cancel_and_wait;
        flush_runs(timeout_ms) = staticpool_work_flush;
    }

    pub fn cancel_runs(self) -> Result<staticpool_cancel_t, Status> {
        // SAFETY: see `Item`.
        read_output(|result| unsafe { staticpool_work_cancel(self.0, result) })
    }

    pub fn get_state(self) -> Result<staticpool_work_state_t, Status> {
        // SAFETY: see `Item`.
        read_output(|state| unsafe { staticpool_work_get_state(self.0, state) })
    }

    pub fn is_cancelled(self) -> Result<bool, Status> {
        // SAFETY: see `Item`.
        read_output(|is_cancelled| unsafe { staticpool_work_is_cancelled(self.0, is_cancelled) })
    }

    /// Miri reports any later access. Elsewhere the storage is filled with invalid pointers and leaked,
    /// so that an access faults.
    ///
    /// # Safety
    /// The pool must have released the item, and the test must not use it again.
    pub unsafe fn free_storage(self) {
        // SAFETY: it comes from a `Box`, and the caller guarantees that nothing else uses it.
        unsafe {
            self.0.write_bytes(0xA5, 1);
            if cfg!(miri) {
                drop(Box::from_raw(self.0));
            }
        }
    }
}

/// Returns the value that `call` stores if it succeeds.
pub fn read_output<T>(call: impl FnOnce(*mut T) -> Status) -> Result<T, Status> {
    let mut output = mem::MaybeUninit::uninit();
    match call(output.as_mut_ptr()) {
        // SAFETY: the function has stored it.
        STATICPOOL_OK => Ok(unsafe { output.assume_init() }),
        status => Err(status),
    }
}

/// Runs the calling test in a child process, and returns its exit status and standard error. Returns
/// `None` in the child.
#[cfg(not(miri))]
pub fn run_in_child_process() -> Option<(std::process::ExitStatus, String)> {
    use std::{env, process::Command, thread};

    const VARIABLE: &str = "STATICPOOL_TEST_CHILD";
    env::var_os(VARIABLE).is_none().then(|| {
        let output = Command::new(env::current_exe().unwrap())
            .args(["--nocapture", "--exact", thread::current().name().unwrap()])
            .env(VARIABLE, "1")
            .current_dir(env::temp_dir())
            .output()
            .unwrap();
        assert!(output.stdout.starts_with(b"\nrunning 1 test\n"));
        (output.status, String::from_utf8(output.stderr).unwrap())
    })
}
