/* Whether sums keep their order and round to the nearest double, and NaN is known. Not every compiler announces the
   flags that end this, and a program can change the rounding as it runs. */
static int is_ieee(void) {
    volatile double stored[3] = {1, DBL_EPSILON / 8, NAN};
    double one = stored[0], tiny = stored[1], none = stored[2];
    return (one + tiny) - one == 0 && one - tiny == one && isnan(none);
}
