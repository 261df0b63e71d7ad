//! RTIC, with eight tasks: there is no queue, and each job is inlined in the dispatcher.

#![no_std]
#![no_main]
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "it is in the code that RTIC generates"
)]

macro_rules! app {
    ($($task:ident = $index:literal),*) => {
        #[rtic::app(device = firmware_bench::device, peripherals = false, dispatchers = [SWI0])]
        mod app {
            use firmware_bench::{Payload, Submit, assert_or_exit, device::MaskedSubmit, harness};

            #[shared]
            struct Shared {}

            #[local]
            struct Local {}

            #[init]
            fn init(_: init::Context) -> (Shared, Local) {
                (Shared {}, Local {})
            }

            struct SpawnSubmit;

            impl Submit for SpawnSubmit {
                #[inline(never)]
                fn submit<const JOBS: usize>(&mut self, first_number: u32) {
                    $(if JOBS as u32 > $index {
                        assert_or_exit($task::spawn(Payload::new(first_number + $index)).is_ok());
                    })*
                }
            }

            #[idle]
            fn idle(_: idle::Context) -> ! {
                harness::run_benchmarks(MaskedSubmit(SpawnSubmit), || ());
                board::exit(0)
            }

            $(#[task(priority = 1)]
            async fn $task(_: $task::Context, payload: Payload) {
                payload.add_to_sum();
            })*
        }
    };
}

app!(
    t0 = 0,
    t1 = 1,
    t2 = 2,
    t3 = 3,
    t4 = 4,
    t5 = 5,
    t6 = 6,
    t7 = 7
);
