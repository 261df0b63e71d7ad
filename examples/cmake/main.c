// A button that an interrupt debounces, and a sensor that is sampled at a fixed rate.

#include "FreeRTOS.h"
#include "board.h"
#include "task.h"

#include "staticpool.h"

STATICPOOL_DECLARE_POOL(driver);
STATICPOOL_DECLARE_POOL(log);

struct device {
    const char *name;
    unsigned run_count;
    staticpool_work_t work;
};

static struct device button = {.name = "button"};

static void count_run(void *argument) {
    struct device *device = argument;
    device->run_count++;
}

static void handle_button_interrupt(void) {
    CHECK(staticpool_work_reschedule(&button.work, 20) == STATICPOOL_OK);
}

static void print_count(const char *name, unsigned count) {
    board_print(name);
    board_print(": ");
    board_print_number(count);
    board_print("\n");
}

static void log_device(void *argument) {
    const struct device *device = argument;
    print_count(device->name, device->run_count);
}

static void sample_sensor(void) {
    struct device sensor = {.name = "sensor"}; // This also zeroes the item.
    CHECK(staticpool_work_init(&sensor.work, STATICPOOL_GET_POOL(driver), count_run, &sensor) == STATICPOOL_OK);
    CHECK(staticpool_work_submit_at_fixed_rate(&sensor.work, 10, 10) == STATICPOOL_OK);
    vTaskDelay(pdMS_TO_TICKS(55));
    // The item may go out of scope only after this.
    CHECK(staticpool_work_cancel_and_wait(&sensor.work, STATICPOOL_FOREVER) == STATICPOOL_OK);
    log_device(&sensor);
}

static void run_application(void) {
    for (int bounce = 0; bounce < 5; bounce++) {
        board_raise_interrupt(handle_button_interrupt);
        vTaskDelay(pdMS_TO_TICKS(5));
    }
    sample_sensor();

    staticpool_stats_t stats;
    CHECK(staticpool_get_stats(STATICPOOL_GET_POOL(driver), &stats) == STATICPOOL_OK);
    print_count("completed", stats.completed);

    CHECK(staticpool_execute(STATICPOOL_GET_POOL(log), log_device, &button) == STATICPOOL_OK);
    vTaskDelay(pdMS_TO_TICKS(10));
}

int main(void) {
    CHECK(staticpool_start(STATICPOOL_GET_POOL(driver)) == STATICPOOL_OK);
    CHECK(staticpool_start(STATICPOOL_GET_POOL(log)) == STATICPOOL_OK);
    CHECK(staticpool_work_init(&button.work, STATICPOOL_GET_POOL(driver), count_run, &button) == STATICPOOL_OK);
    board_run_task(run_application);
}
