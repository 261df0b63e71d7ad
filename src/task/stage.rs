//! A task's future or its output.

use core::mem::{self, ManuallyDrop};
use core::{pin::Pin, task::Poll};

use super::header::Operation;
use crate::util::unwind::defer;

/// It is not an enum, since assigning one puts a copy of its largest variant on the worker's stack.
#[repr(C)]
pub struct Stage<F: Future> {
    kind: Kind,
    contents: Contents<F>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Empty,
    Future,
    Output,
}

union Contents<F: Future> {
    future: ManuallyDrop<F>,
    output: ManuallyDrop<F::Output>,
}

impl<F: Future> Stage<F> {
    /// # Safety
    /// `stage` must be valid for writes.
    #[inline(always)]
    pub unsafe fn initialize(stage: *mut Self, future: F) {
        // SAFETY: both fields are inside the stage.
        unsafe {
            (&raw mut (*stage).kind).write(Kind::Future);
            (&raw mut (*stage).contents.future).write(ManuallyDrop::new(future));
        }
    }

    /// # Safety
    /// The stage must hold a future that has never been polled.
    #[inline(always)]
    pub unsafe fn take_future(&mut self) -> F {
        self.kind = Kind::Empty;
        // SAFETY: the caller guarantees a future that is not pinned.
        unsafe { ManuallyDrop::take(&mut self.contents.future) }
    }
}

/// Returns whether a poll has produced the output.
///
/// # Safety
/// The caller must own the `Stage<F>` at `stage`, which must never move. The pointer of
/// [`Operation::TakeOutput`] must be to an `Option<F::Output>`.
pub unsafe fn apply_operation<F: Future>(stage: *mut (), operation: Operation<'_, '_>) -> bool {
    let stage = stage.cast::<Stage<F>>();
    // SAFETY: the caller guarantees the types, and exclusive access. `kind` names the field that is valid,
    // and changes before that is dropped or moved. The future is only ever dropped in place.
    unsafe {
        let (kind, contents) = (&mut (*stage).kind, &raw mut (*stage).contents);
        let future = (&raw mut (*contents).future).cast::<F>();
        let output = (&raw mut (*contents).output).cast::<F::Output>();
        match (operation, *kind) {
            (Operation::Poll(context), Kind::Future) => {
                if let Poll::Ready(value) = Pin::new_unchecked(&mut *future).poll(context) {
                    // The output is stored even if the future's destructor panics.
                    let _store_output = defer(move || {
                        output.write(value);
                        *kind = Kind::Output;
                    });
                    future.drop_in_place();
                    return true;
                }
            }
            (Operation::TakeOutput(destination), Kind::Output) => {
                *kind = Kind::Empty;
                *destination.cast() = Some(output.read());
            }
            (Operation::Clear, _) => match mem::replace(kind, Kind::Empty) {
                Kind::Empty => {}
                Kind::Future => future.drop_in_place(),
                Kind::Output => output.drop_in_place(),
            },
            _ => {}
        }
    }
    false
}
