/* The greatest of heights[j] + slopes[j] . (s - origin). */
static double planes(const double *s, double *size, const double *origin, long count, const double *heights,
                     const double *slopes) {
    double greatest = -HUGE_VAL, own = 0;
    for (long j = 0; j < count; j++) {
        double sum = heights[j], reach = fabs(sum);
        for (int k = 0; k < DIMENSION; k++) {
            double term = *slopes++ * (s[k] - origin[k]);
            sum += term, reach += fabs(term);
        }
        if (sum > greatest) greatest = sum, own = reach;
    }
    *size += own;
    return greatest;
}
