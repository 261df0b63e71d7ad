//! `cargo xtask firmware`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell};

use crate::board::{Board, ClockMode, M0, M3, M4F, M33, RV32IMAC, RV32IMC};
use crate::{freertos, shim};

pub const DIRECTORY: &str = "examples/firmware";

pub struct Program {
    pub name: &'static str,
    pub boards: &'static [Board],
    pub features: &'static str,
    /// Flags for the program's own crate, not for its dependencies.
    rustc_flags: &'static [&'static str],
    clock_mode: ClockMode,
    /// The `DEFMT_LOG` filter for the pool's own messages.
    pub log_filter: &'static str,
    /// Text that its output must contain.
    expected_output: &'static [&'static str],
}

const fn define_program(name: &'static str, boards: &'static [Board]) -> Program {
    Program {
        name,
        boards,
        features: "",
        rustc_flags: &[],
        clock_mode: ClockMode::InstructionCount(6),
        log_filter: "staticpool=off",
        expected_output: &[],
    }
}

pub const fn define_freertos_program(name: &'static str, boards: &'static [Board]) -> Program {
    Program {
        features: "freertos",
        ..define_program(name, boards)
    }
}

const fn define_two_core_program(name: &'static str) -> Program {
    Program {
        clock_mode: ClockMode::RealTime,
        ..define_program(name, &[M33, RV32IMAC])
    }
}

const fn define_riscv_freertos_program(name: &'static str) -> Program {
    Program {
        features: "one-notification",
        ..define_program(name, &[RV32IMC])
    }
}

const fn define_smp_program(name: &'static str) -> Program {
    Program {
        features: "smp",
        clock_mode: ClockMode::RealTime,
        ..define_program(name, &[M33])
    }
}

const LINK_WITH_GCC: &[&str] = &[
    "-Clinker=arm-none-eabi-gcc",
    "-Clink-args=-mcpu=cortex-m3 -nostartfiles -flto",
];

const ALL_BOARDS: &[Board] = &[M0, M3, M4F, M33, RV32IMC, RV32IMAC];
const CORTEX_M: &[Board] = &[M0, M3, M4F, M33];

pub const PROGRAMS: &[Program] = &[
    Program {
        log_filter: "staticpool=warn",
        expected_output: &[
            "WARN pool: Rejected(Full)",
            "ERROR pool-0: job failed: \"the sensor is still warming up\"",
        ],
        ..define_program("timer", ALL_BOARDS)
    },
    define_program("sensor_pipeline", &[M0, M3, RV32IMC]),
    define_program("conformance_polled", ALL_BOARDS),
    define_program("conformance_interrupt", CORTEX_M),
    Program {
        log_filter: "staticpool=debug",
        expected_output: &["WorkerStarted", "WorkerStopped"],
        ..define_program("preempt", CORTEX_M)
    },
    Program {
        features: "embassy",
        ..define_program("embassy", &[M3])
    },
    Program {
        features: "rtic",
        ..define_program("rtic", &[M3, M0])
    },
    define_program("scheduling_polled", &[M3]),
    define_program("scheduling_interrupt", &[M3]),
    Program {
        features: "embassy-time",
        ..define_program("scheduling_embassy", &[M3])
    },
    define_freertos_program("scheduling_freertos", &[M3]),
    Program {
        features: "channels,freertos",
        ..define_program("async_freertos", &[M3])
    },
    define_program("sleep", &[M3]),
    // Only one core runs at a time, and the offsets need the instruction counter.
    define_program("sleep_multicore", &[M33]),
    define_program("storm", &[M3]),
    define_two_core_program("conformance_multicore"),
    define_two_core_program("steal"),
    define_riscv_freertos_program("conformance_freertos"),
    define_riscv_freertos_program("freertos"),
    define_riscv_freertos_program("storm_freertos"),
    define_smp_program("conformance_freertos"),
    define_smp_program("smp_freertos"),
    define_smp_program("storm_freertos"),
    define_freertos_program("conformance_freertos", &[M3]),
    define_freertos_program("freertos", &[M3, M4F]),
    Program {
        features: "ticks16,one-notification",
        ..define_program("freertos", &[M3])
    },
    Program {
        features: "lto",
        rustc_flags: LINK_WITH_GCC,
        ..define_program("freertos", &[M3])
    },
    Program {
        features: "cooperative",
        ..define_program("cooperative_freertos", &[M3])
    },
    Program {
        features: "lto",
        rustc_flags: LINK_WITH_GCC,
        ..define_program("lock_freertos", &[M3])
    },
    Program {
        features: "unshifted-priority",
        ..define_program("lock_freertos", &[M3, M4F])
    },
    Program {
        features: "mismatched-priority",
        ..define_program("lock_freertos", &[M3])
    },
    define_freertos_program("priority_freertos", &[M3, M4F]),
    define_freertos_program("overflow_freertos", &[M3]),
    Program {
        features: "gateway",
        ..define_program("tickless_freertos", &[M3])
    },
    Program {
        features: "gateway",
        expected_output: &["drivers", "[24, 12, 160] readings have arrived in order"],
        ..define_program("gateway", &[M3])
    },
    define_freertos_program("storm_freertos", &[M3]),
    Program {
        features: "unchecked",
        ..define_program("storm_freertos", &[M3])
    },
    Program {
        features: "gateway",
        expected_output: &["resetting midway", "198 succeeded and 2 failed"],
        ..define_program("backlog_freertos", &[M3])
    },
    Program {
        features: "gateway",
        ..define_program("logger_freertos", &[M3])
    },
    Program {
        features: "backlog",
        ..define_program("backlog_polled", &[M0])
    },
];

