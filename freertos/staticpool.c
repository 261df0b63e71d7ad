/* The FreeRTOS side of staticpool. Compile it with the kernel, against the same FreeRTOSConfig.h.
 *
 * Rust sees only these functions, so nothing there depends on the kernel's macros or layouts.
 *
 * The pool's lock masks interrupts, so its holder calls the kernel as an interrupt does, with the
 * FromISR functions. Each architecture supplies only the mask and the detection of interrupts. */

#if defined(__STRICT_ANSI__) && defined(__unix__) && !defined(_POSIX_C_SOURCE)
#define _POSIX_C_SOURCE 200809L
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "FreeRTOS.h"
#include "task.h"

/* ---- Settings ---- */

/* The bytes reserved for a StaticTask_t in each worker slot. To change it, define it here and set the
 * environment variable of the same name for cargo. If the two differ, linking fails. */
#ifndef STATICPOOL_TASK_BYTES
#if UINTPTR_MAX > UINT32_MAX
#define STATICPOOL_TASK_BYTES 320
#else
#define STATICPOOL_TASK_BYTES 160
#endif
#endif

/* The notification index that is reserved for the pool. Without one, tasks block on semaphores. */
#if !defined(STATICPOOL_NOTIFY_INDEX) && defined(ulTaskNotifyTakeIndexed) && configUSE_TASK_NOTIFICATIONS == 1 && \
    configTASK_NOTIFICATION_ARRAY_ENTRIES > 1
#define STATICPOOL_NOTIFY_INDEX (configTASK_NOTIFICATION_ARRAY_ENTRIES - 1)
#endif

#if defined(configNUMBER_OF_CORES) && configNUMBER_OF_CORES > 1
#define IS_SMP 1
#else
#define IS_SMP 0
#endif

#if defined(portTICK_RATE_MICROSECONDS) && (defined(__unix__) || defined(__APPLE__))
#define IS_POSIX
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define IS_CORTEX_M
#elif defined(__riscv)
#define IS_RISC_V
#else
#error "staticpool: use a Cortex-M port, the RISC-V port or the POSIX port of FreeRTOS"
#endif

#if tskKERNEL_VERSION_MAJOR * 10000 + tskKERNEL_VERSION_MINOR * 100 + tskKERNEL_VERSION_BUILD < 100301
#error "staticpool: use FreeRTOS V10.3.1 or later"
#endif
/* The SMP branch of V10 has configNUM_CORES, and other critical sections. */
#if tskKERNEL_VERSION_MAJOR < 11 && (IS_SMP || (defined(configNUM_CORES) && configNUM_CORES > 1))
#error "staticpool: SMP needs FreeRTOS V11.0.0 or later"
#endif
#if IS_SMP && !defined(IS_CORTEX_M)
#error "staticpool: set configNUMBER_OF_CORES to 1, since SMP needs a Cortex-M port"
#endif

#define REQUIRE(condition, message) _Static_assert(condition, "staticpool: " message)

REQUIRE(configSUPPORT_STATIC_ALLOCATION == 1, "set configSUPPORT_STATIC_ALLOCATION to 1");
REQUIRE(INCLUDE_xTaskGetSchedulerState == 1 || configUSE_TIMERS == 1, "set INCLUDE_xTaskGetSchedulerState to 1");
REQUIRE(INCLUDE_xTaskGetCurrentTaskHandle == 1 || IS_SMP || (tskKERNEL_VERSION_MAJOR == 10 && configUSE_MUTEXES == 1),
        "set INCLUDE_xTaskGetCurrentTaskHandle to 1");
REQUIRE(portUSING_MPU_WRAPPERS == 0, "use a port without the MPU, or set configENABLE_MPU to 0");
REQUIRE(configMAX_TASK_NAME_LEN >= 8, "set configMAX_TASK_NAME_LEN to 8 or more");
REQUIRE(sizeof(StaticTask_t) <= STATICPOOL_TASK_BYTES && _Alignof(StaticTask_t) <= 8,
        "StaticTask_t does not fit in a worker slot: raise STATICPOOL_TASK_BYTES");

