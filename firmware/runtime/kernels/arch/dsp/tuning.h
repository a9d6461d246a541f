/* What no compiler's macro tells. `nnrig export` sets the defaults here, from --cpu and from the models' kernels. */

/* 1 orders the loops for a core that starts two instructions a cycle, such as the Cortex-M7.
 * Either order gives the same results on every core. */
#ifndef NN_DUAL_ISSUE
#define NN_DUAL_ISSUE 0
#endif

/* 1 if a model was exported for a core with the DSP extension. */
#define NN_EXPECTS_DSP 0

/* 1 if there are .S files to build, and if some of those use the FPU. */
#define NN_HAS_ASSEMBLY 1
#define NN_HAS_FLOAT_ASSEMBLY 1
