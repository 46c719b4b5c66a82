/* The Euclidean distance or, if there are slopes, the sum of each offset's size times its slope. */
static double separation(const double *a, const double *b, const double *slopes) {
    double sum = 0;
    for (int k = 0; k < DIMENSION; k++) sum += fabs(a[k] - b[k]) * (slopes ? slopes[k] : fabs(a[k] - b[k]));
    return slopes ? sum : sqrt(sum);
}