/* ---- Architectures ----
 *
 * raise_mask masks every interrupt that may call the kernel, and returns 0 unless they were masked
 * already. restore_mask takes that value. is_in_interrupt is for the calling core. */

#if defined(IS_CORTEX_M)

static inline uint32_t read_exception_number(void) {
    uint32_t exception;
    __asm volatile("mrs %0, ipsr" : "=r"(exception));
    return exception;
}

#if __ARM_ARCH_ISA_THUMB == 2

/* Returns the value that the port writes to BASEPRI. */
static uint32_t get_port_ceiling(void) {
    static volatile uint8_t cached_ceiling;
    uint32_t ceiling = cached_ceiling;
    if (ceiling == 0) {
        uint32_t previous = portSET_INTERRUPT_MASK_FROM_ISR();
        __asm volatile("mrs %0, basepri" : "=r"(ceiling)::"memory");
        portCLEAR_INTERRUPT_MASK_FROM_ISR(previous);
        cached_ceiling = (uint8_t)ceiling;
    }
    return ceiling;
}

/* Asserts that the port's mask excludes the caller. The port's own check would accept every system
 * exception, and before the scheduler starts it accepts every priority and rejects valid groupings. */
static inline void assert_caller_priority(void) {
#if configASSERT_DEFINED
    enum { FIRST_CONFIGURABLE = 4, FIRST_INTERRUPT = 16 };
    const volatile uint8_t *const system_priorities = (const volatile uint8_t *)0xE000ED18;
    const volatile uint8_t *const interrupt_priorities = (const volatile uint8_t *)0xE000E400;
    uint32_t exception = read_exception_number();
    if (exception != 0) {
        /* NMI and HardFault are more urgent than any configurable priority. */
        uint32_t priority = exception >= FIRST_INTERRUPT      ? interrupt_priorities[exception - FIRST_INTERRUPT]
                            : exception >= FIRST_CONFIGURABLE ? system_priorities[exception - FIRST_CONFIGURABLE]
                                                              : 0;
        /* If this fails, an interrupt above configMAX_SYSCALL_INTERRUPT_PRIORITY has called a pool. */
        configASSERT(priority >= get_port_ceiling());
    }
#endif
}

#else

/* Without BASEPRI, the port's mask excludes every interrupt. */
static inline void assert_caller_priority(void) {}

#endif

#if __ARM_ARCH_ISA_THUMB == 2 && !IS_SMP

#define HAS_INLINE_LOCK

/* The value to which Rust raises BASEPRI inline, or 0 if it must call the next function. A
 * setting below 16 has no bit that a chip with four priority bits implements, so it may be a level
 * that the port shifts, as Nordic's does. With configASSERT, the call checks the caller's priority. */
#define INLINE_CEILING \
    (configASSERT_DEFINED || configMAX_SYSCALL_INTERRUPT_PRIORITY < 16 ? 0 : configMAX_SYSCALL_INTERRUPT_PRIORITY)

/* Also defines a symbol whose address is INLINE_CEILING. Link-time optimization cannot see that
 * definition, so it must be in a function that is never discarded. An SMP kernel has neither
 * symbol, so the name of the function is the linker's error message for a missing cargo feature. */
__attribute__((used)) uint32_t staticpool_get_ceiling_unless_smp_which_needs_feature_freertos_smp(void) {
    __asm(".global staticpool_ceiling\n.set staticpool_ceiling, %c0" ::"i"(INLINE_CEILING));
    assert_caller_priority();
    return get_port_ceiling();
}

/* Returns whether the pool's lock masks the same interrupts as the port. */
static bool is_lock_valid(void) {
    uint32_t port_ceiling = get_port_ceiling(), lock_ceiling = port_ceiling;
    if (INLINE_CEILING != 0) {
        /* BASEPRI drops the bits that the chip does not implement. */
        uint32_t primask, basepri;
        __asm volatile("mrs %1, primask\n"
                       "cpsid i\n"
                       "mrs %2, basepri\n"
                       "msr basepri, %3\n"
                       "mrs %0, basepri\n"
                       "msr basepri, %2\n"
                       "msr primask, %1"
                       : "=&r"(lock_ceiling), "=&r"(primask), "=&r"(basepri)
                       : "r"(INLINE_CEILING));
    }
    return port_ceiling != 0 && lock_ceiling == port_ceiling;
}

