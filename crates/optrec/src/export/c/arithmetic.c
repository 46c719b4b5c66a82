/* The bounds allow for the rounding of IEEE doubles, and for no other. */
#if DBL_MANT_DIG != 53 || (defined(FLT_EVAL_METHOD) && (FLT_EVAL_METHOD < 0 || FLT_EVAL_METHOD == 2))
#error "This code needs arithmetic in 64-bit IEEE doubles. On x86, compile it with -msse2 -mfpmath=sse."
#endif
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || defined(_M_FP_FAST)
#error "This code needs IEEE arithmetic, without -ffast-math, -funsafe-math-optimizations or their parts."
#endif
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "This code needs infinities and NaN, without -ffinite-math-only."
#endif
typedef char compile_without_fsingle_precision_constant[sizeof(0.1) == sizeof(double) ? 1 : -1];
