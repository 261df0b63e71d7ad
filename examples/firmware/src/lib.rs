//! What several test programs share.

#![no_std]

#[cfg(feature = "backlog")]
pub mod flash;
pub mod harness;
#[cfg(target_arch = "arm")]
pub mod scheduling;
pub mod storm;
#[cfg(target_arch = "arm")]
pub mod uptime;
pub mod work_storm;

/// Runs `body` without moving to another core. Only a kernel can choose the core.
fn run_on_core(core_index: usize, body: impl FnOnce()) {
    cfg_select! {
        feature = "unchecked" => kernel::run_on_core(core_index, body),
        _ => {
            _ = core_index;
            body()
        }
    }
}

/// Runs `body` in an interrupt of the calling core, and returns when it has ended.
pub fn run_in_interrupt(body: &(dyn Fn() + Sync)) {
    run_on_core(board::get_core_index(), || board::run_in_interrupt(body));
}