#endif

static inline uint32_t raise_mask(void) {
    assert_caller_priority();
    return portSET_INTERRUPT_MASK_FROM_ISR();
}

static inline void restore_mask(uint32_t previous) {
    portCLEAR_INTERRUPT_MASK_FROM_ISR(previous);
}

static inline bool is_in_interrupt(void) {
    return read_exception_number() != 0;
}

#elif defined(IS_RISC_V)

/* The port's FromISR functions mask nothing, since its interrupts do not nest. */
enum { MSTATUS_MIE = 8 };

static inline uint32_t raise_mask(void) {
    uintptr_t status;
    __asm volatile("csrrci %0, mstatus, %1" : "=r"(status) : "i"(MSTATUS_MIE) : "memory");
    return ~status & MSTATUS_MIE;
}

static inline void restore_mask(uint32_t previous) {
    __asm volatile("csrs mstatus, %0" ::"r"((uintptr_t)(previous ^ MSTATUS_MIE)) : "memory");
}

/* No register tells an interrupt from a critical section, but the port's trap handler has its own stack. */
static inline bool is_in_interrupt(void) {
#if defined(STATICPOOL_IS_IN_INTERRUPT)
    return STATICPOOL_IS_IN_INTERRUPT();
#elif defined(configISR_STACK_SIZE_WORDS)
    extern const StackType_t xISRStackTop;
    uintptr_t stack_pointer;
    __asm volatile("mv %0, sp" : "=r"(stack_pointer));
    return xISRStackTop - stack_pointer < (configISR_STACK_SIZE_WORDS & ~portBYTE_ALIGNMENT_MASK) * sizeof(StackType_t);
#else
#error "staticpool: set configISR_STACK_SIZE_WORDS, or define STATICPOOL_IS_IN_INTERRUPT()"
#endif
}

#elif defined(IS_POSIX)

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_t startup_thread;

static void record_startup_thread(void) {
    startup_thread = pthread_self();
}

/* The port runs one task's thread at a time, and its critical sections only block signals. Any other
 * thread would therefore race with both the pool and the kernel. */
static void abort_if_foreign_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const pthread_t *expected = &startup_thread;
    if (xTaskGetSchedulerState() == taskSCHEDULER_NOT_STARTED) {
        pthread_once(&once, record_startup_thread);
    } else {
        /* The port stores a task's thread above the top of its stack, the first field of a task. */
        expected = (const pthread_t *)(*(StackType_t **)xTaskGetCurrentTaskHandle() + 1);
    }
    if (!pthread_equal(*expected, pthread_self())) {
        fputs("staticpool: a thread that is not a FreeRTOS task has called a pool\n", stderr);
        abort();
    }
}

/* The port's FromISR functions mask nothing, and its critical sections unblock every signal, even in a
 * handler. These hold the outermost caller's signal mask. */
static sigset_t outer_signals;
static unsigned mask_depth;

static uint32_t raise_mask(void) {
    sigset_t all_signals, previous_signals;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_BLOCK, &all_signals, &previous_signals);
    abort_if_foreign_thread();
    if (mask_depth++ == 0) {
        outer_signals = previous_signals;
    }
    return (uint32_t)sigismember(&previous_signals, SIGALRM);
}

static void restore_mask(uint32_t previous) {
    (void)previous;
    if (--mask_depth == 0) {
        pthread_sigmask(SIG_SETMASK, &outer_signals, NULL);
    }
}

/* A signal handler cannot be told from a critical section, since both block the tick. */
static bool is_in_interrupt(void) {
    uint32_t previous = raise_mask();
    restore_mask(previous);
    return previous != 0 && xTaskGetSchedulerState() != taskSCHEDULER_NOT_STARTED;
}

#endif

/* ---- The lock ---- */

#ifndef IS_CORTEX_M
/* Without PendSV a yield takes effect at once, so a task must unlock first. */
static bool is_switch_deferred;
#endif

