// The C API of staticpool, for C11 and C++17. docs/c.md is the manual.
// Generated from src/ffi by `cargo xtask c --write-header`. Do not edit.
//
// Every function also returns STATICPOOL_NULL_POINTER or STATICPOOL_MISALIGNED for such a pointer.

#ifndef STATICPOOL_H
#define STATICPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A timeout, delay or period that never ends.
#define STATICPOOL_FOREVER 4294967295

// The size in bytes of `staticpool_work_t` on a 32-bit target.
#define STATICPOOL_WORK_SIZE_32 136

// The size in bytes of `staticpool_work_t` on a 64-bit target.
#define STATICPOOL_WORK_SIZE_64 224

// The number of `size_t` members of `staticpool_stats_t`.
#define STATICPOOL_STATS_COUNTERS 20

// The result of every function. Any value other than `STATICPOOL_OK` is an error, and a later
// version may add errors.
enum staticpool_status_t
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The call has succeeded.
    STATICPOOL_OK = 0,
    // A required pointer is null.
    STATICPOOL_NULL_POINTER = -1,
    // A pointer is not aligned for its type, as for a member of a packed struct.
    STATICPOOL_MISALIGNED = -2,
    // `staticpool_work_init` has not initialized an item at this address: it is zeroed, or a copy.
    STATICPOOL_UNINITIALIZED = -3,
    // The pool still uses the item.
    STATICPOOL_IN_USE = -4,
    // The pool has no timers, which work items need: add `timers: 0` to its `pool!`.
    STATICPOOL_NO_TIMERS = -5,
    // The pool runs its own workers, and cannot be polled.
    STATICPOOL_NOT_POLLED = -6,
    // The queue is full, and no worker can take the job.
    STATICPOOL_FULL = -7,
    // The pool was full, and its policy has dropped the job.
    STATICPOOL_DISCARDED = -8,
    // The pool is shut down.
    STATICPOOL_SHUT_DOWN = -9,
    // The caller would have to wait, and must not: it is an interrupt or one of the pool's own
    // workers, or the scheduler is not running.
    STATICPOOL_WOULD_DEADLOCK = -10,
    // The timeout has expired.
    STATICPOOL_TIMED_OUT = -11,
    // Rust code has ended the wait for capacity, with `interrupt_blocked`.
    STATICPOOL_INTERRUPTED = -12,
    // The pool has not been started, or the system has failed to create a worker.
    STATICPOOL_NO_WORKER = -13,
    // A caller of `staticpool_work_cancel_and_wait` is waiting for the item's run to end.
    STATICPOOL_CANCELLED = -14,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum staticpool_status_t staticpool_status_t;
#else
typedef int32_t staticpool_status_t;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The effect of `staticpool_work_cancel`.
enum staticpool_cancel_t
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // No run was pending or in progress.
    STATICPOOL_CANCEL_ALREADY_ENDED = 0,
    // A run was pending, and will not start.
    STATICPOOL_CANCEL_REMOVED = 1,
    // The handler is running, and its cancel flag is set.
    STATICPOOL_CANCEL_ASKED_TO_STOP = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum staticpool_cancel_t staticpool_cancel_t;
#else
typedef int32_t staticpool_cancel_t;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a work item is doing. No state shows that it may be freed.
enum staticpool_work_state_t
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // No run is pending or in progress.
    STATICPOOL_WORK_IDLE = 0,
    // The next run is not due yet.
    STATICPOOL_WORK_DELAYED = 1,
    // A run is due, and has not started.
    STATICPOOL_WORK_QUEUED = 2,
    // The handler is running. Another run may be pending.
    STATICPOOL_WORK_RUNNING = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum staticpool_work_state_t staticpool_work_state_t;
#else
typedef int32_t staticpool_work_state_t;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A pool that Rust has exported with `export_pool!`.
typedef struct staticpool_t staticpool_t;

