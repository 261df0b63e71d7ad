// QEMU's mps2-an385, with a console and an exit status through semihosting.

#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#define BOARD_STRINGIFY(text) #text
#define BOARD_LOCATION(line) __FILE__ ":" BOARD_STRINGIFY(line)

// Stops the program unless `condition` holds.
#define CHECK(condition) ((condition) ? (void)0 : board_fail("check failed at " BOARD_LOCATION(__LINE__)))

void board_print(const char *text);
void board_print_number(unsigned number);
__attribute__((noreturn)) void board_exit(int status);
__attribute__((noreturn)) void board_fail(const char *message);

// Creates a task of priority 2 that calls `function` and then exits QEMU, and starts the scheduler.
__attribute__((noreturn)) void board_run_task(void (*function)(void));

// Pends an interrupt that may call the kernel. It calls `handler` before this returns.
void board_raise_interrupt(void (*handler)(void));

#ifdef __cplusplus
}
#endif
