/* The half-width of the interval that a ridge gives for Gaussian errors, and its centre. */
static double interval(local *near, double logarithm, double level, double *centre) {
    double weights[POINTS], low = 0, high = 10;
    solve(near, exp(logarithm), weights);
    band proved = verify(near, weights);
    while (high - low > 1e-11) {
        double x = (low + high) / 2, far = x + 2 * proved.bias / proved.length;
        if (erfc(x / sqrt(2)) + erfc(far / sqrt(2)) > 2 * (1 - level)) low = x;
        else high = x;
    }
    *centre = proved.centre;
    return fmin(proved.bias + high * proved.length, HUGE_VAL);
}

/* The least of those over a range of logarithms of the ridge, by a scan and then by golden sections. */
static double shortest(const double *s, double low, double high, double level, double *centre) {
    local near;
    double best = low, least = HUGE_VAL, found;
    if (!gather(&near, s)) return HUGE_VAL;
    int steps = 1 + (int)((high - low) / 3);
    for (int k = 0; k <= steps; k++) {
        double x = low + (high - low) * k / steps, half = interval(&near, x, level, &found);
        if (half < least) best = x, least = half, *centre = found;
    }
    for (low = fmax(low, best - 3), high = fmin(high, best + 3); high - low > 0.01;) {
        double x = best + 0.382 * (high - best > best - low ? high - best : low - best);
        double half = interval(&near, x, level, &found);
        if (half < least) *(x > best ? &low : &high) = best, best = x, least = half, *centre = found;
        else *(x > best ? &high : &low) = x;
    }
    return least;
}
