/* What any weights prove: the function lies within `bias` of `centre`, but for the noise in that sum, whose levels add
   up to `sum` and have the Euclidean length `length`. Rounding is allowed for, and so is a trend that the weights do not
   quite reproduce. */
typedef struct {
    double centre, bias, sum, length;
} band;

static band verify(const local *near, const double *weights) {
    const double *s = near->points[near->count], rounding = (near->count + 8) * DBL_EPSILON;
    band proved = {0, 0, 0, 0};
    double size = 1, repair = 0;
    for (int i = 0; i < near->count; i++) {
        double noise = fabs(weights[i]) * levels[near->rows[i]];
        proved.centre += weights[i] * values[near->rows[i]];
        proved.sum += noise, proved.length = hypot(proved.length, noise), size += fabs(weights[i]);
    }
    for (int a = 0; a < TERMS; a++) {
        double wanted = term(a, s), residual = -wanted;
        for (int i = 0; i < near->count; i++) residual += weights[i] * term(a, near->points[i]);
        repair += LEVERAGE * (fabs(residual) + rounding * (size + fabs(wanted)));
    }
    double square = miss(near, weights) + largest_kernel(s) * (PADDING * size * size + repair * (2 * size + repair));
    proved.bias = RADIUS * sqrt(square) * (1 + rounding) + LARGEST_VALUE * (repair + rounding * size);
    proved.sum = (proved.sum + repair * LARGEST_LEVEL) * (1 + rounding);
    proved.length = (proved.length + repair * LARGEST_LEVEL) * (1 + rounding);
    return proved;
}
