/* Compiles the shim as for a port that does not write configMAX_SYSCALL_INTERRUPT_PRIORITY to
 * BASEPRI unchanged. The port's inline functions are defined first, and keep the real mask. */

#include "FreeRTOS.h"

#undef configMAX_SYSCALL_INTERRUPT_PRIORITY
#define configMAX_SYSCALL_INTERRUPT_PRIORITY PORT_PRIORITY

#include SHIM_PATH