impl Program {
    /// Returns `cargo <subcommand>` for this program.
    pub fn create_cargo_command<'a>(
        &self,
        sh: &'a Shell,
        subcommand: &str,
        board: &Board,
    ) -> Result<Cmd<'a>> {
        let mut cargo = board
            .create_cargo_command(sh, subcommand, DIRECTORY)?
            .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
            .env("DEFMT_LOG", format!("error,{}", self.log_filter));
        if self.name.contains("freertos") || self.name == "gateway" {
            cargo = cargo.env("FREERTOS_KERNEL", freertos::find_kernel(sh)?);
        }
        Ok(cargo.args(["--release", "--bin", self.name, "--features", self.features]))
    }

    fn build_and_run(&self, sh: &Shell, board: &Board) -> Result<()> {
        println!("== {} on {} {}", self.name, board.name, self.features);
        let build = self.create_cargo_command(sh, "rustc", board)?;
        build.arg("--").args(self.rustc_flags).run()?;
        let image = board.read_image(sh, DIRECTORY, "release", self.name)?;
        image.check_layout()?;
        let output = board.run_image(&image, self.clock_mode)?;
        print!("{output}");
        for text in self.expected_output {
            ensure!(output.contains(text), "the output should contain `{text}`");
        }
        println!("ok, with its pools in .bss and no allocator");
        Ok(())
    }
}

pub fn run_programs(sh: &Shell, selected_name: Option<&str>) -> Result<()> {
    let names = PROGRAMS.iter().map(|program| program.name);
    let names = BTreeSet::from_iter(names.chain(["shim", "simulator"]));
    ensure!(
        selected_name.is_none_or(|name| names.contains(&name)),
        "no such program: choose from {}",
        Vec::from_iter(names).join(", ")
    );
    let is_selected = |name| selected_name.is_none_or(|selected_name| selected_name == name);
    let mut programs = Vec::from_iter(PROGRAMS.iter().filter(|program| is_selected(program.name)));
    // Each change of the filter rebuilds the pool.
    programs.sort_by_key(|program| program.log_filter);
    for program in programs {
        program
            .boards
            .iter()
            .try_for_each(|board| program.build_and_run(sh, board))?;
    }
    if is_selected("simulator") {
        freertos::run_simulator(sh)?;
    }
    if is_selected("shim") {
        shim::check_shim(sh)?;
    }
    Ok(())
}
