// Every function of the API on FreeRTOS, from a task, an interrupt and a job. QEMU derives the time
// from the instruction count, so the load of the host changes no result.

#include <string.h>

#include "FreeRTOS.h"
#include "board.h"
#include "staticpool.h"
#include "task.h"

#define CHECK_OK(call) CHECK((call) == STATICPOOL_OK)

STATICPOOL_DECLARE_POOL(driver);
STATICPOOL_DECLARE_POOL(log);

// Its workers preempt the test's task.
static const staticpool_t *const driver_pool = STATICPOOL_GET_POOL(driver);
// It has no timers, and its worker runs only while the test's task is blocked.
static const staticpool_t *const log_pool = STATICPOOL_GET_POOL(log);

static staticpool_work_t work;
static unsigned run_count;

static void increment_counter(void *counter) {
    ++*(unsigned *)counter;
}

static void reset_work(staticpool_function_t handler) {
    CHECK_OK(staticpool_work_init(&work, driver_pool, handler, &run_count));
    run_count = 0;
}

static staticpool_work_state_t get_state(void) {
    staticpool_work_state_t state;
    CHECK_OK(staticpool_work_get_state(&work, &state));
    return state;
}

static void test_before_start(void) {
    CHECK(staticpool_execute(log_pool, increment_counter, &run_count) == STATICPOOL_NO_WORKER);
    CHECK(staticpool_work_submit(&work) == STATICPOOL_UNINITIALIZED);
    CHECK_OK(staticpool_start(driver_pool));
    CHECK_OK(staticpool_start(log_pool));
    reset_work(increment_counter);
    CHECK_OK(staticpool_work_submit_after(&work, 5));
    CHECK_OK(staticpool_work_cancel_and_wait(&work, 0));
    CHECK_OK(staticpool_work_submit(&work));
    CHECK(staticpool_work_flush(&work, STATICPOOL_FOREVER) == STATICPOOL_WOULD_DEADLOCK);
}

static void test_invalid_arguments(void) {
    CHECK(staticpool_work_submit(NULL) == STATICPOOL_NULL_POINTER);
    CHECK(staticpool_execute(log_pool, NULL, NULL) == STATICPOOL_NULL_POINTER);
    CHECK(staticpool_poll(log_pool, NULL) == STATICPOOL_NOT_POLLED);
    staticpool_work_t copy = work;
    CHECK(staticpool_work_submit(&copy) == STATICPOOL_UNINITIALIZED);
    CHECK(staticpool_work_init(&copy, log_pool, increment_counter, NULL) == STATICPOOL_NO_TIMERS);
}

static void fill_log_pool(void) {
    staticpool_status_t status;
    do {
        status = staticpool_execute(log_pool, increment_counter, &run_count);
    } while (status == STATICPOOL_OK);
    CHECK(status == STATICPOOL_FULL && run_count == 0);
    staticpool_stats_t stats;
    CHECK_OK(staticpool_get_stats(log_pool, &stats));
    CHECK(stats.accepted == 5 && stats.queued == 4 && stats.rejected == 2 && stats.time_blocked_ns == 0);
}

static void test_execute_from_interrupt(void) {
    run_count = 0;
    board_raise_interrupt(fill_log_pool);
    vTaskDelay(5);
    CHECK(run_count == 5);
}

static void submit_in_interrupt(void) {
    CHECK_OK(staticpool_work_submit_after(&work, 100));
    CHECK(get_state() == STATICPOOL_WORK_DELAYED);
    CHECK_OK(staticpool_work_cancel_and_wait(&work, STATICPOOL_FOREVER));
    reset_work(increment_counter);
    CHECK_OK(staticpool_work_submit(&work));
    CHECK_OK(staticpool_work_submit(&work));
    CHECK(get_state() == STATICPOOL_WORK_QUEUED && run_count == 0);
    CHECK(staticpool_work_init(&work, driver_pool, increment_counter, NULL) == STATICPOOL_IN_USE);
    CHECK(staticpool_work_flush(&work, STATICPOOL_FOREVER) == STATICPOOL_WOULD_DEADLOCK);
}

static void test_work_from_interrupt(void) {
    reset_work(increment_counter);
    board_raise_interrupt(submit_in_interrupt);
    CHECK(run_count == 1 && get_state() == STATICPOOL_WORK_IDLE);
}