/* With SMP a task takes the lock as an interrupt does, because the end of a task's critical section
 * would unmask interrupts that its caller had masked. The kernel reads the core's id before it raises
 * the mask, and raises none before the scheduler starts, so the mask is raised first. */
uint32_t staticpool_lock(void) {
    uint32_t previous = raise_mask();
#if IS_SMP
    (void)taskENTER_CRITICAL_FROM_ISR();
#endif
    return previous;
}

void staticpool_unlock(uint32_t previous) {
#if IS_SMP
    taskEXIT_CRITICAL_FROM_ISR(previous);
#endif
#ifdef IS_CORTEX_M
    restore_mask(previous);
#else
    /* If the caller remains masked, the kernel's own record of the switch takes effect at the next tick. */
    bool should_yield = is_switch_deferred && previous == 0;
    is_switch_deferred = false;
    restore_mask(previous);
    if (should_yield) {
        taskYIELD();
    }
#endif
}

/* Called with the lock held. A cooperative kernel switches only when the running task blocks or
 * yields, but its FromISR functions still report a woken task of higher priority. */
static inline void request_switch(BaseType_t should_switch) {
#if !configUSE_PREEMPTION
    (void)should_switch;
#elif defined(IS_CORTEX_M)
    portYIELD_FROM_ISR(should_switch);
#else
#ifdef IS_RISC_V
    /* It only selects the task to which the trap handler returns, so a task must not call it. */
    if (is_in_interrupt()) {
        portYIELD_FROM_ISR(should_switch);
        return;
    }
#endif
    is_switch_deferred |= should_switch != pdFALSE;
#endif
}

/* ---- The caller ---- */

__attribute__((always_inline)) static inline bool is_masked(void) {
    uint32_t previous = raise_mask(), primask = 0;
    restore_mask(previous);
#ifdef IS_CORTEX_M
    __asm volatile("mrs %0, primask" : "=r"(primask));
#endif
    return previous != 0 || primask != 0;
}

/* With SMP, xTaskGetSchedulerState enters a task's critical section. That also waits for any other core
 * that has suspended the scheduler. */
static inline bool can_get_scheduler_state(void) {
    return !IS_SMP || (!is_in_interrupt() && !is_masked());
}

bool staticpool_is_in_interrupt(void) {
    return is_in_interrupt();
}

/* Returns NULL until the scheduler has started. Only a single-core kernel selects a task before that. */
TaskHandle_t staticpool_get_current_task(void) {
    return !IS_SMP && xTaskGetSchedulerState() == taskSCHEDULER_NOT_STARTED ? NULL : xTaskGetCurrentTaskHandle();
}

/* A single-core kernel's result is meaningful only outside an interrupt. One copy saves flash. */
__attribute__((noinline)) bool staticpool_can_block(void) {
    return !is_masked() && can_get_scheduler_state() && xTaskGetSchedulerState() == taskSCHEDULER_RUNNING;
}

/* ---- Tasks ---- */

/* Creating a task ends a critical section, which would unmask interrupts that the caller had masked. */
bool staticpool_can_create_task(void) {
    return !is_in_interrupt() && (staticpool_get_current_task() == NULL || !is_masked());
}

/* The byte that the kernel's own stack checks expect, in each byte of a word. */
#define UNUSED_STACK_WORD ((StackType_t)-1 / 0xFF * 0xA5)

static inline bool is_stack_depth_valid(size_t depth) {
#ifdef IS_POSIX
    /* The port's minimum is that of a thread, which has a stack of its own. */
    return depth == (configSTACK_DEPTH_TYPE)depth;
#else
    return depth >= configMINIMAL_STACK_SIZE && depth == (configSTACK_DEPTH_TYPE)depth;
#endif
}

#define PASTE(a, b) a##b
#define CREATE(bytes) PASTE(staticpool_create_, bytes)