// A job, or the handler of a work item. It must return: it must not throw or call `longjmp`.
typedef void (*staticpool_function_t)(void *argument);

// One consistent snapshot of a pool, with the fields of Rust's `Stats`. Totals wrap at `SIZE_MAX`.
typedef struct {
    // Started workers.
    size_t workers;
    // Workers with a job.
    size_t active;
    // Calls in the queue.
    size_t queued;
    // Waiting jobs outside the queue, such as work items.
    size_t held;
    // Callers that wait for capacity.
    size_t blocked;
    // The core size.
    size_t core;
    // The maximum size.
    size_t max;
    // The peak of `workers`.
    size_t peak_workers;
    // The peak of `active`.
    size_t peak_active;
    // The peak of `queued`.
    size_t peak_queued;
    // Accepted jobs. Each run of a work item is one.
    size_t accepted;
    // Accepted jobs that have ended.
    size_t completed;
    // Rust jobs that have returned an error or panicked.
    size_t failed;
    // Rejected submissions.
    size_t rejected;
    // Jobs that their submitter has run.
    size_t ran_on_caller;
    // New jobs that the policy has dropped.
    size_t discarded;
    // Accepted jobs that the policy has dropped.
    size_t evicted;
    // Accepted jobs that were cancelled, removed or returned.
    size_t withdrawn;
    // Jobs that Rust code has forked.
    size_t forked;
    // Forked jobs that were stolen.
    size_t steals;
    // The total duration of the completed waits for capacity, in nanoseconds.
    uint64_t time_blocked_ns;
} staticpool_stats_t;

// A job that can run repeatedly, and never on two workers at once. It takes no queue slot, so it is
// never rejected as full. Its members are private.
//
// From a submission until `staticpool_work_cancel_and_wait` returns `STATICPOOL_OK`, the pool points
// to the item, so it must not be freed, moved or overwritten. That includes its own handler.
typedef struct {
    uint64_t private_integers[6];
    size_t private_pointers[22];
} staticpool_work_t;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Starts the pool, before or after the scheduler. On FreeRTOS that creates its tasks, and an
// interrupt must not call it. It never blocks, and a second call changes nothing.
//
// # Errors
// `STATICPOOL_NO_WORKER` if the system rejects the pool's priority or stack size, or the caller.
//
// # Safety
// `pool` must be null or an exported pool.
staticpool_status_t staticpool_start(const staticpool_t *pool);

// Runs the jobs of a polled pool until none is runnable, and stores their number in `run_count`,
// unless that is null. It does not wait for jobs. An interrupt that calls it runs them.
//
// # Errors
// `STATICPOOL_NOT_POLLED`.
//
// # Safety
// `pool` must be null or an exported pool, and `run_count` null or writable.
staticpool_status_t staticpool_poll(const staticpool_t *pool, size_t *run_count);

// Submits one call of `function` with `argument`. After an error that call is never made.
//
// If the pool is full, its policy applies: `BLOCK` blocks the caller, `CALLER_RUNS` makes the call
// here, and `DISCARD_OLDEST` drops an accepted call. An interrupt may call this, and never blocks
// or runs the job.
//
// # Errors
// `STATICPOOL_FULL`, `STATICPOOL_DISCARDED`, `STATICPOOL_SHUT_DOWN` or `STATICPOOL_NO_WORKER`. With
// `BLOCK`, also `STATICPOOL_WOULD_DEADLOCK`, `STATICPOOL_TIMED_OUT` or `STATICPOOL_INTERRUPTED`.
//
// # Safety
// `pool` must be null or an exported pool. `argument` must stay valid for `function` until a worker
// has made the call.
staticpool_status_t staticpool_execute(const staticpool_t *pool,
                                       staticpool_function_t function,
                                       void *argument);

// Stores the pool's statistics in `stats`. It never blocks, and an interrupt may call it.
//
// # Errors
// Only those for an invalid pointer.
//
// # Safety
// `pool` must be null or an exported pool, and `stats` null or writable.
staticpool_status_t staticpool_get_stats(const staticpool_t *pool, staticpool_stats_t *stats);

