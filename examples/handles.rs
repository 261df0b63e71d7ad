//! Four downloads with live progress bars. One is cancelled, and one fails and is retried.
//!
//! `on_complete` corresponds to Java's `thenAccept`, and `.await` with a `match` to
//! `exceptionally`.

use std::{thread, time::Duration};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use staticpool::handle::{Handle, JoinError, Progress, Slots};
use staticpool::{backend::Std, pool};

pool!(static POOL: Std { workers: 3, queue: 4 });
static DOWNLOADS: Slots<Std, Kilobytes, 5, ConnectionLost> = Slots::new();

type Kilobytes = u32;
type Download = Handle<'static, Std, Kilobytes, ConnectionLost>;

#[derive(Debug)]
struct ConnectionLost;

#[derive(Clone, Copy)]
struct File {
    size: Kilobytes,
    fails_at: Option<Kilobytes>,
}

fn start_download(file: File) -> Download {
    let fetch = move |job: &Progress<'_>| {
        for received in 1..=file.size {
            if job.is_cancelled() || file.fails_at == Some(received) {
                return Err(ConnectionLost);
            }
            thread::sleep(Duration::from_millis(8));
            job.report(received);
        }
        Ok(file.size)
    };
    POOL.submit_fallible(&DOWNLOADS, fetch)
        .expect("the pool and `DOWNLOADS` have capacity for every download")
}

/// Updates `bar` until `download` ends. Cancels it once `cancel_threshold` kilobytes have arrived.
async fn track_progress(
    bar: &ProgressBar,
    mut download: Download,
    cancel_threshold: Kilobytes,
) -> Result<Kilobytes, JoinError<ConnectionLost>> {
    loop {
        bar.set_position(download.progress().into());
        bar.set_message(format!("{:?}", download.status()));
        if download.progress() >= cancel_threshold {
            download.cancel();
        }
        if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(20), &mut download).await {
            return outcome;
        }
    }
}

async fn download_file(
    bars: &MultiProgress,
    name: &'static str,
    file: File,
    cancel_threshold: Kilobytes,
) -> String {
    let style =
        ProgressStyle::with_template("{prefix:>12} {bar:40} {pos:>3}/{len} kB {msg}").unwrap();
    let bar = bars.add(
        ProgressBar::new(file.size.into())
            .with_style(style)
            .with_prefix(name),
    );
    let summary = match track_progress(&bar, start_download(file), cancel_threshold).await {
        Ok(size) => format!("got {size} kB"),
        Err(JoinError::Failed(error)) => {
            let retry_result = track_progress(
                &bar,
                start_download(File {
                    fails_at: None,
                    ..file
                }),
                cancel_threshold,
            )
            .await;
            format!("{error:?}, and the retry got {} kB", retry_result.unwrap())
        }
        Err(error) => error.to_string(),
    };
    if summary.contains("got") {
        bar.set_position(file.size.into());
    }
    bar.abandon_with_message(summary.clone());
    format!("{name}: {summary}")
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let _drain = POOL.drain_on_drop();
    let bars = MultiProgress::new();
    let create_file = |size| File {
        size,
        fails_at: None,
    };

    start_download(create_file(5))
        .on_complete(|outcome| println!("the index has {} kB", outcome.unwrap()));
    let _ = POOL.await_idle(Duration::MAX);
    let summaries = tokio::join!(
        download_file(&bars, "firmware.bin", create_file(200), u32::MAX),
        download_file(&bars, "video.mp4", create_file(900), 120),
        download_file(
            &bars,
            "map.dat",
            File {
                fails_at: Some(60),
                ..create_file(100)
            },
            u32::MAX
        ),
        download_file(&bars, "notes.txt", create_file(80), u32::MAX),
    );
    // The bars are drawn only on a terminal.
    if bars.is_hidden() {
        <[String; 4]>::from(summaries)
            .iter()
            .for_each(|summary| println!("{summary}"));
    }
}
