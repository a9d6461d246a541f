/* Says so when a build loses its fast kernels. One source includes this, so that it is said once.
 * These are messages and not warnings: such a build computes the same results, and must pass -Werror. */
#ifndef NN_DSP_SLOW_BUILD_H
#define NN_DSP_SLOW_BUILD_H

#include "select.h"

#if defined(NN_PORTABLE) || defined(NN_ALLOW_SLOW_BUILD) || defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
/* It is meant, or it is a test on a PC. */
#elif defined(__ARM_FEATURE_DSP) && !defined(__GNUC__)
#pragma message("nnrig: slow build. The fast kernels need GCC, clang or armclang. NN_ALLOW_SLOW_BUILD hides this.")
#elif NN_EXPECTS_DSP && !NN_DSP
#pragma message("nnrig: slow build. The model was exported for a Cortex-M with the DSP extension, and this build "     \
                "has none. Check the compiler's -mcpu, and the export's --cpu. NN_ALLOW_SLOW_BUILD hides this.")
#elif NN_DSP && NN_HAS_FLOAT_ASSEMBLY && !NN_FPU
#pragma message("nnrig: slow build. The float kernels run without the FPU. Check -mfpu and -mfloat-abi, or "           \
                "Zephyr's CONFIG_FPU. NN_ALLOW_SLOW_BUILD hides this.")
#elif defined(__GNUC__) && !defined(__OPTIMIZE__)
#pragma message("nnrig: slow build. The kernels are not optimised. Give them -O2. NN_ALLOW_SLOW_BUILD hides this.")
#endif

/* Without the .S files the link fails anyway. This makes it fail on a name that says why, and adds no code. */
#if NN_DSP && NN_HAS_ASSEMBLY
#define NN_QUOTED(name) #name
#define NN_REFER_TO(name) __asm__(".globl " NN_QUOTED(name) "\n.reloc ., R_ARM_NONE, " NN_QUOTED(name))
#define NN_REQUIRE_ASSEMBLY() NN_REFER_TO(NN_ASSEMBLY_MARK)
#else
#define NN_REQUIRE_ASSEMBLY() (void)0
#endif

#endif
