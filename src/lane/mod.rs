//! Lanes: serial queues of jobs that share one value.
//!
//! A lane is one node with a pending run for each of its jobs. After each job the node goes to the
//! back of the ready list.

mod timed;

use core::cell::{Cell, UnsafeCell};
use core::mem::{ManuallyDrop, MaybeUninit, offset_of};
use core::{fmt, ptr};

pub use timed::TimedLane;

use crate::error::{Admission, Rejected};
use crate::failure::JobError;
use crate::job::{Fallible, Job, Outcome, RunContext, Task};
use crate::node::{Node, NodeKind, NodeRef, RawLaneQueue, WorkQueue, flag};
use crate::util::{list::Ref, storage::Count};

/// Owns a value, such as a driver, and lends it to its jobs one at a time and in order. It works on
/// any pool. No lock is held while a job runs, and no worker waits for the lane.
///
/// `N` jobs can wait in it, up to 32,767 on a 32-bit target. Each may capture `WORDS - 1` words,
/// whatever the pool's own limit. No method blocks, and interrupts may call them all.
///
/// ```
/// use staticpool::{Lane, Pool, backend::Polled};
///
/// struct Card {
///     blocks: u32,
/// }
///
/// static POOL: Pool<Polled, 1, 4> = Pool::new();
/// static CARD: Lane<Card, 8> = Lane::new(&POOL, Card { blocks: 0 });
///
/// CARD.execute(|card| card.blocks += 1).unwrap();
/// CARD.execute(|card| assert_eq!(card.blocks, 1)).unwrap();
/// assert_eq!(CARD.queued(), 2);
/// assert_eq!((POOL.poll(), POOL.stats().failed), (2, 0));
/// ```
#[repr(C)] // A pointer to it is also a pointer to its node.
pub struct Lane<T, const N: usize, const WORDS: usize = 4> {
    node: Node,
    queue: &'static dyn RawLaneQueue,
    /// Belongs to the pool's lock.
    write_index: Cell<usize>,
    /// Belongs to the context that runs the node, as `value` does.
    read_index: Cell<usize>,
    jobs: [JobSlot<WORDS>; N],
    /// The ring has one slot more than the node can have pending runs, so a run that has begun can
    /// use its job in place, without the lock.
    last_job: JobSlot<WORDS>,
    value: UnsafeCell<T>,
}

type JobSlot<const WORDS: usize> = UnsafeCell<MaybeUninit<Job<Count<WORDS>>>>;

// SAFETY: each cell has one owner at a time, and the value only moves between threads.
unsafe impl<T: Send, const N: usize, const WORDS: usize> Sync for Lane<T, N, WORDS> {}

