//! The emulated boards: building for them and running on them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::image::Image;

/// The time after which a program counts as hung.
pub const RUN_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Eq, Hash, PartialEq)]
pub struct Board {
    pub name: &'static str,
    pub target: &'static str,
    /// The emulator and its options.
    qemu: &'static str,
}

const fn define_board(name: &'static str, target: &'static str, qemu: &'static str) -> Board {
    Board { name, target, qemu }
}

pub const M0: Board = define_board(
    "cortex-m0",
    "thumbv6m-none-eabi",
    "qemu-system-arm -M microbit",
);
pub const M3: Board = define_board(
    "cortex-m3",
    "thumbv7m-none-eabi",
    "qemu-system-arm -M mps2-an385",
);
pub const M4F: Board = define_board(
    "cortex-m4f",
    "thumbv7em-none-eabihf",
    "qemu-system-arm -M mps2-an386",
);
pub const M33: Board = define_board(
    "2x cortex-m33",
    "thumbv8m.main-none-eabi",
    "qemu-system-arm -M mps2-an521",
);
pub const RV32IMC: Board = define_board(
    "rv32imc",
    "riscv32imc-unknown-none-elf",
    "qemu-system-riscv32 -M virt -bios none -cpu rv32,a=false -rtc clock=vm",
);
pub const RV32IMAC: Board = define_board(
    "2x rv32imac",
    "riscv32imac-unknown-none-elf",
    "qemu-system-riscv32 -M virt -bios none -smp 2",
);

/// How the board's time relates to the host's.
#[derive(Clone, Copy)]
pub enum ClockMode {
    /// Each instruction takes 2 to this power nanoseconds, so that a run is repeatable.
    InstructionCount(u8),
    /// Unthrottled. Counting would run the cores alternately, and hide their races.
    RealTime,
}

impl Board {
    /// Returns the flag that rustc needs to find this board's `core`, if rustup has not installed it.
    pub fn get_sysroot_flag(&self, sh: &Shell) -> Result<Option<String>> {
        let target = self.target;
        let installed = cmd!(sh, "rustc --print target-libdir --target {target}").read()?;
        if Path::new(&installed).exists() {
            return Ok(None);
        }
        let sysroot = sh.current_dir().join("target/sysroot");
        ensure!(
            sysroot.join("lib/rustlib").join(target).exists(),
            "the Rust target {target} is missing: run `rustup target add {target}`, \
             or `.ci/install` where rustup cannot download"
        );
        Ok(Some(format!("--sysroot={}", sysroot.display())))
    }

    /// Returns `cargo <subcommand>` for this board, on the crate in `directory`.
    pub fn create_cargo_command<'a>(
        &self,
        sh: &'a Shell,
        subcommand: &str,
        directory: &str,
    ) -> Result<Cmd<'a>> {
        let target = self.target;
        let mut flags = vec![String::from("-Clink-arg=-Tlink.x")];
        if directory == crate::firmware::DIRECTORY {
            flags.push("-Clink-arg=-Tdefmt.x".into());
        }
        flags.extend(self.get_sysroot_flag(sh)?);
        let command = cmd!(
            sh,
            "cargo {subcommand} --quiet --locked --manifest-path {directory}/Cargo.toml
                --target {target} --target-dir target/{directory}"
        );
        Ok(command
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .quiet())
    }

    /// Reads the image of `bin` that `cargo build` has produced.
    pub fn read_image(
        &self,
        sh: &Shell,
        directory: &str,
        profile: &str,
        bin: &str,
    ) -> Result<Image> {
        let path = PathBuf::from_iter(["target", directory, self.target, profile, bin]);
        Image::read(sh.current_dir().join(path))
    }

    /// Returns what the program printed, or an error if it failed or hung.
    pub fn run_image(&self, image: &Image, clock_mode: ClockMode) -> Result<String> {
        self.run_image_with_options(image, clock_mode, &[])
    }

    /// Like [`run_image`](Self::run_image), with more options for QEMU.
    pub fn run_image_with_options(
        &self,
        image: &Image,
        clock_mode: ClockMode,
        options: &[&str],
    ) -> Result<String> {
        const CONSOLE: &str = "-display none -serial none -monitor none \
                               -semihosting-config enable=on,target=native -kernel";
        let clock_options = match clock_mode {
            ClockMode::InstructionCount(shift) => {
                format!("-icount shift={shift},align=off,sleep=off")
            }
            ClockMode::RealTime => String::new(),
        };
        let mut arguments = [self.qemu, &clock_options, CONSOLE]
            .into_iter()
            .flat_map(str::split_whitespace);
        let qemu = arguments.next().context("no emulator")?;
        let command = duct::cmd(
            qemu,
            arguments
                .chain(image.path.to_str())
                .chain(options.iter().copied()),
        );
        let child = command.stdout_capture().stderr_capture().unchecked().start().with_context(|| {
            format!("{qemu} is missing: install QEMU (`apt-get install qemu-system-arm qemu-system-misc`, or `brew install qemu`)")
        })?;
        let is_timed_out = child.wait_timeout(RUN_TIMEOUT)?.is_none();
        child.kill()?;
        let output = child.into_output()?;
        let text = image.decode(&output.stdout)?;
        if is_timed_out || !output.status.success() {
            let result = if is_timed_out {
                "hung".into()
            } else {
                format!("failed ({})", output.status)
            };
            let errors = String::from_utf8_lossy(&output.stderr);
            bail!(
                "{text}{errors}{} {result} on {}",
                image.path.display(),
                self.name
            );
        }
        Ok(text)
    }
}
