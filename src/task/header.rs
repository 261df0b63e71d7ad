//! The state of an async task, its waker, and its runs. None of it depends on the future's type.

use core::cell::Cell;
use core::task::{Context, RawWaker, RawWakerVTable, Waker};
use core::{mem::ManuallyDrop, ptr};

use portable_atomic::Ordering::{Acquire, Relaxed, Release};

use crate::error::Reason;
use crate::job::{Outcome, RunContext};
use crate::node::{Access, NodeKind, NodeRef, ShutdownHook, TimerQueue, flag};
use crate::util::sync::{AccessTracker, AtomicUsize};
use crate::util::unwind::{Panic, catch, defer, drop_panic_payload, resume};
use crate::work::Work;

/// The bits of a task's status, which is written only under the pool's lock.
pub mod status {
    /// The storage is in use. It belongs to the runs while `LIVE`, then to the handle if there is one,
    /// and otherwise to the context that has claimed it or ended the task.
    pub const CLAIMED: usize = 1 << 0;
    /// The storage holds the future.
    pub const LIVE: usize = 1 << 1;
    pub const HAS_HANDLE: usize = 1 << 2;
    pub const CANCEL_REQUESTED: usize = 1 << 3;
    /// Without this, a task that has ended with no output was cancelled.
    pub const PANICKED: usize = 1 << 4;
}
use status::*;

pub enum Operation<'a, 'b> {
    Poll(&'a mut Context<'b>),
    TakeOutput(*mut ()),
    /// Drops the future or the output.
    Clear,
}

type Thunk = unsafe fn(*mut (), Operation<'_, '_>) -> bool;

pub type RawAsyncTask = Work<TaskHeader>;

pub struct TaskHeader {
    pub status: AtomicUsize,
    /// The storage and the function for its type. It has the same owner as the storage.
    stage: Cell<(*mut (), Thunk)>,
    stage_access: AccessTracker,
    /// That of the task which awaits the handle. It is protected by the pool's lock.
    pub join_waker: Cell<Option<Waker>>,
    shutdown_hook: ShutdownHook,
}

// SAFETY: each cell has one owner at a time, as its documentation says.
unsafe impl Sync for TaskHeader {}

/// The data of a waker is its task, which is static, so a waker owns nothing.
static WAKER_VTABLE: RawWakerVTable = RawWakerVTable::new(
    |task| RawWaker::new(task, &WAKER_VTABLE),
    wake_task,
    wake_task,
    |_| (),
);

/// # Safety
/// `task` must be the data of a waker with [`WAKER_VTABLE`].
unsafe fn wake_task(task: *const ()) {
    // SAFETY: only `run_task` creates such a waker, from a `'static` reference.
    let task: &'static RawAsyncTask = unsafe { &*task.cast() };
    // After a shutdown the task has its last poll already. A failure to spawn must not lose the wake.
    if task
        .submit()
        .is_err_and(|rejected| rejected.reason == Reason::NoWorker)
    {
        force_run(task);
    }
}

#[cold]
#[inline(never)]
fn force_run(task: &'static RawAsyncTask) {
    task.update_node(|node| node.set_due());
}

impl TaskHeader {
    pub const fn create_task(pool: &'static dyn TimerQueue) -> RawAsyncTask {
        let header = Self {
            status: AtomicUsize::new(0),
            stage: Cell::new((ptr::null_mut(), |_, _| false)),
            stage_access: AccessTracker::new(),
            join_waker: Cell::new(None),
            shutdown_hook: ShutdownHook::new(),
        };
        // SAFETY: the function is for this type.
        unsafe { Work::with_run_function(pool, NodeKind::Work, header, Self::run_task) }
    }

