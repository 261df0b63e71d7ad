//! A process that runs one implementation, and returns a measurement for each iteration count.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// The approximate duration of a sample, unless one iteration takes longer.
const SAMPLE_DURATION: Duration = Duration::from_millis(20);
/// Time for the previous process's workers to stop spinning.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(1);

pub struct BenchProcess {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// The number of iterations in a sample.
    count: u64,
    samples: Vec<f64>,
}

impl BenchProcess {
    /// Starts the process, and raises the iteration count until a sample takes `SAMPLE_DURATION`.
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut process = Self {
            input: child.stdin.take().context("no input")?,
            output: BufReader::new(child.stdout.take().context("no output")?),
            child,
            count: 1,
            samples: Vec::new(),
        };
        // One slow sample may be caused by startup or by system noise.
        let mut full_sample_count = 0;
        while full_sample_count < 2 {
            let start_time = Instant::now();
            process
                .request_sample()
                .with_context(|| format!("{command:?}"))?;
            let growth = SAMPLE_DURATION
                .div_duration_f64(start_time.elapsed())
                .min(8.0);
            process.count = (process.count as f64 * growth).ceil() as u64;
            full_sample_count = if growth < 2.0 {
                full_sample_count + 1
            } else {
                0
            };
        }
        Ok(process)
    }

    fn request_sample(&mut self) -> Result<f64> {
        self.input
            .write_all(format!("{}\n", self.count).as_bytes())?;
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        line.trim()
            .parse()
            .context("the benchmark process returned no measurement")
    }

    pub fn collect_sample(&mut self) -> Result<()> {
        std::thread::sleep(SAMPLE_INTERVAL);
        let value = self.request_sample()?;
        self.samples.push(value);
        Ok(())
    }

    pub fn into_median(mut self) -> f64 {
        self.samples.sort_by(f64::total_cmp);
        self.samples[self.samples.len() / 2]
    }
}

impl Drop for BenchProcess {
    fn drop(&mut self) {
        // The process may have exited already.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
