/* At least the variance of the model's Gaussian process at s: any weights give more than the best. */
static double variance(const double *s, double ridge) {
    local near;
    double weights[POINTS];
    if (!gather(&near, s)) return HUGE_VAL;
    solve(&near, ridge, weights);
    double rounding = JITTER / 5 + 16 * DBL_EPSILON * largest_kernel(s), sum = miss(&near, weights) + rounding;
    for (int i = 0; i < near.count; i++)
        sum += weights[i] * weights[i] * (ridge * variances[near.rows[i]] + JITTER + rounding);
    return isnan(sum) ? HUGE_VAL : fmax(sum, JITTER);
}
