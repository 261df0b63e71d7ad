//! RTIC, with one task that takes its jobs from an rtic-sync channel.

#![no_std]
#![no_main]

#[rtic::app(device = firmware_bench::device, peripherals = false, dispatchers = [SWI0])]
mod app {
    use firmware_bench::{Payload, assert_or_exit, device::MaskedSubmit, harness};
    use rtic_sync::channel::{Receiver, Sender};

    #[shared]
    struct Shared {}

    #[local]
    struct Local {
        sender: Sender<'static, Payload, 8>,
    }

    #[init]
    fn init(_: init::Context) -> (Shared, Local) {
        let (sender, receiver) = rtic_sync::make_channel!(Payload, 8);
        assert_or_exit(worker::spawn(receiver).is_ok());
        (Shared {}, Local { sender })
    }

    #[inline(never)]
    fn submit_job(sender: &mut Sender<'static, Payload, 8>, number: u32) {
        assert_or_exit(sender.try_send(Payload::new(number)).is_ok());
    }

    #[idle(local = [sender])]
    fn idle(context: idle::Context) -> ! {
        let sender = context.local.sender;
        harness::run_benchmarks(MaskedSubmit(|number| submit_job(sender, number)), || ());
        board::exit(0)
    }

    #[task(priority = 1)]
    async fn worker(_: worker::Context, mut receiver: Receiver<'static, Payload, 8>) {
        while let Ok(payload) = receiver.recv().await {
            payload.add_to_sum();
        }
    }
}
