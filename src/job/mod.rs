//! A task of any type, stored inline behind one function pointer.

mod context;
mod stash;
mod task;

use core::mem::{self, ManuallyDrop, MaybeUninit};
use core::ptr;

pub use context::{Outcome, RunContext};
pub use stash::{InPlaceJob, StashedJob};
pub use task::{Fallible, Ownership, RawTask, Task, Tracked};

use crate::error::{Rejected, Unrun};
use crate::util::assertion::assert_at_least;
use crate::util::storage::{Array, Capacity, ConstInit};

/// What to do with a stored task, other than run it.
#[derive(Clone, Copy)]
enum JobOperation {
    Drop(Unrun),
    /// Does not consume the task, and returns [`Outcome::Succeeded`] for a match.
    MatchId(usize),
    /// Does not consume the task.
    SetOwnership(Ownership),
    /// Does not consume the task, and returns [`Outcome::Succeeded`] if it is not evictable.
    MatchNonEvictable,
}

/// Pointer-typed, so that captured pointers keep their provenance.
type Word = MaybeUninit<*mut ()>;

/// Up to this many words of captures reach the thunk in registers. More are passed by pointer.
const REGISTER_WORDS: usize = 3;

/// A run needs only the context, which fits in Arm's last argument register.
type Thunk =
    unsafe fn(Word, Word, Word, Option<&RunContext>, MaybeUninit<&JobOperation>) -> Outcome;

/// A [`Task`] with its type erased, in `W::COUNT + 1` words.
#[repr(C)]
pub struct Job<W: Capacity> {
    captures: Array<W, Word>,
    thunk: Thunk,
}

// SAFETY: the captures are a `Task`, and every task is `Send`.
unsafe impl<W: Capacity> Send for Job<W> {}

impl<W: Capacity> Job<W> {
    /// Stores `task`. It is a compile error if that takes more than `W::COUNT` words.
    #[inline]
    pub(crate) fn new<J: Task>(task: J) -> Self {
        const {
            if !Self::is_erased::<J>() {
                assert_at_least(
                    W::COUNT,
                    size_of::<J>().div_ceil(size_of::<Word>()),
                    "this job's captures are too large: capture a reference to a static, or raise WORDS \
                     (the lane's for a job of a lane, and otherwise the pool's `words`) to ",
                );
            }
        }
        task.set_submitted(true);
        if const { Self::is_erased::<J>() } {
            // SAFETY: `J` is `Self` or a transparent wrapper of it, and is not used again.
            return unsafe { mem::transmute_copy(&ManuallyDrop::new(task)) };
        }
        let mut captures = Array::<W, Word>::INIT;
        // SAFETY: the task fits, as asserted above, and this write needs no alignment.
        unsafe { ptr::write_unaligned((&raw mut captures).cast(), task) };
        let thunk = call_task::<J, W>;
        Self { captures, thunk }
    }

    const fn is_erased<J: Task>() -> bool {
        matches!(J::ERASED_WORDS, Some(word_count) if word_count == W::COUNT)
    }

    /// Erases the type of `task` for `submit`, and restores it if the job is rejected.
    ///
    /// # Safety
    /// A job that `submit` rejects must be the one that it was given.
    #[inline]
    pub(crate) unsafe fn with_erased<J: Task, T>(
        task: J,
        submit: impl FnOnce(Self) -> Result<T, Rejected<Self>>,
    ) -> Result<T, Rejected<J>> {
        submit(Self::new(task)).map_err(|rejected| {
            rejected.map(|job| {
                let job = ManuallyDrop::new(job);
                // SAFETY: this job was made from a `J`, which either is the whole job or is stored
                // in the captures at its start. The job is not dropped.
                let task: J = unsafe { ptr::read_unaligned((&raw const job).cast()) };
                task.set_submitted(false);
                task
            })
        })
    }

    /// Returns whether `DISCARD_OLDEST` may drop the job, which is any but a backlog's request.
    #[inline]
    pub(crate) fn is_evictable(&self) -> bool {
        // SAFETY: this operation does not consume the task.
        cfg!(not(feature = "backlog"))
            || unsafe { self.apply_operation(JobOperation::MatchNonEvictable) }
                != Outcome::Succeeded
    }

