//! The shim's checks of the kernel, its port and its settings.

use std::{path::Path, process::Output};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::firmware::{DIRECTORY, define_freertos_program};
use crate::{board::M33, freertos::find_kernel};

/// A compiler with its flags, and a directory of the kernel's `portable`.
type Port = (&'static str, &'static str);

const CORTEX_M0: Port = ("arm-none-eabi-gcc -mcpu=cortex-m0", "GCC/ARM_CM0");
const CORTEX_M3: Port = ("arm-none-eabi-gcc -mcpu=cortex-m3", "GCC/ARM_CM3");
const CORTEX_M3_MPU: Port = ("arm-none-eabi-gcc -mcpu=cortex-m3", "GCC/ARM_CM3_MPU");
const CORTEX_A9: Port = ("arm-none-eabi-gcc -mcpu=cortex-a9", "GCC/ARM_CA9");
const RISC_V: Port = (
    "riscv64-unknown-elf-gcc -idirafter /usr/include/newlib",
    "GCC/RISC-V",
);
const POSIX: Port = ("cc", "ThirdParty/GCC/Posix");

/// Each case has changes to the firmware's macros: `NAME=VALUE` replaces one, and `NAME` removes it.
const VALID_CASES: &[(Port, &str)] = &[
    (CORTEX_M3, ""),
    (CORTEX_M3, "configUSE_TASK_NOTIFICATIONS=0"),
    (CORTEX_M3, "INCLUDE_vTaskSuspend=0"),
    (CORTEX_M3, "INCLUDE_xTaskResumeFromISR=0"),
    (CORTEX_M3, "INCLUDE_uxTaskGetStackHighWaterMark=0"),
    (
        CORTEX_M3,
        "INCLUDE_xTaskGetSchedulerState=0 configUSE_TIMERS=1 configTIMER_TASK_PRIORITY=1 \
        configTIMER_QUEUE_LENGTH=1 configTIMER_TASK_STACK_DEPTH=64",
    ),
    (CORTEX_M3, "STATICPOOL_NOTIFY_INDEX=(UBaseType_t)1"),
    (CORTEX_M0, "configENABLE_MPU=0"),
    (
        RISC_V,
        "configISR_STACK_SIZE_WORDS STATICPOOL_IS_IN_INTERRUPT()=false",
    ),
    (POSIX, "configTASK_NOTIFICATION_ARRAY_ENTRIES=1"),
];

/// The last field is a part of the expected error.
const INVALID_CASES: &[(Port, &str, &str)] = &[
    (
        CORTEX_M3,
        "tskKERNEL_VERSION_MAJOR=10 tskKERNEL_VERSION_MINOR=3",
        "V10.3.1 or later",
    ),
    (
        CORTEX_M3,
        "tskKERNEL_VERSION_MAJOR=10 tskKERNEL_VERSION_MINOR=4 configNUM_CORES=2",
        "SMP needs FreeRTOS V11",
    ),
    (
        CORTEX_M3,
        "configSUPPORT_STATIC_ALLOCATION=0",
        "configSUPPORT_STATIC_ALLOCATION",
    ),
    (
        CORTEX_M3,
        "INCLUDE_xTaskGetSchedulerState=0",
        "INCLUDE_xTaskGetSchedulerState",
    ),
    (
        CORTEX_M3,
        "INCLUDE_xTaskGetCurrentTaskHandle=0",
        "INCLUDE_xTaskGetCurrentTaskHandle",
    ),
    (
        CORTEX_M3,
        "configMAX_TASK_NAME_LEN=4",
        "configMAX_TASK_NAME_LEN",
    ),
    (
        CORTEX_M3,
        "configTASK_NOTIFICATION_ARRAY_ENTRIES=40",
        "raise STATICPOOL_TASK_BYTES",
    ),
    (
        CORTEX_M3,
        "STATICPOOL_NOTIFY_INDEX=0",
        "STATICPOOL_NOTIFY_INDEX",
    ),
    (
        CORTEX_M3,
        "STATICPOOL_NOTIFY_INDEX=1 configUSE_TASK_NOTIFICATIONS=0",
        "configUSE_TASK_NOTIFICATIONS",
    ),
    (CORTEX_M3_MPU, "", "without the MPU"),
    (CORTEX_A9, "", "use a Cortex-M port"),
    (
        RISC_V,
        "configISR_STACK_SIZE_WORDS",
        "configISR_STACK_SIZE_WORDS",
    ),
    (RISC_V, "configNUMBER_OF_CORES=2", "configNUMBER_OF_CORES"),
];

