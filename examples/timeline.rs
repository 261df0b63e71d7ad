//! Draws a timeline of a pool under a burst of jobs, using only its event hook.
//!
//! `cargo run --example timeline --features std -- timeline.svg`

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, thread, time::Duration};

use plotters::{coord::Shift, prelude::*};
use staticpool::{Config, Event, backend::Std, pool};

const WORKERS: usize = 4;
const QUEUE: usize = 8;

struct TraceEntry {
    millis: f64,
    event: Event,
    queued: usize,
}

static TRACE: Mutex<Vec<TraceEntry>> = Mutex::new(Vec::new());

struct TracingConfig;
impl Config for TracingConfig {
    const NAME: &'static str = "worker";
    const CORE: usize = 2;
    const KEEP_ALIVE: Duration = Duration::from_millis(60);

    fn on_event(event: Event) {
        let mut trace = TRACE.lock().unwrap();
        trace.push(TraceEntry {
            millis: POOL.now().since_start().as_secs_f64() * 1000.0,
            event,
            queued: POOL.stats().queued,
        });
    }
}

pool!(static POOL: Std { workers: WORKERS, queue: QUEUE, forks: 8, config: TracingConfig });

fn sleep_millis(millis: u64) {
    thread::sleep(Duration::from_millis(millis));
}

/// Submits jobs at a low rate, then in a burst, and then one job that forks six.
fn generate_load() {
    for (job_count, interval_millis) in [(6, 14), (44, 2), (4, 22)] {
        for _ in 0..job_count {
            // The event hook records a rejection.
            let _ = POOL.execute(|| sleep_millis(16));
            sleep_millis(interval_millis);
        }
    }
    let parent = || (0..6).for_each(|_| _ = POOL.fork(|| sleep_millis(14)).unwrap());
    POOL.execute(parent).unwrap();
    sleep_millis(130);
}

const JOB_COLOUR: RGBColor = RGBColor(0x2F, 0x6F, 0xB7);
const STOLEN_COLOUR: RGBColor = RGBColor(0xE0, 0x8E, 0x1B);
const IDLE_COLOUR: RGBColor = RGBColor(0xDD, 0xE1, 0xE6);
const REJECTED_COLOUR: RGBColor = RGBColor(0xC4, 0x2B, 0x2B);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type DrawResult = Result<(), Box<dyn Error>>;

/// Returns a bar for each worker lifetime and each job: worker index, start, end and colour.
fn collect_bars(trace: &[TraceEntry]) -> Vec<(usize, f64, f64, RGBColor)> {
    let (mut spawn_times, mut start_times, mut colour) =
        ([0.0; WORKERS], [0.0; WORKERS], [JOB_COLOUR; WORKERS]);
    let bar = |&TraceEntry { millis, event, .. }| {
        match event {
            Event::WorkerStarted(worker) => spawn_times[worker.slot?] = millis,
            Event::Stole(worker) => colour[worker.slot?] = STOLEN_COLOUR,
            Event::JobStarting(worker) => start_times[worker.slot?] = millis,
            Event::JobEnded { worker, .. } => {
                let worker_index = worker.slot?;
                let colour = std::mem::replace(&mut colour[worker_index], JOB_COLOUR);
                return Some((worker_index, start_times[worker_index], millis, colour));
            }
            Event::WorkerStopped(worker) => {
                return worker.slot.map(|worker_index| {
                    (worker_index, spawn_times[worker_index], millis, IDLE_COLOUR)
                });
            }
            _ => {}
        }
        None
    };
    trace.iter().filter_map(bar).collect()
}

fn create_swatch(colour: RGBColor) -> impl Fn((i32, i32)) -> Rectangle<(i32, i32)> {
    move |(x, y)| Rectangle::new([(x + 4, y - 5), (x + 18, y + 5)], colour.filled())
}

