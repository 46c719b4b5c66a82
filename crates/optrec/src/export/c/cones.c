/* The highest of the cones that fall from the floors, and the lowest of those that rise from the ceilings, as ends[0]
   and ends[1]. A cone's height is constant * distance^exponent. Returns the size of the numbers behind the two. */
static double cones(const double *s, double *ends, long count, const double *sites, const double *floors,
                    const double *ceilings, double constant, double exponent, const double *slopes) {
    double sizes[2] = {0, 0};
    ends[0] = -HUGE_VAL, ends[1] = HUGE_VAL;
    for (long i = 0; i < count; i++) {
        double length = separation(s, sites + i * DIMENSION, slopes);
        double rise = constant * (exponent == 1 ? length : pow(length, exponent));
        if (floors[i] - rise > ends[0]) ends[0] = floors[i] - rise, sizes[0] = fabs(floors[i]) + rise;
        if (ceilings[i] + rise < ends[1]) ends[1] = ceilings[i] + rise, sizes[1] = fabs(ceilings[i]) + rise;
    }
    return (sizes[0] + sizes[1]) * (1 + DIMENSION / 8.0);
}
