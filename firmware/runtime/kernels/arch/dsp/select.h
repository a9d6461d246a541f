/* NN_DSP is 1 where a Cortex-M's DSP extension is used. Define NN_PORTABLE for plain C. */
#ifndef NN_DSP_SELECT_H
#define NN_DSP_SELECT_H

#include "tuning.h"

/* Cores that have the ARM instruction set are no microcontrollers, and the assembly is not tested on them. */
#if defined(__ARM_FEATURE_DSP) && !defined(__ARM_ARCH_ISA_ARM) && defined(__GNUC__) && !defined(NN_PORTABLE)
#define NN_DSP 1
#else
#define NN_DSP 0
#endif

/* NN_FPU is 1 where its single-precision FPU is used too. */
#if NN_DSP && defined(__ARM_FP)
#define NN_FPU 1
#else
#define NN_FPU 0
#endif

#endif