static void test_delays(void) {
    reset_work(increment_counter);
    CHECK_OK(staticpool_work_submit_after(&work, 10));
    CHECK_OK(staticpool_work_reschedule(&work, 30));
    vTaskDelay(25);
    CHECK(run_count == 0);
    vTaskDelay(10);
    CHECK(run_count == 1);

    staticpool_cancel_t result;
    CHECK_OK(staticpool_work_submit_after(&work, 10));
    CHECK_OK(staticpool_work_cancel(&work, &result));
    CHECK(result == STATICPOOL_CANCEL_REMOVED);
    CHECK_OK(staticpool_work_submit_after(&work, STATICPOOL_FOREVER));
    CHECK_OK(staticpool_work_flush(&work, 100));
    CHECK(run_count == 2);
}

static void run_for_ten_ticks(void *counter) {
    increment_counter(counter);
    vTaskDelay(10);
}

static void test_periodic_schedules(void) {
    reset_work(run_for_ten_ticks);
    CHECK_OK(staticpool_work_submit_at_fixed_rate(&work, 0, 20));
    vTaskDelay(75);
    CHECK_OK(staticpool_work_cancel_and_wait(&work, 100));
    CHECK(run_count == 4);

    reset_work(run_for_ten_ticks);
    CHECK_OK(staticpool_work_submit_with_fixed_delay(&work, 0, 20));
    vTaskDelay(80);
    CHECK_OK(staticpool_work_cancel_and_wait(&work, 100));
    CHECK(run_count == 3);
}

static void run_until_cancelled(void *counter) {
    CHECK(staticpool_work_flush(&work, STATICPOOL_FOREVER) == STATICPOOL_WOULD_DEADLOCK);
    CHECK(staticpool_work_init(&work, driver_pool, increment_counter, NULL) == STATICPOOL_IN_USE);
    for (bool is_cancelled = false; !is_cancelled; vTaskDelay(10)) {
        CHECK_OK(staticpool_work_is_cancelled(&work, &is_cancelled));
    }
    CHECK(staticpool_work_submit(&work) == STATICPOOL_CANCELLED);
    increment_counter(counter);
}

static void cancel_in_interrupt(void) {
    CHECK(staticpool_work_cancel_and_wait(&work, STATICPOOL_FOREVER) == STATICPOOL_WOULD_DEADLOCK);
}

static void test_waits_for_running_item(void) {
    reset_work(run_until_cancelled);
    CHECK_OK(staticpool_work_submit(&work));
    CHECK(get_state() == STATICPOOL_WORK_RUNNING);
    CHECK(staticpool_work_flush(&work, 2) == STATICPOOL_TIMED_OUT);
    board_raise_interrupt(cancel_in_interrupt);
    CHECK_OK(staticpool_work_cancel_and_wait(&work, STATICPOOL_FOREVER));
    CHECK(run_count == 1 && get_state() == STATICPOOL_WORK_IDLE);
}

// The pool would fault if it followed a pointer in the overwritten item.
static void test_storage_reuse(void) {
    reset_work(increment_counter);
    CHECK_OK(staticpool_work_submit_after(&work, 20));
    staticpool_work_t temporary;
    memset(&temporary, 0xA5, sizeof temporary);
    CHECK_OK(staticpool_work_init(&temporary, driver_pool, increment_counter, &run_count));
    CHECK_OK(staticpool_work_submit_after(&temporary, 10));
    vTaskDelay(2);
    CHECK_OK(staticpool_work_cancel_and_wait(&temporary, 0));
    memset(&temporary, 0xA5, sizeof temporary);
    vTaskDelay(30);
    CHECK(run_count == 1 && staticpool_work_submit(&temporary) == STATICPOOL_UNINITIALIZED);
}

static void run_tests(void) {
    CHECK(run_count == 1); // This is the run that was submitted before the scheduler started.
    test_invalid_arguments();
    test_execute_from_interrupt();
    test_work_from_interrupt();
    test_delays();
    test_periodic_schedules();
    test_waits_for_running_item();
    test_storage_reuse();
#ifdef __cplusplus
    board_print("passed in C++\n");
#else
    board_print("passed in C\n");
#endif
}

int main(void) {
    test_before_start();
    board_run_task(run_tests);
}
