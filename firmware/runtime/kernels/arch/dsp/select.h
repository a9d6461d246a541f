/* NN_DSP is 1 where a Cortex-M's DSP extension is used. Define NN_PORTABLE for plain C. */
#ifndef NN_DSP_SELECT_H
#define NN_DSP_SELECT_H

#include "tuning.h"

/* Some Arduino cores, such as Adafruit's for the SAMD51, give the assembler no -mcpu, and it takes an old ARM for the
 * core. The assembly is then built in any case, and gives way to the C twins if the C compiler builds those. */
#if defined(ARDUINO) && defined(__ASSEMBLER__) && defined(__ARM_ARCH_4T__) && !defined(NN_PORTABLE)
#define NN_CORE_UNKNOWN
#define NN_DSP 1
/* Cores that have the ARM instruction set are no microcontrollers, and the assembly is not tested on them. */
#elif defined(__ARM_FEATURE_DSP) && !defined(__ARM_ARCH_ISA_ARM) && defined(__GNUC__) && !defined(NN_PORTABLE)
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

/* Every .S file defines this symbol, and the linker prints it if none was built: see slow_build.h. */
#define NN_ASSEMBLY_MARK nn_build_the_S_files_with_the_C_flags_or_define_NN_PORTABLE

#endif
