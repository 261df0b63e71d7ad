//! Builds programs and runs them.

use std::{collections::HashMap, thread};

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell};

use super::{DIRECTORY, trace::Run};
use crate::{board::Board, freertos, image::Image};

/// One way to build programs.
#[derive(Clone, Eq, Hash, PartialEq)]
pub struct Build {
    pub board: &'static Board,
    pub level: &'static str,
    pub features: Vec<&'static str>,
}

/// A build, and the name of a binary.
pub type Program = (Build, &'static str);

impl Build {
    pub fn create_cargo_command<'a>(
        &self,
        sh: &'a Shell,
        subcommand: &str,
        bins: &[&str],
    ) -> Result<Cmd<'a>> {
        let mut cargo = self.board.create_cargo_command(sh, subcommand, DIRECTORY)?;
        if self.features.contains(&"freertos") {
            cargo = cargo.env("FREERTOS_KERNEL", freertos::find_kernel(sh)?);
        }
        Ok(cargo
            .args(["--release", "--features", &self.features.join(",")])
            .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", self.level)
            .args(bins.iter().flat_map(|bin| ["--bin", bin])))
    }

    /// Copies the image of `bin` to a path that later builds do not overwrite.
    fn copy_image(&self, sh: &Shell, bin: &str) -> Result<Image> {
        let built = self.board.read_image(sh, DIRECTORY, "release", bin)?;
        let name = [&[bin, self.board.name, self.level][..], &self.features].concat();
        let path = sh
            .create_dir(format!("target/{DIRECTORY}/images"))?
            .join(name.join("-"));
        sh.copy_file(built.path, &path)?;
        Image::read(path)
    }
}

/// Groups programs by their build. Each board also gets the program that checks its counts.
pub fn group_by_build(programs: impl Iterator<Item = Program>) -> Vec<(Build, Vec<&'static str>)> {
    let mut batches: Vec<(Build, Vec<_>)> = Vec::new();
    for (build, bin) in programs {
        let is_new_board = batches.iter().all(|(other, _)| other.board != build.board);
        match batches.iter_mut().find(|(other, _)| *other == build) {
            Some((_, bins)) if bins.contains(&bin) => {}
            Some((_, bins)) => bins.push(bin),
            None if is_new_board => batches.push((build, vec![CALIBRATION, bin])),
            None => batches.push((build, vec![bin])),
        }
    }
    batches
}

const CALIBRATION: &str = "calibration";

pub struct Results(HashMap<Program, (Image, Run)>);

impl Results {
    /// Programs run while the next ones build.
    pub fn from_programs(sh: &Shell, programs: impl Iterator<Item = Program>) -> Result<Self> {
        thread::scope(|scope| {
            let mut runs = Vec::new();
            for (build, bins) in group_by_build(programs) {
                build.create_cargo_command(sh, "build", &bins)?.run()?;
                for bin in bins {
                    let (image, program) = (build.copy_image(sh, bin)?, (build.clone(), bin));
                    runs.push(scope.spawn(move || {
                        let run = Run::from_image(program.0.board, &image)
                            .with_context(|| format!("measuring {}", image.path.display()))?;
                        if bin == CALIBRATION {
                            check_calibration(&run)?;
                        }
                        Ok((program, (image, run)))
                    }));
                }
            }
            let runs = runs
                .into_iter()
                .map(|run| run.join().expect("a measurement panicked"));
            runs.collect::<Result<_>>().map(Self)
        })
    }

    pub fn get(&self, program: &Program) -> &(Image, Run) {
        &self.0[program]
    }
}

fn check_calibration(run: &Run) -> Result<()> {
    let is_expected = |span: &super::trace::Span| {
        span.instructions == 100 && span.masked.is_none_or(|masked| masked == 25)
    };
    ensure!(
        !run.spans.is_empty() && run.spans.iter().all(is_expected),
        "this QEMU's trace is parsed incorrectly: expected 100 instructions with 25 masked, found {:?}",
        run.spans
    );
    Ok(())
}
