/* The spinlocks, task switch and tick of the SMP port. */

#include <stdatomic.h>
#include <stdbool.h>

#include "FreeRTOS.h"
#include "task.h"

#define ICSR (*(volatile uint32_t *)0xE000ED04)
#define SHPR3 (*(volatile uint32_t *)0xE000ED20)
#define LOWEST_PENDSV_AND_SYSTICK_PRIORITIES 0xFFFF0000
#define SYSTICK_CONTROL (*(volatile uint32_t *)0xE000E010)
#define SYSTICK_RELOAD (*(volatile uint32_t *)0xE000E014)

/* The first field of a task is its saved stack pointer. */
extern StackType_t **volatile pxCurrentTCBs[configNUMBER_OF_CORES];

/* Recursive spinlocks. `owner` is the index of the core that holds one, plus one. */
static struct {
    atomic_uint owner;
    unsigned depth;
} locks[PORT_LOCK_COUNT];

void port_acquire_lock(int lock_index) {
    unsigned owner = (unsigned)portGET_CORE_ID() + 1;
    atomic_uint *lock = &locks[lock_index].owner;
    if (atomic_load(lock) != owner) {
        while (atomic_load(lock) != 0 || !atomic_compare_exchange_weak(lock, &(unsigned){0}, owner)) {
        }
    }
    locks[lock_index].depth++;
}

void port_release_lock(int lock_index) {
    if (--locks[lock_index].depth == 0) {
        atomic_store(&locks[lock_index].owner, 0);
    }
}

void port_pend_switch(void) {
    enum { PENDSV_SET = 1 << 28 };
    ICSR = PENDSV_SET;
    __asm volatile("dsb\nisb" ::: "memory");
}

/* A saved context is r4 to r11, and then the exception frame. */
enum { FRAME_R0 = 8, FRAME_LR = 13, FRAME_PC, FRAME_XPSR, FRAME_WORDS };

StackType_t *pxPortInitialiseStack(StackType_t *top, TaskFunction_t entry, void *argument) {
    enum { THUMB_STATE = 1 << 24 };
    StackType_t *frame = top - FRAME_WORDS;
    frame[FRAME_R0] = (StackType_t)argument;
    frame[FRAME_LR] = 0;
    frame[FRAME_PC] = (StackType_t)entry & ~1u;
    frame[FRAME_XPSR] = THUMB_STATE;
    return frame;
}

/* Returns the stack pointer of the next task. A core's first switch has no task to save. */
__attribute__((used)) static StackType_t *switch_context(StackType_t *stack_pointer) {
    static bool is_started[configNUMBER_OF_CORES];
    BaseType_t core_index = portGET_CORE_ID();
    portDISABLE_INTERRUPTS();
    if (is_started[core_index]) {
        *pxCurrentTCBs[core_index] = stack_pointer;
        vTaskSwitchContext(core_index);
    }
    is_started[core_index] = true;
    stack_pointer = *pxCurrentTCBs[core_index];
    portENABLE_INTERRUPTS();
    return stack_pointer;
}

/* It returns to thread mode on the process stack. */
__attribute__((naked)) void xPortPendSVHandler(void) {
    __asm volatile("mrs r0, psp\n"
                   "stmdb r0!, {r4-r11}\n"
                   "bl switch_context\n"
                   "ldmia r0!, {r4-r11}\n"
                   "msr psp, r0\n"
                   "mvn lr, #2\n"
                   "bx lr");
}

void xPortSysTickHandler(void) {
    UBaseType_t previous = taskENTER_CRITICAL_FROM_ISR();
    portYIELD_FROM_ISR(xTaskIncrementTick());
    taskEXIT_CRITICAL_FROM_ISR(previous);
}

/* Switches the calling core to its first task. */
void port_start_core(void) {
    StackType_t discarded_registers[FRAME_R0];
    portDISABLE_INTERRUPTS();
    __asm volatile("msr psp, %0" ::"r"(discarded_registers + FRAME_R0) : "memory");
    SHPR3 = LOWEST_PENDSV_AND_SYSTICK_PRIORITIES;
    port_enable_core_interrupt();
    portYIELD();
    portENABLE_INTERRUPTS();
    for (;;) {
    }
}

BaseType_t xPortStartScheduler(void) {
    enum { ENABLED_WITH_INTERRUPT_ON_CORE_CLOCK = 7 };
    port_start_second_core();
    SHPR3 = LOWEST_PENDSV_AND_SYSTICK_PRIORITIES;
    SYSTICK_RELOAD = configCPU_CLOCK_HZ / configTICK_RATE_HZ - 1;
    SYSTICK_CONTROL = ENABLED_WITH_INTERRUPT_ON_CORE_CLOCK;
    port_start_core();
    return pdFAIL;
}

void vPortEndScheduler(void) {
    configASSERT(false);
}
