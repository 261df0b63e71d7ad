#pragma once

#include "board.h"

#define configASSERT(condition) CHECK(condition)
#define configCHECK_FOR_STACK_OVERFLOW 2
#define configCPU_CLOCK_HZ 25000000
#define configKERNEL_PROVIDED_STATIC_MEMORY 1
#define configMAX_PRIORITIES 4
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 0x40
#define configMINIMAL_STACK_SIZE 128
#define configSUPPORT_DYNAMIC_ALLOCATION 0
#define configSUPPORT_STATIC_ALLOCATION 1
#define configTASK_NOTIFICATION_ARRAY_ENTRIES 2
#define configTICK_RATE_HZ 1000
#define configTICK_TYPE_WIDTH_IN_BITS TICK_TYPE_WIDTH_32_BITS
#define configUSE_IDLE_HOOK 0
#define configUSE_PREEMPTION 1
#define configUSE_TICK_HOOK 0

#define INCLUDE_uxTaskGetStackHighWaterMark 1
#define INCLUDE_vTaskDelay 1
#define INCLUDE_vTaskSuspend 1
#define INCLUDE_xTaskGetCurrentTaskHandle 1
#define INCLUDE_xTaskGetSchedulerState 1
