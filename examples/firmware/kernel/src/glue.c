/* The application's side of the kernel, and the calls that are macros or depend on the tick width. */

#include <stdbool.h>

#include "FreeRTOS.h"
#include "queue.h"
#include "stream_buffer.h"
#include "task.h"

#ifdef __unix__
#include <unistd.h>
#define wait_for_interrupt() pause()
#else
#define wait_for_interrupt() __asm volatile("wfi")
#endif

static volatile uint32_t idle_count;

void vApplicationIdleHook(void) {
    idle_count++;
    /* A tickless kernel sleeps after this hook returns. */
    if (!configUSE_TICKLESS_IDLE) {
        wait_for_interrupt();
    }
}

#if configNUMBER_OF_CORES > 1
void vApplicationPassiveIdleHook(void) {
    wait_for_interrupt();
}
#endif

#ifdef __riscv
void freertos_risc_v_trap_handler(void);
void DefaultHandler(void);
void ExceptionHandler(void);

void freertos_risc_v_application_interrupt_handler(void) {
    DefaultHandler();
}

void freertos_risc_v_application_exception_handler(void) {
    ExceptionHandler();
}
#endif

#if CHECKS
void vApplicationStackOverflowHook(TaskHandle_t task, char *name) {
    (void)task;
    kernel_failed(name, 0);
}
#endif

uint32_t glue_get_idle_count(void) {
    return idle_count;
}

static volatile uint32_t sleep_count;

void glue_count_sleep(void) {
    sleep_count++;
}

uint32_t glue_get_sleep_count(void) {
    return sleep_count;
}

void glue_run(TaskFunction_t main, void *argument, uint32_t priority) {
    static StackType_t stack[16384];
    static StaticTask_t task;
    xTaskCreateStatic(main, "main", sizeof stack / sizeof *stack, argument, priority, stack, &task);
#ifdef __riscv
    __asm volatile("csrw mtvec, %0" ::"r"(freertos_risc_v_trap_handler));
#endif
    vTaskStartScheduler();
}

void glue_delay(uint32_t ticks) {
    vTaskDelay(ticks);
}

uint32_t glue_get_tick_count(void) {
    return xTaskGetTickCount();
}

void glue_set_priority(uint32_t priority) {
    vTaskPrioritySet(NULL, priority);
}

void glue_yield(void) {
    taskYIELD();
}

void glue_enter_critical(void) {
    taskENTER_CRITICAL();
}

void glue_exit_critical(void) {
    taskEXIT_CRITICAL();
}

uint32_t glue_take_notification(uint32_t ticks) {
    return ulTaskNotifyTake(pdTRUE, ticks);
}

/* Returns whether a notification was pending. */
bool glue_clear_notification_state(void) {
    return xTaskNotifyStateClear(NULL);
}

void glue_give_notification(TaskHandle_t task) {
    xTaskNotifyGive(task);
}

static StreamBufferHandle_t get_stream(void) {
    static StreamBufferHandle_t handle;
    static StaticStreamBuffer_t buffer;
    static uint8_t bytes[8];
    taskENTER_CRITICAL();
    if (handle == NULL) {
        handle = xStreamBufferCreateStatic(sizeof bytes, 1, bytes, &buffer);
    }
    taskEXIT_CRITICAL();
    return handle;
}

void glue_send_byte(uint8_t byte) {
    xStreamBufferSend(get_stream(), &byte, 1, portMAX_DELAY);
}

/* Returns 0 if the wait ends without a byte. */
uint8_t glue_receive_byte(void) {
    uint8_t byte = 0;
    xStreamBufferReceive(get_stream(), &byte, 1, portMAX_DELAY);
    return byte;
}
