/* The logarithm of the size of the errors: a sum of kernels of the site and the fit there, and a constant. */
static double error_size(const double *s, double centre, const double *scales, long count, const double *centres,
                         const double *weights, double constant) {
    double sum = constant;
    for (long i = 0; i < count; i++, centres += DIMENSION + 1) {
        double last = (centre - centres[DIMENSION]) * scales[DIMENSION];
        sum += weights[i] * matern_3_2(apart(s, centres, scales) + last * last);
    }
    return sum;
}
