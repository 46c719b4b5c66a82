/* As `cones`, for a function that rises (sign 1) or falls (sign -1) along some axes: an offset against that counts as 0. */
static double directed(const double *s, double *ends, const double *signs, long count, const double *sites,
                       const double *floors, const double *ceilings, double constant, double exponent, const double *slopes) {
    double sizes[2] = {0, 0};
    ends[0] = -HUGE_VAL, ends[1] = HUGE_VAL;
    for (long i = 0; i < count; i++) {
        double down = 0, up = 0;
        for (int k = 0; k < DIMENSION; k++) {
            double offset = sites[i * DIMENSION + k] - s[k], part = fabs(offset) * (slopes ? slopes[k] : fabs(offset));
            down += offset * signs[k] < 0 ? 0 : part;
            up += offset * signs[k] > 0 ? 0 : part;
        }
        down = constant * pow(down, slopes ? 1 : exponent / 2), up = constant * pow(up, slopes ? 1 : exponent / 2);
        if (floors[i] - down > ends[0]) ends[0] = floors[i] - down, sizes[0] = fabs(floors[i]) + down;
        if (ceilings[i] + up < ends[1]) ends[1] = ceilings[i] + up, sizes[1] = fabs(ceilings[i]) + up;
    }
    /* The model's powers pass through a logarithm. */
    return (sizes[0] + sizes[1]) * 600;
}