    /// Returns the task that `waker` belongs to, if it is one of this crate's.
    pub fn find_task(waker: &Waker) -> Option<&'static RawAsyncTask> {
        // SAFETY: as in `wake_task`.
        ptr::eq(waker.vtable(), &WAKER_VTABLE).then(|| unsafe { &*waker.data().cast() })
    }

    pub fn claim_storage(task: &'static RawAsyncTask) -> Result<(), Reason> {
        let header = task.data();
        task.access_node(Access::Read, |listeners| {
            (header.status.load(Relaxed) == 0).ok_or(Reason::InUse)?;
            listeners
                .register_hook(&header.shutdown_hook, task.get_node())
                .ok_or(Reason::ShutDown)?;
            header.status.store(CLAIMED, Relaxed);
            Ok(())
        })
    }

    /// For the owner of the storage, once that is empty.
    pub fn release_storage(task: &'static RawAsyncTask) {
        task.read_node(|_| task.data().status.store(0, Relaxed));
    }

    /// # Safety
    /// The caller must have claimed the storage, and written a future to `stage`. `thunk` must be for
    /// its type.
    pub unsafe fn start_future(
        task: &'static RawAsyncTask,
        stage: *mut (),
        thunk: Thunk,
    ) -> Result<(), Reason> {
        let header = task.data();
        header.stage_access.record_access();
        header.stage.set((stage, thunk));
        let result = task.submit_with(|node| {
            header.shutdown_hook.needs_run.set(true);
            // Release: a run that a stale waker has started already may poll the future.
            header.status.store(CLAIMED | LIVE | HAS_HANDLE, Release);
            node.set_due();
        });
        result.map(drop)
    }

    /// # Safety
    /// The caller must own the storage, and `operation` must be for its type.
    #[inline(always)]
    pub unsafe fn apply_operation(&self, operation: Operation<'_, '_>) -> bool {
        self.stage_access.record_access();
        let (stage, thunk) = self.stage.get();
        // SAFETY: `start_future` has stored a matching pair, and the caller guarantees the rest.
        unsafe { thunk(stage, operation) }
    }

    /// Drops the output, if there is one, and releases the storage.
    ///
    /// # Safety
    /// The caller must own the storage.
    pub unsafe fn discard_output(task: &'static RawAsyncTask) {
        let _release = defer(|| Self::release_storage(task));
        // SAFETY: the caller owns the storage.
        unsafe { task.data().apply_operation(Operation::Clear) };
    }

    /// # Safety
    /// As for `RunFunction`.
    unsafe fn run_task(node: NodeRef, context: Option<&RunContext>) -> Outcome {
        // SAFETY: the caller guarantees the node's type.
        let task = unsafe { RawAsyncTask::from_node(node) };
        let header = task.data();
        let status = header.status.load(Acquire);
        if status & LIVE == 0 {
            return Outcome::Succeeded;
        }
        // Relaxed: each of these flags is followed by another run.
        let is_last = header.shutdown_hook.is_triggered.load(Relaxed);
        let mut has_output = Ok(false);
        if context.is_some() && status & CANCEL_REQUESTED == 0 {
            // SAFETY: the vtable's functions are for this data.
            let waker =
                ManuallyDrop::new(unsafe { Waker::new(ptr::from_ref(task).cast(), &WAKER_VTABLE) });
            let mut context = Context::from_waker(&waker);
            // SAFETY: the task is live, and this is its only run in progress.
            has_output = catch(|| unsafe { header.apply_operation(Operation::Poll(&mut context)) });
            if matches!(has_output, Ok(false)) && !is_last {
                return Outcome::Succeeded;
            }
        }
        let report_context = context.filter(|_| status & CANCEL_REQUESTED == 0);
        // SAFETY: as above.
        unsafe { Self::finish_last_run(task, has_output, report_context) }
    }

    /// Ends the task, whose last poll `has_output` or has panicked. If a shutdown has cancelled it and
    /// it has no handle, that is reported to `context`.
    ///
    /// # Safety
    /// The caller must be the run in progress of a live task.
    #[cold]
    #[inline(never)]
    unsafe fn finish_last_run(
        task: &'static RawAsyncTask,
        has_output: Result<bool, Panic>,
        context: Option<&RunContext>,
    ) -> Outcome {
        let keeps_output = matches!(has_output, Ok(true));
        let panic_bit = if has_output.is_err() { PANICKED } else { 0 };
        // SAFETY: the caller guarantees the same.
        let ended = catch(|| unsafe { Self::end_task(task, keeps_output, panic_bit) });
        match (has_output, ended, context) {
            (Err(panic), ended, _) => {
                _ = ended.map_err(drop_panic_payload);
                resume(panic)
            }
            (_, Err(panic), _) => resume(panic),
            (Ok(false), Ok(false), Some(context)) => context.report_error(Reason::ShutDown),
            _ => Outcome::Succeeded,
        }
    }

    /// Passes the outcome to the handle, and returns whether there is one.
    ///
    /// # Safety
    /// The caller must be the run in progress of a live task.
    unsafe fn end_task(task: &'static RawAsyncTask, has_output: bool, panic_bit: usize) -> bool {
        let header = task.data();
        let dropped = catch(|| {
            // SAFETY: the run owns the storage until `LIVE` is cleared.
            has_output || unsafe { header.apply_operation(Operation::Clear) }
        });
        let (has_handle, join_waker) = task.update_node(|node| {
            node.clear_schedule();
            node.set_flags(flag::WATCHED);
            header.shutdown_hook.needs_run.set(false);
            let handle_bit = header.status.load(Relaxed) & HAS_HANDLE;
            header
                .status
                .store(CLAIMED | handle_bit | panic_bit, Relaxed);
            (handle_bit != 0, header.join_waker.take())
        });
        if !has_handle {
            // SAFETY: with no handle, the context that has ended the task owns the storage.
            unsafe { Self::discard_output(task) };
        }
        join_waker.into_iter().for_each(Waker::wake);
        dropped.map_or_else(|panic| resume(panic), |_| has_handle)
    }
}
