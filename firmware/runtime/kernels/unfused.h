/* Include this first, in a file whose floats must round as numpy's do: it keeps a * b + c two operations. */
#ifndef NN_UNFUSED_H
#define NN_UNFUSED_H

#if defined(__GNUC__) && !defined(__clang__)
#ifndef __STRICT_ANSI__ /* With -std=c11, GCC fuses nothing. */
#pragma GCC optimize("fp-contract=off")
#endif
#else
#pragma STDC FP_CONTRACT OFF
#endif

#endif
