//! Compiles the C part of `gateway`.

fn main() {
    #[cfg(feature = "gateway")]
    cc::Build::new()
        .file("src/bin/gateway/meter.c")
        .include(std::env::var("DEP_STATICPOOL_INCLUDE").unwrap())
        .warnings_into_errors(true)
        .compile("meter");
    println!("cargo::rerun-if-changed=src/bin/gateway/meter.c");
}
