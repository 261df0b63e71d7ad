//! Compiles the kernel, staticpool's shim and this crate's glue against one `FreeRTOSConfig.h`.

use std::env;
use std::path::{Path, PathBuf};

fn has_feature(name: &str) -> bool {
    env::var_os(format!("CARGO_FEATURE_{name}")).is_some()
}

/// Returns the directory of the target's port, and adds what that needs besides its `port.c`.
fn configure_port(build: &mut cc::Build, kernel: &Path) -> PathBuf {
    match &*env::var("TARGET").unwrap() {
        "thumbv7m-none-eabi" => kernel.join("portable/GCC/ARM_CM3"),
        "thumbv7em-none-eabihf" => kernel.join("portable/GCC/ARM_CM4F"),
        "thumbv8m.main-none-eabi" => {
            println!("cargo::rustc-cfg=smp");
            "src/smp_port".into()
        }
        "riscv32imc-unknown-none-elf" => {
            let port = kernel.join("portable/GCC/RISC-V");
            build
                .file(port.join("portASM.S"))
                .include(port.join("chip_specific_extensions/RISCV_MTIME_CLINT_no_extensions"))
                .flags(["-march=rv32imc_zicsr", "-Wno-int-to-pointer-cast"])
                // Debian's compiler has no C library, and the kernel needs only its headers.
                .flags(["-idirafter", "/usr/include/newlib"]);
            port
        }
        target => {
            assert!(
                env::var_os("CARGO_CFG_UNIX").is_some(),
                "no port for {target}"
            );
            let port = kernel.join("portable/ThirdParty/GCC/Posix");
            build.file(port.join("utils/wait_for_event.c"));
            port
        }
    }
}

/// The kernel gets newlib's `memcpy`, as it would in a C project.
fn link_newlib(build: &cc::Build) {
    let libc = build
        .get_compiler()
        .to_command()
        .arg("-print-file-name=libc.a")
        .output()
        .unwrap();
    let libc = PathBuf::from(String::from_utf8(libc.stdout).unwrap().trim());
    println!(
        "cargo::rustc-link-search={}",
        libc.parent().unwrap().display()
    );
    println!("cargo::rustc-link-lib=static=c");
}

fn main() {
    let kernel = PathBuf::from(
        env::var("FREERTOS_KERNEL").expect("set FREERTOS_KERNEL to the kernel's source"),
    );
    let mut build = cc::Build::new();
    let port = configure_port(&mut build, &kernel);
    // `FreeRTOSConfig.h` reads each of these features as a macro that is 0 or 1.
    for feature in [
        "CHECKS",
        "COOPERATIVE",
        "ONE_NOTIFICATION",
        "TICKLESS",
        "TICKS16",
        "TIMERS",
    ] {
        build.define(feature, if has_feature(feature) { "1" } else { "0" });
    }
    let shim_path = env::var("DEP_STATICPOOL_FREERTOS_SHIM").unwrap();
    // The port's mask is 0x40, which is level 2 with three priority bits.
    let port_priorities = [("UNSHIFTED_PRIORITY", "2"), ("MISMATCHED_PRIORITY", "0x80")];
    match port_priorities.iter().find(|(name, _)| has_feature(name)) {
        Some(&(_, priority)) => build
            .define("PORT_PRIORITY", priority)
            .define("SHIM_PATH", &*format!("{shim_path:?}"))
            .file("src/shim_with_port_priority.c"),
        None => build.file(&shim_path),
    };
    if has_feature("LTO") {
        // Only GCC can index and link its intermediate code, so rustc must not bundle the archive.
        build
            .flag("-flto")
            .archiver("arm-none-eabi-gcc-ar")
            .link_lib_modifier("-bundle");
    }
    build
        .includes([&kernel.join("include"), &port, &"src".into()])
        .file(kernel.join("timers.c"))
        .files(["tasks.c", "queue.c", "list.c", "stream_buffer.c"].map(|file| kernel.join(file)))
        .file(port.join("port.c"))
        .file("src/glue.c")
        .force_frame_pointer(false)
        .warnings_into_errors(true)
        .compile("freertos");

    if env::var("TARGET").unwrap().starts_with("thumb") {
        link_newlib(&build);
    }
    println!("cargo::rustc-check-cfg=cfg(smp)");
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed={shim_path}");
    println!("cargo::rerun-if-env-changed=FREERTOS_KERNEL");
}
