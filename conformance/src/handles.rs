//! Handles, on every backend.

use staticpool::handle::{Cancel, JoinError, Slots, Status};
use staticpool::policy::{ABORT, DISCARD_OLDEST};
use staticpool::{Forks, NoForks, Reason};

use crate::fixture::TraceEntry::{Dropped, Failed, Handled, Ran};
use crate::fixture::{
    Driver, DropRecorder, TracingConfig, record_entry, take_trace, wait_until, with_pool,
};
use crate::{Harness, run_tests};

pub fn run_suite<H: Harness, D: Driver>() {
    run_tests!(
        H,
        join_returns_result_and_frees_slot::<H, D>,
        every_handle_reaches_final_state::<H, D>,
        scoped_results_are_stored_on_stack::<H, D>,
    );
    if H::INTERRUPT.is_some() {
        run_tests!(H, interrupt_reads_status_but_never_blocks::<H, D>);
    }
}

fn join_returns_result_and_frees_slot<H: Harness, D: Driver>() {
    with_pool::<H, D, 1, 2, ABORT, TracingConfig, NoForks>(|pool| {
        let slots = H::allocate_static(Slots::<H::Backend, u8, 1, u8>::new);
        let handle = pool.submit(slots, |_| 7).unwrap();
        let id = handle.id();
        assert_eq!(
            pool.submit(slots, |_| 0).unwrap_err().reason,
            Reason::NoSlot
        );
        assert_eq!(handle.join(), Ok(7));

        let handle = pool.submit_fallible(slots, |_| Err(8)).unwrap();
        assert_eq!(slots.status(id), None);
        assert_eq!(handle.join(), Err(JoinError::Failed(8)));
        wait_until::<H>(|| pool.is_idle());
        assert_eq!(take_trace(), [Failed]);

        pool.submit(slots, |_| 9)
            .unwrap()
            .on_complete(|outcome| record_entry(Ran(outcome.unwrap())));
        wait_until::<H>(|| pool.is_idle());
        pool.pause();
        drop(pool.submit_fallible(slots, |_| Err(0)).unwrap());
        pool.resume();
        wait_until::<H>(|| pool.is_idle());
        assert_eq!(take_trace(), [Ran(9), Handled, Failed]);
    });
}

fn every_handle_reaches_final_state<H: Harness, D: Driver>() {
    with_pool::<H, D, 1, 2, DISCARD_OLDEST, TracingConfig, NoForks>(|pool| {
        let slots = H::allocate_static(Slots::<H::Backend, u8, 3>::new);
        pool.pause();
        let [evicted, cancelled, abandoned] = [0, 1, 2].map(|id| {
            let recorder = DropRecorder(id);
            pool.submit(slots, move |_| recorder.consume()).unwrap()
        });
        assert_eq!(
            (evicted.status(), cancelled.status()),
            (Status::Discarded, Status::Queued)
        );
        assert_eq!(
            (cancelled.cancel(), pool.stats().queued),
            (Cancel::Removed, 1)
        );
        assert_eq!(take_trace(), [Dropped(0), Dropped(1)]);
        drop(pool.shutdown_now());
        assert_eq!(abandoned.cancel(), Cancel::AlreadyEnded);
        let expected = [
            JoinError::Discarded,
            JoinError::Cancelled,
            JoinError::Cancelled,
        ];
        assert_eq!(
            [evicted, cancelled, abandoned].map(|handle| handle.join()),
            expected.map(Err)
        );
    });
}

fn scoped_results_are_stored_on_stack<H: Harness, D: Driver>() {
    with_pool::<H, D, 1, 1, ABORT, TracingConfig, Forks<2>>(|pool| {
        let (values, slots) = ([3, 9, 4], Slots::<H::Backend, Option<&u8>, 1>::new());
        let largest = pool.scope(|scope| {
            pool.submit_in(scope, &slots, |_| values.iter().max())
                .unwrap()
                .join()
        });
        assert_eq!(largest, Ok(Some(&9)));
    });
}

fn interrupt_reads_status_but_never_blocks<H: Harness, D: Driver>() {
    with_pool::<H, D, 1, 2, ABORT, TracingConfig, NoForks>(|pool| {
        let slots = H::allocate_static(Slots::<H::Backend, (), 2>::new);
        let handle = pool.submit(slots, |job| job.report(42)).unwrap();
        wait_until::<H>(|| handle.status().is_final());
        let id = handle.id();
        pool.pause();
        H::INTERRUPT.unwrap()(&|| {
            assert_eq!(
                (slots.status(id), slots.progress(id)),
                (Some(Status::Succeeded), Some(42))
            );
            assert_eq!(
                pool.submit(slots, |_| ()).unwrap().join(),
                Err(JoinError::WouldDeadlock)
            );
        });
    });
}
