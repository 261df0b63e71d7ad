/* An SMP port for QEMU's mps2-an521: two Cortex-M33 cores in the secure state, with no FPU. The
 * kernel's own Cortex-M SMP port is for the RP2040, which QEMU does not emulate. */

#pragma once

#include <stdint.h>

typedef uint32_t StackType_t, UBaseType_t, TickType_t;
typedef int32_t BaseType_t;

#define portMAX_DELAY UINT32_MAX
#define portSTACK_GROWTH (-1)
#define portBYTE_ALIGNMENT 8
#define portTICK_TYPE_IS_ATOMIC 1
#define portCRITICAL_NESTING_IN_TCB 1
#define portTASK_FUNCTION_PROTO(name, argument) void name(void *argument)
#define portTASK_FUNCTION(name, argument) void name(void *argument)
#define portMEMORY_BARRIER() __asm volatile("dmb" ::: "memory")

static inline uint32_t port_swap_basepri(uint32_t value) {
    uint32_t previous;
    __asm volatile("mrs %0, basepri\nmsr basepri, %1\nisb" : "=&r"(previous) : "r"(value) : "memory");
    return previous;
}

static inline uint32_t port_read_ipsr(void) {
    uint32_t value;
    __asm volatile("mrs %0, ipsr" : "=r"(value));
    return value;
}

enum { PORT_TASK_LOCK, PORT_ISR_LOCK, PORT_LOCK_COUNT };
void port_acquire_lock(int lock_index);
void port_release_lock(int lock_index);
void port_pend_switch(void);

/* These are in smp.rs. */
BaseType_t port_get_core_index(void);
void port_interrupt_core(BaseType_t core_index);
void port_enable_core_interrupt(void);
void port_start_second_core(void);

#define portGET_CORE_ID() port_get_core_index()
#define portYIELD() port_pend_switch()
#define portYIELD_FROM_ISR(should_switch) ((should_switch) ? port_pend_switch() : (void)0)
#define portYIELD_CORE(core_index) port_interrupt_core(core_index)
#define portASSERT_IF_IN_ISR() configASSERT(port_read_ipsr() == 0)

#define portSET_INTERRUPT_MASK() port_swap_basepri(configMAX_SYSCALL_INTERRUPT_PRIORITY)
#define portCLEAR_INTERRUPT_MASK(previous) ((void)port_swap_basepri(previous))
#define portSET_INTERRUPT_MASK_FROM_ISR() portSET_INTERRUPT_MASK()
#define portCLEAR_INTERRUPT_MASK_FROM_ISR(previous) portCLEAR_INTERRUPT_MASK(previous)
#define portDISABLE_INTERRUPTS() ((void)portSET_INTERRUPT_MASK())
#define portENABLE_INTERRUPTS() portCLEAR_INTERRUPT_MASK(0)

#define portENTER_CRITICAL() vTaskEnterCritical()
#define portEXIT_CRITICAL() vTaskExitCritical()
#define portENTER_CRITICAL_FROM_ISR() vTaskEnterCriticalFromISR()
#define portEXIT_CRITICAL_FROM_ISR(previous) vTaskExitCriticalFromISR(previous)

/* The kernel passes the core's index from V11.2.0 on. */
#define portGET_TASK_LOCK(...) port_acquire_lock(PORT_TASK_LOCK)
#define portRELEASE_TASK_LOCK(...) port_release_lock(PORT_TASK_LOCK)
#define portGET_ISR_LOCK(...) port_acquire_lock(PORT_ISR_LOCK)
#define portRELEASE_ISR_LOCK(...) port_release_lock(PORT_ISR_LOCK)