/* Returns false, and creates nothing, if the priority, the stack or the pool's lock is invalid. */
bool CREATE(STATICPOOL_TASK_BYTES)(TaskFunction_t entry, void *argument, const char *pool_name,
                                   size_t pool_name_length, uint32_t worker_index, uint32_t priority,
                                   StackType_t *stack, size_t stack_bytes, StaticTask_t *task) {
    size_t depth = stack_bytes / sizeof(StackType_t);
    if (priority >= configMAX_PRIORITIES || !is_stack_depth_valid(depth)) {
        return false;
    }
#ifdef HAS_INLINE_LOCK
    if (!is_lock_valid()) {
        return false;
    }
#endif
#if !INCLUDE_uxTaskGetStackHighWaterMark
    for (size_t index = 0; index < depth; index++) {
        stack[index] = UNUSED_STACK_WORD;
    }
#endif
    /* Written backwards, so that pool_name is truncated, not worker_index. */
    char name[configMAX_TASK_NAME_LEN];
    char *name_start = name + sizeof name;
    *--name_start = '\0';
    do {
        *--name_start = (char)('0' + worker_index % 10);
    } while (worker_index /= 10);
    *--name_start = '-';
    size_t name_capacity = (size_t)(name_start - name);
    for (size_t length = pool_name_length < name_capacity ? pool_name_length : name_capacity; length > 0;) {
        *--name_start = pool_name[--length];
    }
#ifdef IS_POSIX
    /* The port calls malloc here and in each new thread, so a task switch inside it could deadlock. */
    vTaskSuspendAll();
#endif
    bool is_created = xTaskCreateStatic(entry, name_start, depth, argument, priority, stack, task) != NULL;
#ifdef IS_POSIX
    (void)xTaskResumeAll();
#endif
    return is_created;
}

#if IS_SMP
#define ALL_CORES (UINT32_MAX >> (32 - configNUMBER_OF_CORES))
#else
#define ALL_CORES 1u
#endif

#if IS_SMP && configUSE_CORE_AFFINITY == 1
#define HAS_AFFINITY 1
#else
#define HAS_AFFINITY 0
#endif

bool staticpool_is_affinity_valid(uint32_t core_mask) {
    return HAS_AFFINITY ? core_mask != 0 && (core_mask & ~ALL_CORES) == 0 : core_mask == ALL_CORES;
}

void staticpool_set_affinity(TaskHandle_t task, uint32_t core_mask) {
#if HAS_AFFINITY
    vTaskCoreAffinitySet(task, core_mask);
#else
    (void)task, (void)core_mask;
#endif
}

/* Returns SIZE_MAX if the task does not run on `stack`. Its initial frame ends the search. */
size_t staticpool_get_unused_stack(const volatile StackType_t *stack) {
#ifdef IS_POSIX
    (void)stack;
    return SIZE_MAX;
#else
    size_t depth = 0;
    while (stack[depth] == UNUSED_STACK_WORD) {
        depth++;
    }
    return depth * sizeof(StackType_t);
#endif
}

/* ---- Time ---- */

uint32_t staticpool_get_tick_rate(void) {
    return configTICK_RATE_HZ > 0 ? configTICK_RATE_HZ : 1;
}

/* Returns a count of ticks that does not wrap. The kernel's count may start just before it wraps, and
 * one of less than 64 bits is extended with the overflow count. */
uint64_t staticpool_read_ticks(void) {
    TimeOut_t now;
    uint32_t previous = staticpool_lock();
    vTaskInternalSetTimeOutState(&now);
    staticpool_unlock(previous);
    if (sizeof(TickType_t) == sizeof(uint64_t)) {
        return now.xTimeOnEntering - (TickType_t)configINITIAL_TICK_COUNT;
    }
    return (uint64_t)(UBaseType_t)now.xOverflowCount << (8 * sizeof(TickType_t) % 64) | now.xTimeOnEntering;
}

/* While the scheduler is suspended, the kernel adds elapsed ticks to its count only later. The idle
 * task suspends it for a tickless sleep, so the interrupt that ends one sees the count of its start. */
bool staticpool_is_tick_count_stale(void) {
    return !can_get_scheduler_state() || xTaskGetSchedulerState() == taskSCHEDULER_SUSPENDED;
}