fn format_directives<'a>(changes: impl IntoIterator<Item = &'a str>) -> String {
    let format_change = |change: &str| {
        let name = change.split(['=', '(']).next().unwrap_or(change);
        match change.split_once('=') {
            Some((signature, value)) => format!("#undef {name}\n#define {signature} {value}\n"),
            None => format!("#undef {name}\n"),
        }
    };
    changes.into_iter().map(format_change).collect()
}

/// Compiles the shim with `changes` to the firmware's config, or to the version in `task.h`.
fn compile_shim(sh: &Shell, directory: &Path, port: Port, changes: &str) -> Result<Output> {
    let kernel = find_kernel(sh)?;
    let (version_changes, config_changes): (Vec<_>, Vec<_>) = changes
        .split_whitespace()
        .partition(|change| change.starts_with("tsk"));
    let config = sh.read_file(format!("{DIRECTORY}/kernel/src/FreeRTOSConfig.h"))?;
    sh.write_file(
        directory.join("FreeRTOSConfig.h"),
        config + &format_directives(config_changes),
    )?;
    let task_header = String::from("#pragma once\n#include_next <task.h>\n")
        + &format_directives(version_changes);
    sh.write_file(directory.join("task.h"), task_header)?;

    let (compiler, flags) = port.0.split_once(' ').unwrap_or((port.0, ""));
    let (flags, port_directory) = (flags.split_whitespace(), port.1);
    let gcc = cmd!(
        sh,
        "{compiler} {flags...} -std=c11 -Wall -Wextra -Werror -fsyntax-only -fno-diagnostics-show-caret
            -I{directory} -I{kernel}/include -I{kernel}/portable/{port_directory} freertos/staticpool.c"
    );
    Ok(gcc.quiet().ignore_status().output()?)
}

/// Builds for an SMP kernel without its cargo feature, and with a smaller slot than the shim expects.
fn check_link_errors(sh: &Shell) -> Result<()> {
    let build = define_freertos_program("overflow_freertos", &[M33])
        .create_cargo_command(sh, "build", &M33)?;
    let output = build
        .env("STATICPOOL_TASK_BYTES", "64")
        .ignore_status()
        .output()?;
    let errors = String::from_utf8(output.stderr)?;
    for expected in ["staticpool_create_64", "needs_feature_freertos_smp"] {
        let is_expected = |line: &str| line.contains("undefined symbol") && line.contains(expected);
        ensure!(
            errors.lines().any(is_expected),
            "linking should fail at `{expected}`:\n{errors}"
        );
    }
    Ok(())
}

/// Each unsuitable kernel or setting must be a build error that names what to change.
pub fn check_shim(sh: &Shell) -> Result<()> {
    let directory = sh.create_temp_dir()?;
    for &(port, changes) in VALID_CASES {
        let output = compile_shim(sh, directory.path(), port, changes)?;
        ensure!(
            output.status.success(),
            "`{changes}` on {} should compile:\n{}",
            port.1,
            String::from_utf8_lossy(&output.stderr)
        );
    }
    for &(port, changes, expected) in INVALID_CASES {
        let output = compile_shim(sh, directory.path(), port, changes)?;
        let errors = String::from_utf8(output.stderr)?;
        let is_expected = |line: &str| line.contains("staticpool: ") && line.contains(expected);
        ensure!(
            !output.status.success() && errors.lines().any(is_expected),
            "`{changes}` on {} should be rejected with `{expected}`:\n{errors}",
            port.1
        );
    }
    check_link_errors(sh)?;
    println!(
        "ok: the shim accepts {} configurations, and rejects {} by name",
        VALID_CASES.len(),
        INVALID_CASES.len() + 2
    );
    Ok(())
}