    /// Runs the job in `context`, or drops it if there is none.
    ///
    /// # Safety
    /// The job must not be used or dropped afterwards.
    #[inline(always)]
    pub(crate) unsafe fn consume_in_place(&self, context: Option<&RunContext>) -> Outcome {
        // SAFETY: there is an operation in any case, and the caller guarantees the rest.
        unsafe {
            self.call_thunk(
                context,
                MaybeUninit::new(&JobOperation::Drop(Unrun::Abandoned)),
            )
        }
    }

    /// # Safety
    /// As for [`call_task`].
    #[inline(always)]
    unsafe fn call_thunk(
        &self,
        context: Option<&RunContext>,
        operation: MaybeUninit<&JobOperation>,
    ) -> Outcome {
        let get_word = |index| self.captures.get(index).copied().unwrap_or(Word::uninit());
        let first = if W::COUNT <= REGISTER_WORDS {
            get_word(0)
        } else {
            Word::new(self.captures.as_ptr().cast_mut().cast())
        };
        // SAFETY: the thunk was instantiated for these captures, and receives them as it expects.
        unsafe { (self.thunk)(first, get_word(1), get_word(2), context, operation) }
    }

    /// # Safety
    /// After [`JobOperation::Drop`], the job must not be used or dropped.
    #[inline]
    unsafe fn apply_operation(&self, operation: JobOperation) -> Outcome {
        // SAFETY: there is an operation, and the caller guarantees the rest.
        unsafe { self.call_thunk(None, MaybeUninit::new(&operation)) }
    }
}

/// # Safety
/// The words must hold a `J`, or the first must point to words that do if `W::COUNT` is above
/// [`REGISTER_WORDS`]. Without a `context` there must be an `operation`. A run and
/// [`JobOperation::Drop`] consume the task.
unsafe fn call_task<J: Task, W: Capacity>(
    first: Word,
    second: Word,
    third: Word,
    context: Option<&RunContext>,
    operation: MaybeUninit<&JobOperation>,
) -> Outcome {
    let words = [first, second, third];
    // SAFETY: the caller guarantees the task's location, which is aligned as a word is. Only the
    // operations that consume the task move it.
    unsafe {
        let source: *const MaybeUninit<J> = if W::COUNT <= REGISTER_WORDS {
            words.as_ptr().cast()
        } else {
            first.assume_init().cast()
        };
        // An unaligned read of several words is a call of `memcpy`.
        let task = if align_of::<J>() <= align_of::<Word>() {
            source.read()
        } else {
            source.read_unaligned()
        };
        if let Some(context) = context {
            return task.assume_init().run(context);
        }
        match *operation.assume_init() {
            JobOperation::Drop(reason) => task.assume_init().drop_with_reason(reason),
            JobOperation::MatchId(id) if task.assume_init_ref().matches_id(id) => {
                return Outcome::Succeeded;
            }
            JobOperation::MatchNonEvictable if !J::IS_EVICTABLE => return Outcome::Succeeded,
            JobOperation::MatchId(_) | JobOperation::MatchNonEvictable => {}
            JobOperation::SetOwnership(ownership) => {
                task.assume_init_ref().set_ownership(ownership)
            }
        }
    }
    Outcome::Failed
}

impl<W: Capacity> Drop for Job<W> {
    fn drop(&mut self) {
        // SAFETY: this is the job's last use.
        unsafe { self.apply_operation(JobOperation::Drop(Unrun::Abandoned)) };
    }
}

impl<W: Capacity> Task for Job<W> {}

// SAFETY: this is `Job<W>` itself, and every method forwards to the task that it stores.
unsafe impl<W: Capacity> RawTask for Job<W> {
    const ERASED_WORDS: Option<usize> = Some(W::COUNT);

    #[inline(always)]
    fn run(self, context: &RunContext) -> Outcome {
        // SAFETY: the job is not used again.
        unsafe { ManuallyDrop::new(self).call_thunk(Some(context), MaybeUninit::uninit()) }
    }

    fn drop_with_reason(self, reason: Unrun) {
        // SAFETY: the job is not used again.
        unsafe { ManuallyDrop::new(self).apply_operation(JobOperation::Drop(reason)) };
    }

    fn set_ownership(&self, ownership: Ownership) {
        // SAFETY: this operation does not consume the task.
        unsafe { self.apply_operation(JobOperation::SetOwnership(ownership)) };
    }

    fn matches_id(&self, id: usize) -> bool {
        // SAFETY: this operation does not consume the task.
        unsafe { self.apply_operation(JobOperation::MatchId(id)) == Outcome::Succeeded }
    }
}
