//! Tells the crate what stable Rust has no built-in way to ask about its target, and the FreeRTOS
//! settings.

use std::{env::var, path::Path};

fn main() {
    let target = var("TARGET").expect("cargo sets TARGET");
    let basepri_prefixes = ["thumbv7m-", "thumbv7em-", "thumbv8m.main-"];
    // With SMP, raising BASEPRI is not enough to lock.
    let is_smp = var("CARGO_FEATURE_FREERTOS_SMP").is_ok();
    let inline_lock_prefixes: &[&str] = if is_smp { &[] } else { &basepri_prefixes };
    let kinds: [(&str, &[&str]); 4] = [
        (
            "cortex_m",
            &["thumbv6m-", "thumbv7m-", "thumbv7em-", "thumbv8m."],
        ),
        ("basepri", &basepri_prefixes),
        ("freertos_inline_lock", inline_lock_prefixes),
        ("maybe_cortex_m7", &["thumbv7em-"]),
    ];
    for (kind, prefixes) in kinds {
        println!("cargo::rustc-check-cfg=cfg({kind})");
        if prefixes.iter().any(|prefix| target.starts_with(prefix)) {
            println!("cargo::rustc-cfg={kind}");
        }
    }

    // What is inlined depends on the goal of the profile.
    println!(r#"cargo::rustc-check-cfg=cfg(opt_goal, values("none", "size", "speed"))"#);
    let opt_goal = match var("OPT_LEVEL").as_deref() {
        Ok("0") => "none",
        Ok("s" | "z") => "size",
        _ => "speed",
    };
    println!(r#"cargo::rustc-cfg=opt_goal="{opt_goal}""#);

    let root = var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo::metadata=include={root}/include");
    println!("cargo::metadata=freertos_shim={root}/freertos/staticpool.c");
    // The same default as in that file.
    let default_task_bytes = match var("CARGO_CFG_TARGET_POINTER_WIDTH").as_deref() {
        Ok("64") => "320",
        _ => "160",
    };
    let task_bytes = var("STATICPOOL_TASK_BYTES").unwrap_or(default_task_bytes.into());
    println!("cargo::rustc-env=STATICPOOL_TASK_BYTES={task_bytes}");
    println!("cargo::rerun-if-env-changed=STATICPOOL_TASK_BYTES");

    // The published crate lacks most pages of the manual, so it cannot run their doctests.
    println!("cargo::rustc-check-cfg=cfg(published)");
    if Path::new(&root).join("Cargo.toml.orig").exists() {
        println!("cargo::rustc-cfg=published");
    }
}
