/* As ends[0] and ends[1], the cones of the nearest site, or the widest of those that are as near. */
static void nearest_cone(const double *s, double *ends, long count, const double *sites, const double *floors,
                         const double *ceilings, double constant, double exponent, const double *slopes) {
    double least = HUGE_VAL;
    for (long i = 0; i < count; i++) least = fmin(least, separation(s, sites + i * DIMENSION, slopes));
    least *= 1 + 1e-9;
    double rise = constant * pow(least + sqrt(DBL_MIN), exponent);
    ends[0] = HUGE_VAL, ends[1] = -HUGE_VAL;
    for (long i = 0; i < count; i++) {
        if (separation(s, sites + i * DIMENSION, slopes) > least) continue;
        ends[0] = fmin(ends[0], floors[i] - rise);
        ends[1] = fmax(ends[1], ceilings[i] + rise);
    }
}
