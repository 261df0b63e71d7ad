//! Async tasks on the workers of a FreeRTOS pool, with no second executor: an interrupt sends samples
//! through an embassy-sync channel, and one task awaits the other.

#![no_std]
#![no_main]

use core::time::Duration;

use board::Alarm;
use embassy_sync::{blocking_mutex::raw::CriticalSectionRawMutex, channel::Channel};
use portable_atomic::{AtomicU32, Ordering::Relaxed};
use staticpool::handle::{JoinError, Slots};
use staticpool::task::{AsyncTask, sleep, timeout};
use staticpool::{backend::FreeRtos, pool};

const SAMPLE_COUNT: u32 = 1000;
const TIMEOUT: Duration = Duration::from_millis(20);

pool!(static POOL: FreeRtos { name: "async", workers: 2, priority: 2, timers: 0 });
static RECEIVER: AsyncTask<256> = AsyncTask::new(&POOL);
static SUPERVISOR: AsyncTask<256> = AsyncTask::new(&POOL);
static SQUARES: Slots<FreeRtos, u32, 1> = Slots::new();
static SAMPLES: Channel<CriticalSectionRawMutex, u32, 4> = Channel::new();

fn on_alarm() {
    static SENT_COUNT: AtomicU32 = AtomicU32::new(0);
    let sample = SENT_COUNT.fetch_add(1, Relaxed) + 1;
    SAMPLES.try_send(sample).unwrap();
    if sample == SAMPLE_COUNT {
        Alarm(0).stop();
    } else {
        Alarm(0).set(Alarm::HERTZ / 5000 + sample);
    }
}

/// Returns the sum of the squares of the samples, once none has arrived for `TIMEOUT`.
async fn receive_samples() -> u32 {
    let mut sum = 0;
    while let Ok(sample) = timeout(TIMEOUT, SAMPLES.receive()).await {
        sum += POOL
            .submit(&SQUARES, move |_| sample * sample)
            .unwrap()
            .await
            .unwrap();
    }
    sum
}

async fn supervise_receiver() -> Result<u32, JoinError> {
    let (start_tick, start_count) = (kernel::get_tick_count(), Alarm(1).read_count());
    sleep(TIMEOUT).await;
    assert_eq!(kernel::get_tick_count().wrapping_sub(start_tick), 21);
    assert!(Alarm(1).read_count() - start_count >= Alarm::HERTZ / 50);

    let receiver = RECEIVER.spawn(receive_samples()).unwrap();
    Alarm(0).set(1000);
    receiver.await
}

#[board::entry]
fn main() -> ! {
    Alarm(1).start_free_running();
    Alarm(0).enable(0x80, on_alarm);
    kernel::run(1, || {
        POOL.start().unwrap();
        let sum = SUPERVISOR.spawn(supervise_receiver()).unwrap().join();
        assert_eq!(
            sum,
            Ok(Ok((1..=SAMPLE_COUNT).map(|sample| sample * sample).sum()))
        );

        let suspended = RECEIVER.spawn(SAMPLES.receive()).unwrap();
        POOL.shutdown();
        assert_eq!(suspended.join(), Err(JoinError::Cancelled));
        assert!(POOL.await_termination(TIMEOUT));
        defmt::println!(
            "{} samples in {} jobs",
            SAMPLE_COUNT,
            POOL.stats().completed
        );
    })
}