/* UINT32_MAX waits indefinitely. Any other timeout above the kernel's range ends early. */
static inline TickType_t to_kernel_ticks(uint32_t ticks) {
    TickType_t max_ticks = portMAX_DELAY;
    return ticks == UINT32_MAX ? max_ticks : ticks < max_ticks ? (TickType_t)ticks : max_ticks - 1;
}

/* ---- Blocking ----
 *
 * A signal wakes one task, and leaves the notifications of jobs and stream buffers unchanged. A wait
 * token identifies one wait of a task that is not parking. give_signal and staticpool_notify are called
 * with the lock held. */

/* The park state of a worker. A value from BLOCKED on is the result of create_signal. */
enum { RUNNING, UNPARKED, SUSPENDED, RESUMED, BLOCKED };

#ifdef STATICPOOL_NOTIFY_INDEX

#ifndef ulTaskNotifyTakeIndexed
#error "staticpool: STATICPOOL_NOTIFY_INDEX needs FreeRTOS V10.4.0 or later"
#endif
REQUIRE(configUSE_TASK_NOTIFICATIONS == 1, "STATICPOOL_NOTIFY_INDEX needs configUSE_TASK_NOTIFICATIONS");
REQUIRE(STATICPOOL_NOTIFY_INDEX > 0 && STATICPOOL_NOTIFY_INDEX < configTASK_NOTIFICATION_ARRAY_ENTRIES,
        "STATICPOOL_NOTIFY_INDEX must be above 0 and below configTASK_NOTIFICATION_ARRAY_ENTRIES");

/* A task's signal is its notification, and its token is its handle. */
enum { USES_SEMAPHORES = false };
typedef char SignalStorage;

static inline uintptr_t create_signal(SignalStorage *storage) {
    (void)storage;
    return BLOCKED;
}

static inline void delete_signal(uintptr_t signal) {
    (void)signal;
}

static inline void take_signal(uintptr_t signal, uint32_t ticks) {
    (void)signal;
    (void)ulTaskNotifyTakeIndexed(STATICPOOL_NOTIFY_INDEX, pdTRUE, to_kernel_ticks(ticks));
}

uintptr_t staticpool_prepare_wait(void) {
    return (uintptr_t)xTaskGetCurrentTaskHandle();
}

static inline void wait_for_token(uintptr_t token, uint32_t ticks) {
    take_signal(token, ticks);
}

void staticpool_notify(uintptr_t token) {
    BaseType_t should_switch = pdFALSE;
    vTaskNotifyGiveIndexedFromISR((TaskHandle_t)token, STATICPOOL_NOTIFY_INDEX, &should_switch);
    request_switch(should_switch);
}

static void (*const give_signal)(uintptr_t) = staticpool_notify;

#else

#include "semphr.h"

/* A signal is a semaphore on the stack of the task that waits for it. That task takes the lock before
 * it deletes the semaphore, so no other context is still using it. */
enum { USES_SEMAPHORES = true };
typedef StaticSemaphore_t SignalStorage;

static inline uintptr_t create_signal(SignalStorage *storage) {
    return (uintptr_t)xSemaphoreCreateBinaryStatic(storage);
}

static inline void delete_signal(uintptr_t signal) {
    vSemaphoreDelete((SemaphoreHandle_t)signal);
}

static inline void take_signal(uintptr_t signal, uint32_t ticks) {
    (void)xSemaphoreTake((SemaphoreHandle_t)signal, to_kernel_ticks(ticks));
}

static void give_signal(uintptr_t signal) {
    BaseType_t should_switch = pdFALSE;
    (void)xSemaphoreGiveFromISR((SemaphoreHandle_t)signal, &should_switch);
    request_switch(should_switch);
}

typedef struct Waiter {
    struct Waiter *next;
    uintptr_t token;
    uintptr_t signal;
} Waiter;

/* Tokens are consecutive numbers. A task that has not blocked yet has nowhere to store a notification,
 * so one for such a task invalidates every token so far, and a wait with one of those returns at once.
 * The lock protects these. */
static Waiter *first_waiter;
static uintptr_t next_token, first_valid_token;