impl<T: Send + 'static, const N: usize, const WORDS: usize> Lane<T, N, WORDS> {
    /// Creates an empty lane on `pool`.
    pub const fn new(pool: &'static dyn WorkQueue, value: T) -> Self {
        const {
            assert!(N > 0, "a `Lane` must hold a job: set its N to 1 or more");
            assert!(
                N <= usize::MAX / flag::PENDING_RUN,
                "a `Lane` holds at most 32,767 jobs on this target: lower its N"
            );
        }
        Self {
            node: Node::new(NodeKind::Untimed, Some(Self::run_next_job)),
            queue: pool,
            write_index: Cell::new(0),
            read_index: Cell::new(0),
            jobs: [const { UnsafeCell::new(MaybeUninit::uninit()) }; N],
            last_job: UnsafeCell::new(MaybeUninit::uninit()),
            value: UnsafeCell::new(value),
        }
    }

    /// Adds a job to the lane. It never waits, needs no slot in the pool's queue, and no policy
    /// evicts the job.
    ///
    /// # Errors
    /// The job itself, whatever the pool's policy. [`Reason::Full`](crate::Reason::Full) means that
    /// `N` jobs are waiting in the lane. The other reasons are `ShutDown` and `NoWorker`.
    #[inline]
    pub fn execute<F>(&'static self, job: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce(&mut T) + Send + 'static,
    {
        // SAFETY: only `run_next_job` runs the closure.
        self.submit_job(job, |lane, job| move || job(unsafe { lane.get_value() }))
    }

    /// Like [`execute`](Self::execute), for a job whose error goes to
    /// [`Config::on_failure`](crate::Config::on_failure).
    #[inline]
    pub fn execute_fallible<F, E>(&'static self, job: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce(&mut T) -> Result<(), E> + Send + 'static,
        E: JobError,
    {
        self.submit_job(job, |lane, job| {
            // SAFETY: as in `execute`.
            Fallible(move || job(unsafe { lane.get_value() }))
        })
    }

    /// Returns the number of jobs that wait in the lane.
    pub fn queued(&self) -> usize {
        self.queue.count_pending_runs(&self.node)
    }

    /// # Safety
    /// The caller must be one of the lane's jobs, and the borrow must end when that returns.
    #[expect(clippy::mut_from_ref)]
    unsafe fn get_value(&self) -> &mut T {
        // SAFETY: the jobs run one at a time, and the pool's lock orders them.
        unsafe { &mut *self.value.get() }
    }

    /// Returns the ring's slot at `index`, and advances `index`.
    #[inline(always)]
    fn advance_index(&self, index: &Cell<usize>) -> *mut Job<Count<WORDS>> {
        let slot_index = index.replace(if index.get() == N { 0 } else { index.get() + 1 });
        let first_slot = ptr::from_ref(self).wrapping_byte_add(offset_of!(Self, jobs));
        first_slot
            .cast::<Job<Count<WORDS>>>()
            .cast_mut()
            .wrapping_add(slot_index)
    }

    #[inline(always)]
    fn submit_job<F, Bind: Fn(&'static Self, F) -> J + Copy, J: Task>(
        &'static self,
        job: F,
        bind: Bind,
    ) -> Result<Admission, Rejected<F>> {
        let source = ManuallyDrop::new((job, bind));
        // SAFETY: the node is the first field, and the function is instantiated for these types. It
        // has consumed `source` exactly if the job is accepted.
        let result = unsafe {
            self.queue.submit_to_lane(
                Ref::from_static(self).cast(),
                (&raw const source).cast(),
                Self::push_job::<F, Bind, J>,
            )
        };
        result
            .map(|()| Admission::Accepted)
            .map_err(|reason| Rejected {
                job: ManuallyDrop::into_inner(source).0,
                reason,
            })
    }

    /// # Safety
    /// The caller must hold the pool's lock, `node` must be that of a `Self`, and `source` must point
    /// to an `(F, Bind)`. That is consumed if this returns true.
    unsafe fn push_job<F, Bind: Fn(&'static Self, F) -> J, J: Task>(
        node: NodeRef,
        source: *const (),
    ) -> bool {
        let has_capacity = node.count_pending_runs() < N;
        if has_capacity {
            // SAFETY: the caller guarantees the types. With fewer than `N` pending runs, the slot at
            // `write_index` is neither pending nor running.
            unsafe {
                let lane: &'static Self = node.get_pointer().cast().as_ref();
                let (job, bind) = source.cast::<(F, Bind)>().read();
                lane.advance_index(&lane.write_index)
                    .write(Job::new(bind(lane, job)));
            }
        }
        has_capacity
    }

    /// # Safety
    /// As for `RunFunction`.
    unsafe fn run_next_job(node: NodeRef, context: Option<&RunContext>) -> Outcome {
        // SAFETY: the pointer was derived from a `'static` reference to the whole lane. Each run
        // follows the push of one job, under the lock. Runs do not overlap, and the slot is not
        // written again before the next one begins.
        unsafe {
            let lane: &Self = node.get_pointer().cast().as_ref();
            (*lane.advance_index(&lane.read_index)).consume_in_place(context)
        }
    }
}

impl<T, const N: usize, const WORDS: usize> fmt::Debug for Lane<T, N, WORDS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lane").finish_non_exhaustive()
    }
}