// Makes `work` an idle item of `pool`, each run of which calls `handler` with `argument`. An idle item
// may be initialized again, also for another pool. It never blocks, and an interrupt may call it.
//
// # Errors
// `STATICPOOL_NO_TIMERS`, or `STATICPOOL_IN_USE` if the item is pending or running, or its pool
// cannot release it without a wait. The item is then unchanged.
//
// # Safety
// `work` must be null, zeroed, a copy of an item, or an item that no other task or core is passing to a
// function. `pool` must be null or an exported pool. `argument` must be valid for `handler` during
// each run.
staticpool_status_t staticpool_work_init(staticpool_work_t *work,
                                         const staticpool_t *pool,
                                         staticpool_function_t handler,
                                         void *argument);

// Makes a run due now. That coalesces with a pending one-shot run, and a running item runs once more.
// It never blocks, and an interrupt may call it.
//
// # Errors
// `STATICPOOL_UNINITIALIZED`, `STATICPOOL_CANCELLED`, `STATICPOOL_SHUT_DOWN` or `STATICPOOL_NO_WORKER`.
//
// # Safety
// `work` must be null, zeroed, an item or a copy of one. See `staticpool_work_t` for its lifetime.
staticpool_status_t staticpool_work_submit(staticpool_work_t *work);

// Schedules a run in `delay_ms` milliseconds, or keeps a pending one-shot run that is earlier.
// It never blocks, and an interrupt may call it.
//
// # Errors
// As for `staticpool_work_submit`.
//
// # Safety
// As for `staticpool_work_submit`.
staticpool_status_t staticpool_work_submit_after(staticpool_work_t *work, uint32_t delay_ms);

// Replaces the pending run with one in `delay_ms` milliseconds. A periodic schedule continues from
// there. It never blocks, and an interrupt may call it.
//
// # Errors
// As for `staticpool_work_submit`.
//
// # Safety
// As for `staticpool_work_submit`.
staticpool_status_t staticpool_work_reschedule(staticpool_work_t *work, uint32_t delay_ms);

// Schedules a run in `delay_ms` milliseconds, and one at each multiple of `period_ms` after it. A late
// run coalesces with the periods that have passed. This replaces any other periodic schedule.
// It never blocks, and an interrupt may call it.
//
// # Errors
// As for `staticpool_work_submit`.
//
// # Safety
// As for `staticpool_work_submit`.
staticpool_status_t staticpool_work_submit_at_fixed_rate(staticpool_work_t *work,
                                                         uint32_t delay_ms,
                                                         uint32_t period_ms);

// Schedules a run in `delay_ms` milliseconds, and one `gap_ms` after the end of each run. This
// replaces any other periodic schedule. It never blocks, and an interrupt may call it.
//
// # Errors
// As for `staticpool_work_submit`.
//
// # Safety
// As for `staticpool_work_submit`.
staticpool_status_t staticpool_work_submit_with_fixed_delay(staticpool_work_t *work,
                                                            uint32_t delay_ms,
                                                            uint32_t gap_ms);

// Cancels every pending run, sets the cancel flag of a running item, and stores the effect in
// `result`, unless that is null. The item can be submitted again at once, but **must not be freed**.
// It never blocks, and an interrupt may call it.
//
// # Errors
// `STATICPOOL_UNINITIALIZED`.
//
// # Safety
// As for `staticpool_work_submit`, and `result` must be null or writable.
staticpool_status_t staticpool_work_cancel(staticpool_work_t *work, staticpool_cancel_t *result);

