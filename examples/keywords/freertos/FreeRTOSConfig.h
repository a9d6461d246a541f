#ifndef FREERTOS_CONFIG_H
#define FREERTOS_CONFIG_H

#include "core.h"

#define configCPU_CLOCK_HZ core_clock_hz()
#define configTICK_RATE_HZ 1000
#define configTICK_TYPE_WIDTH_IN_BITS TICK_TYPE_WIDTH_32_BITS
#define configUSE_PREEMPTION 1
#define configUSE_IDLE_HOOK 1
#define configUSE_TICK_HOOK 0
#define configMAX_PRIORITIES 3
#define configMINIMAL_STACK_SIZE 128
#define configSUPPORT_STATIC_ALLOCATION 1
#define configSUPPORT_DYNAMIC_ALLOCATION 0
#define configKERNEL_PROVIDED_STATIC_MEMORY 1
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 0x40 /* the microphone's interrupt is less urgent */
#define configASSERT(holds) ((holds) ? (void)0 : __builtin_trap())
#define INCLUDE_vTaskDelay 1

/* nnrig's startup code takes handlers by CMSIS's names. */
#define vPortSVCHandler SVC_Handler
#define xPortPendSVHandler PendSV_Handler
#define xPortSysTickHandler SysTick_Handler

#endif
