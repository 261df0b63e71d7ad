#include "board.h"

#include <stdint.h>
#include <string.h>

#include "FreeRTOS.h"
#include "task.h"

enum { SYS_OPEN = 0x01, SYS_WRITE = 0x05, SYS_EXIT_EXTENDED = 0x20 };

static uintptr_t call_host(uintptr_t operation, const uintptr_t *arguments) {
    register uintptr_t r0 __asm("r0") = operation;
    register const uintptr_t *r1 __asm("r1") = arguments;
    __asm volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static uintptr_t console;

void board_print(const char *text) {
    call_host(SYS_WRITE, (uintptr_t[]){console, (uintptr_t)text, strlen(text)});
}

void board_print_number(unsigned number) {
    if (number >= 10) {
        board_print_number(number / 10);
    }
    board_print((char[]){(char)('0' + number % 10), '\0'});
}

void board_exit(int status) {
    enum { APPLICATION_EXIT = 0x20026 };
    for (;;) {
        call_host(SYS_EXIT_EXTENDED, (uintptr_t[]){APPLICATION_EXIT, (uintptr_t)status});
    }
}

void board_fail(const char *message) {
    board_print(message);
    board_print("\n");
    board_exit(1);
}

void vApplicationStackOverflowHook(TaskHandle_t task, char *name) {
    (void)task;
    board_print("stack overflow in ");
    board_fail(name);
}

static void run_task(void *function) {
    ((void (*)(void))function)();
    board_exit(0);
}

void board_run_task(void (*function)(void)) {
    static StackType_t stack[1024];
    static StaticTask_t task;
    xTaskCreateStatic(run_task, "main", sizeof stack / sizeof *stack, (void *)function, 2, stack, &task);
    vTaskStartScheduler();
    board_fail("the scheduler did not start");
}

static void (*volatile interrupt_handler)(void);

static void handle_interrupt(void) {
    interrupt_handler();
}

void board_raise_interrupt(void (*handler)(void)) {
    interrupt_handler = handler;
    *(volatile uint8_t *)0xE000E400 = 0x80; // NVIC_IPR0
    *(volatile uint32_t *)0xE000E100 = 1;   // NVIC_ISER0
    *(volatile uint32_t *)0xE000E200 = 1;   // NVIC_ISPR0
    __asm volatile("dsb\nisb" ::: "memory");
}

int main(void);

void handle_reset(void) {
    enum { WRITE_MODE = 4 };
    extern char data_start[], data_end[], data_source[], bss_start[], bss_end[];
    memcpy(data_start, data_source, (uintptr_t)data_end - (uintptr_t)data_start);
    memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);
    console = call_host(SYS_OPEN, (uintptr_t[]){(uintptr_t) ":tt", WRITE_MODE, 3});
    board_exit(main());
}

static void handle_fault(void) {
    board_fail("hard fault");
}

void vPortSVCHandler(void), xPortPendSVHandler(void), xPortSysTickHandler(void);

// The index is the exception number minus one.
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    [0] = handle_reset,        [2] = handle_fault,         [10] = vPortSVCHandler,
    [13] = xPortPendSVHandler, [14] = xPortSysTickHandler, [15] = handle_interrupt,
};
