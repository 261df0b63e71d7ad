//! The board's side of the SMP port, and core affinity.

use board::Board;
use staticpool::backend::Cores;

// SAFETY: these match `smp_port` and `task.h`.
unsafe extern "C" {
    safe fn port_pend_switch();
    fn port_start_core();
    fn vTaskCoreAffinityGet(task: crate::Task) -> u32;
    fn vTaskCoreAffinitySet(task: crate::Task, core_mask: u32);
}

/// Runs `body` with the calling task pinned to one core.
pub fn run_on_core<R>(core_index: usize, body: impl FnOnce() -> R) -> R {
    assert!(core_index < 2);
    let task = crate::get_current_task();
    // SAFETY: the task exists, and both masks have a core.
    unsafe {
        let core_mask = vTaskCoreAffinityGet(task);
        vTaskCoreAffinitySet(task, 1 << core_index);
        let result = body();
        vTaskCoreAffinitySet(task, core_mask);
        result
    }
}

#[unsafe(no_mangle)]
extern "C" fn port_get_core_index() -> usize {
    board::get_core_index()
}

#[unsafe(no_mangle)]
extern "C" fn port_interrupt_core(core_index: usize) {
    Board::signal(core_index);
}

#[unsafe(no_mangle)]
extern "C" fn port_enable_core_interrupt() {
    board::enable(board::MAILBOX_IRQ.0, u8::MAX, || {
        board::clear_mailbox();
        port_pend_switch();
    });
}

#[unsafe(no_mangle)]
extern "C" fn port_start_second_core() {
    // SAFETY: the scheduler has chosen this core's first task.
    board::start_second_core(|| unsafe { port_start_core() });
}
