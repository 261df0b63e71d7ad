//! defmt over semihosting, and a panic handler that fails the run.

use defmt_semihosting as _;

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    crate::exit(1)
}

#[defmt::panic_handler]
fn defmt_panic() -> ! {
    crate::exit(1)
}
