#pragma once

/* What staticpool requires. */
#define configSUPPORT_STATIC_ALLOCATION 1
#define INCLUDE_xTaskGetSchedulerState 1

/* What it uses if that is present. */
#if !ONE_NOTIFICATION
#define configTASK_NOTIFICATION_ARRAY_ENTRIES 2
#define INCLUDE_uxTaskGetStackHighWaterMark 1
#endif

/* Each target has its own port. */
#if defined(__riscv)
#define configCPU_CLOCK_HZ 10000000
#define configMTIME_BASE_ADDRESS 0x0200BFF8
#define configMTIMECMP_BASE_ADDRESS 0x02004000
#define configMINIMAL_STACK_SIZE 128
#define configISR_STACK_SIZE_WORDS 2048
#elif defined(__ARM_ARCH_8M_MAIN__)
#define configCPU_CLOCK_HZ 20000000
#define configMINIMAL_STACK_SIZE 128
#define configNUMBER_OF_CORES 2
#define configRUN_MULTIPLE_PRIORITIES 1
#define configUSE_CORE_AFFINITY 1
#define configUSE_PASSIVE_IDLE_HOOK 1
#elif defined(__arm__)
#define configCPU_CLOCK_HZ 25000000
#define configMINIMAL_STACK_SIZE 64
#define INCLUDE_vTaskSuspend 1
#else
#define configMINIMAL_STACK_SIZE 4096
#define configUSE_TICK_HOOK 1
#endif

#define configSUPPORT_DYNAMIC_ALLOCATION 0
#define configKERNEL_PROVIDED_STATIC_MEMORY 1
#define configTICK_RATE_HZ 1000
#define configMAX_PRIORITIES 5
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 0x40
#define configUSE_PREEMPTION (!COOPERATIVE)
#define configUSE_TICKLESS_IDLE TICKLESS
#define configUSE_IDLE_HOOK 1
#ifndef configUSE_TICK_HOOK
#define configUSE_TICK_HOOK 0
#endif
#define INCLUDE_vTaskDelay 1
#define INCLUDE_vTaskPrioritySet 1
#define INCLUDE_uxTaskPriorityGet 1

/* The tick count wraps 100 ticks after the start. */
#define configINITIAL_TICK_COUNT (-100)
#if TICKS16
#define configTICK_TYPE_WIDTH_IN_BITS TICK_TYPE_WIDTH_16_BITS
#else
#define configTICK_TYPE_WIDTH_IN_BITS TICK_TYPE_WIDTH_32_BITS
#endif

#if TICKLESS
void glue_count_sleep(void);
#define configPRE_SLEEP_PROCESSING(ticks) glue_count_sleep()
#endif

#if TIMERS
#define configUSE_TIMERS 1
#define configTIMER_TASK_PRIORITY 2
#define configTIMER_TASK_STACK_DEPTH 512
#define configTIMER_QUEUE_LENGTH 8
#define INCLUDE_xTimerPendFunctionCall 1
#endif

#if CHECKS
void kernel_failed(const char *location, int line);
#define configASSERT(condition) ((condition) ? (void)0 : kernel_failed(__FILE_NAME__, __LINE__))
#define configCHECK_FOR_STACK_OVERFLOW 2
#else
#define configCHECK_HANDLER_INSTALLATION 0
#endif

/* The names that cortex-m-rt puts in the vector table. */
#define vPortSVCHandler SVCall
#define xPortPendSVHandler PendSV
#define xPortSysTickHandler SysTick