// Cancels the item, and blocks for up to `timeout_ms` milliseconds until a run in progress has ended
// and the pool no longer points to the item. Until that run ends, submissions are rejected.
//
// After `STATICPOOL_OK` the item may be freed, unless another context has submitted it again. An
// interrupt or a job may call it, and succeeds if there is nothing to wait for.
//
// # Errors
// `STATICPOOL_UNINITIALIZED`, `STATICPOOL_TIMED_OUT`, `STATICPOOL_WOULD_DEADLOCK`, or
// `STATICPOOL_SHUT_DOWN` while the item is among the unstarted jobs that a shutdown has returned to
// Rust code. The item is cancelled all the same, but must not be freed.
//
// # Safety
// As for `staticpool_work_submit`.
staticpool_status_t staticpool_work_cancel_and_wait(staticpool_work_t *work, uint32_t timeout_ms);

// Makes a pending one-shot run due now, and blocks for up to `timeout_ms` milliseconds until every run
// that is due or in progress has ended. On a polled pool it runs jobs meanwhile.
//
// After `STATICPOOL_OK` the item may be freed, unless it is periodic or has been submitted again. An
// interrupt or a job may call it, and succeeds if there is nothing to wait for.
//
// # Errors
// Those of `staticpool_work_cancel_and_wait`.
//
// # Safety
// As for `staticpool_work_submit`.
staticpool_status_t staticpool_work_flush(staticpool_work_t *work, uint32_t timeout_ms);

// Stores the item's state in `state`. It never blocks, and an interrupt may call it.
//
// # Errors
// `STATICPOOL_UNINITIALIZED`.
//
// # Safety
// As for `staticpool_work_submit`, and `state` must be null or writable.
staticpool_status_t staticpool_work_get_state(const staticpool_work_t *work, staticpool_work_state_t *state);

// Stores in `is_cancelled` whether the run in progress has been asked to stop.
// It never blocks, and an interrupt may call it.
//
// # Errors
// `STATICPOOL_UNINITIALIZED`.
//
// # Safety
// As for `staticpool_work_submit`, and `is_cancelled` must be null or writable.
staticpool_status_t staticpool_work_is_cancelled(const staticpool_work_t *work, bool *is_cancelled);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#ifdef __cplusplus
#define STATICPOOL_EXTERN extern "C"
#define STATICPOOL_ASSERT static_assert
#define STATICPOOL_ALIGNOF alignof
#else
#define STATICPOOL_EXTERN extern
#define STATICPOOL_ASSERT _Static_assert
#define STATICPOOL_ALIGNOF _Alignof
#endif

// Declares, at file scope, the pool that Rust exports with `export_pool!(POOL as name)`.
#define STATICPOOL_DECLARE_POOL(name) STATICPOOL_EXTERN const staticpool_t staticpool_pool_##name

// A constant `const staticpool_t *` to that pool.
#define STATICPOOL_GET_POOL(name) (&staticpool_pool_##name)

// The Rust side asserts the same layouts.
STATICPOOL_ASSERT(sizeof(staticpool_work_t) ==
                          (sizeof(void *) == 4 ? STATICPOOL_WORK_SIZE_32 : STATICPOOL_WORK_SIZE_64) &&
                      STATICPOOL_ALIGNOF(staticpool_work_t) == STATICPOOL_ALIGNOF(uint64_t),
                  "staticpool: the layout of staticpool_work_t differs from Rust's");
STATICPOOL_ASSERT(sizeof(staticpool_stats_t) == STATICPOOL_STATS_COUNTERS * sizeof(size_t) + 8 &&
                      STATICPOOL_ALIGNOF(staticpool_stats_t) == STATICPOOL_ALIGNOF(uint64_t),
                  "staticpool: the layout of staticpool_stats_t differs from Rust's");
STATICPOOL_ASSERT(sizeof(staticpool_status_t) == 4 && sizeof(staticpool_work_state_t) == 4 &&
                      sizeof(staticpool_cancel_t) == 4,
                  "staticpool: the size of an enumeration differs from Rust's");

#undef STATICPOOL_ASSERT
#undef STATICPOOL_ALIGNOF

#endif // STATICPOOL_H