uintptr_t staticpool_prepare_wait(void) {
    uint32_t previous = staticpool_lock();
    uintptr_t token = next_token++;
    staticpool_unlock(previous);
    return token;
}

static void wait_for_token(uintptr_t token, uint32_t ticks) {
    SignalStorage storage;
    Waiter waiter = {.token = token, .signal = create_signal(&storage)};
    uint32_t previous = staticpool_lock();
    if (token - first_valid_token < next_token - first_valid_token) {
        waiter.next = first_waiter;
        first_waiter = &waiter;
        staticpool_unlock(previous);
        take_signal(waiter.signal, ticks);
        previous = staticpool_lock();
        Waiter **link = &first_waiter;
        while (*link != &waiter) {
            link = &(*link)->next;
        }
        *link = waiter.next;
    }
    staticpool_unlock(previous);
    delete_signal(waiter.signal);
}

void staticpool_notify(uintptr_t token) {
    for (const Waiter *waiter = first_waiter; waiter != NULL; waiter = waiter->next) {
        if (waiter->token == token) {
            give_signal(waiter->signal);
            return;
        }
    }
    first_valid_token = next_token;
}

#endif

/* Returns at once if the caller may not block. */
void staticpool_block(uint32_t ticks, uintptr_t token) {
    if (!is_in_interrupt() && staticpool_can_block()) {
        wait_for_token(token, ticks);
    }
}

/* ---- Parking ----
 *
 * A worker reads the pool's state after each park, so it can discard an unpark that arrived earlier. */

/* On one Cortex-M core, a worker with no deadline suspends itself, which takes fewer instructions than
 * waiting for a signal. */
#if defined(IS_CORTEX_M) && !IS_SMP && INCLUDE_vTaskSuspend == 1 && INCLUDE_xTaskResumeFromISR == 1
#define SUSPENDS_WORKERS
#endif

/* Set by the first park that needs it, so that a program whose workers only suspend does not link signals. */
static void (*volatile give_worker_signal)(uintptr_t);

void staticpool_park_for(volatile uintptr_t *state, uint32_t ticks) {
    give_worker_signal = give_signal;
    SignalStorage storage;
    uintptr_t signal = create_signal(&storage);
    uint32_t previous = staticpool_lock();
    uintptr_t previous_state = *state;
    *state = signal;
    staticpool_unlock(previous);
    if (previous_state != UNPARKED) {
        take_signal(signal, ticks);
    }
    if (USES_SEMAPHORES) {
        previous = staticpool_lock();
        *state = RUNNING;
        staticpool_unlock(previous);
    } else {
        *state = RUNNING;
    }
    delete_signal(signal);
}

void staticpool_park(volatile uintptr_t *state) {
#ifdef SUSPENDS_WORKERS
    portDISABLE_INTERRUPTS();
    if (*state == UNPARKED) {
        portENABLE_INTERRUPTS();
    } else {
        *state = SUSPENDED;
        vTaskSuspend(NULL); /* It enables interrupts once the task is on the suspended list. */
    }
    *state = RUNNING;
#else
    staticpool_park_for(state, UINT32_MAX);
#endif
}

/* Called with the lock held. It wakes only a task that is parked, so a job's own waits are never disturbed. */
void staticpool_unpark(TaskHandle_t task, volatile uintptr_t *state) {
    uintptr_t previous_state = *state;
#ifdef SUSPENDS_WORKERS
    if (previous_state == SUSPENDED) {
        *state = RESUMED;
        request_switch(xTaskResumeFromISR(task));
        return;
    }
#endif
    *state = UNPARKED;
    if (previous_state >= BLOCKED) {
        give_worker_signal(USES_SEMAPHORES ? previous_state : (uintptr_t)task);
    }
}

/* Called with the lock held, which it may release. It suspends only a task that is still inside
 * staticpool_park, and has been unparked exactly once. */
void staticpool_cancel_unpark(TaskHandle_t task, volatile uintptr_t *state) {
#ifdef SUSPENDS_WORKERS
    if (*state == RESUMED) {
        *state = SUSPENDED;
        vTaskSuspend(task);
    }
#else
    (void)task, (void)state;
#endif
}
