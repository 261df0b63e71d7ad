// A meter that sends lines such as "1234\n" on a UART. The interrupt only stores the bytes, and a work
// item parses them.

#include <stdatomic.h>

#include "staticpool.h"

STATICPOOL_DECLARE_POOL(drivers);

uint8_t uart_read_byte(void);
void gateway_store_meter_reading(uint32_t watt_hours);

#define RING_SIZE 64

static struct meter {
    uint8_t ring[RING_SIZE];
    atomic_uint write_count, read_count;
    uint32_t value;
    staticpool_work_t parser;
} meter;

static void parse_bytes(void *argument) {
    struct meter *self = argument;
    for (; self->read_count != self->write_count; self->read_count++) {
        uint8_t byte = self->ring[self->read_count % RING_SIZE];
        if (byte == '\n') {
            gateway_store_meter_reading(self->value);
            self->value = 0;
        } else {
            self->value = 10 * self->value + (byte - '0');
        }
    }
}

bool meter_init(void) {
    return staticpool_work_init(&meter.parser, STATICPOOL_GET_POOL(drivers), parse_bytes, &meter) == STATICPOOL_OK;
}

void meter_handle_interrupt(void) {
    uint8_t byte = uart_read_byte();
    if (meter.write_count - meter.read_count < RING_SIZE) {
        meter.ring[meter.write_count % RING_SIZE] = byte;
        meter.write_count++;
    }
    if (byte == '\n') {
        // It coalesces with a pending run, and fails only after a shutdown.
        (void)staticpool_work_submit(&meter.parser);
    }
}
