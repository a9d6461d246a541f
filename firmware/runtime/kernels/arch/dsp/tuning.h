/* NN_DUAL_ISSUE is 1 to order the loops for a core that starts two instructions a cycle, such as the Cortex-M7.
 * Either order gives the same results on every core. No compiler's macro tells the cores apart, so
 * `nnrig export` sets the default here from --cpu. */
#ifndef NN_DUAL_ISSUE
#define NN_DUAL_ISSUE 0
#endif
