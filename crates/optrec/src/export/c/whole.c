/* At least the variance of the model's Gaussian process at s, from the Cholesky factor of all its sites with more jitter.
   `ones` is a column of ones that the factor has whitened, or zeros if there is no constant trend. */
static double variance(const double *s, double ridge) {
    double whitened[SITES], left = kernel(s, s), missed = 1, size = 0;
    (void)ridge;
    for (int i = 0; i < SITES; i++) {
        const double *row = factor + (long)i * (i + 1) / 2;
        double sums[4] = {0, 0, 0, 0};
        int j = 0;
        for (; j + 4 <= i; j += 4)
            for (int lane = 0; lane < 4; lane++) sums[lane] += row[j + lane] * whitened[j + lane];
        for (; j < i; j++) sums[0] += row[j] * whitened[j];
        whitened[i] = (kernel(s, sites + i * DIMENSION) - ((sums[0] + sums[1]) + (sums[2] + sums[3]))) / row[i];
        left -= whitened[i] * whitened[i], missed -= ones[i] * whitened[i], size += ones[i] * ones[i];
    }
    left += JITTER / 5 + 16 * DBL_EPSILON + (size > 0 ? missed * missed / size : 0);
    return isnan(left) ? HUGE_VAL : fmax(left, JITTER);
}