fn draw_workers(area: &Area<'_>, trace: &[TraceEntry], end: f64) -> DrawResult {
    let mut chart = ChartBuilder::on(area)
        .caption(
            "2 core workers, 4 at most, and a queue of 8",
            ("sans-serif", 20),
        )
        .margin(10)
        .y_label_area_size(70)
        .build_cartesian_2d(0.0..end, -0.5..WORKERS as f64 - 0.5)?;
    (chart.configure_mesh().disable_mesh())
        .y_labels(WORKERS)
        .y_label_formatter(&|worker_index| format!("worker-{worker_index:.0}"))
        .label_style(("sans-serif", 15))
        .draw()?;
    let bars = collect_bars(trace);
    for (name, colour) in [
        ("idle", IDLE_COLOUR),
        ("job", JOB_COLOUR),
        ("stolen fork", STOLEN_COLOUR),
    ] {
        let matching_bars = bars.iter().filter(|bar| bar.3 == colour);
        let shapes = matching_bars.map(|&(worker_index, from, to, _)| {
            let corners = [
                (from, worker_index as f64 - 0.35),
                (to, worker_index as f64 + 0.35),
            ];
            let mut shape = Rectangle::new(corners, colour.filled());
            shape.set_margin(0, 0, 0, 1);
            shape
        });
        (chart.draw_series(shapes)?.label(name)).legend(create_swatch(colour));
    }
    (chart.configure_series_labels())
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(("sans-serif", 15))
        .draw()?;
    Ok(())
}

fn draw_queue(area: &Area<'_>, trace: &[TraceEntry], end: f64) -> DrawResult {
    let mut chart = ChartBuilder::on(area)
        .margin(10)
        .x_label_area_size(40)
        .y_label_area_size(70)
        .build_cartesian_2d(0.0..end, 0..QUEUE + 2)?;
    (chart.configure_mesh().disable_mesh())
        .x_desc("milliseconds")
        .y_desc("jobs")
        .y_labels(6)
        .x_label_formatter(&|millis| format!("{millis:.0}"))
        .label_style(("sans-serif", 15))
        .draw()?;
    let depths = trace.iter().map(|entry| (entry.millis, entry.queued));
    let depths = AreaSeries::new(depths, 0, JOB_COLOUR.mix(0.3)).border_style(JOB_COLOUR);
    (chart.draw_series(depths)?.label("queued")).legend(create_swatch(JOB_COLOUR));
    let rejections = (trace.iter())
        .filter(|entry| matches!(entry.event, Event::Rejected(_)))
        .map(|entry| Cross::new((entry.millis, QUEUE + 1), 3, REJECTED_COLOUR));
    (chart.draw_series(rejections)?.label("rejected"))
        .legend(|(x, y)| Cross::new((x + 11, y), 3, REJECTED_COLOUR));
    (chart.configure_series_labels())
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(("sans-serif", 15))
        .draw()?;
    Ok(())
}

fn draw_timeline(path: &Path, trace: &[TraceEntry]) -> DrawResult {
    let end = trace.last().ok_or("no events were recorded")?.millis;
    let page = SVGBackend::new(path, (860, 420)).into_drawing_area();
    page.fill(&WHITE)?;
    let (upper, lower) = page.split_vertically(220);
    draw_workers(&upper, trace, end)?;
    draw_queue(&lower, trace, end)?;
    Ok(page.present()?)
}

fn main() -> DrawResult {
    let path = env::args_os().nth(1).map(PathBuf::from);
    let path = path.unwrap_or_else(|| env::temp_dir().join("timeline.svg"));
    let drain = POOL.drain_on_drop();
    generate_load();
    drop(drain);

    draw_timeline(&path, &TRACE.lock().unwrap())
        .map_err(|error| format!("cannot draw {}: {error}", path.display()))?;
    let stats = POOL.stats();
    println!(
        "{} jobs ran, {} were rejected and {} forks were stolen: see {}",
        stats.completed,
        stats.rejected,
        stats.steals,
        path.display()
    );
    Ok(())
}
