/* A site as a first layer takes it. */
static void squash(const double *s, const double *centre, const double *rates, double reach, double *units) {
    for (int k = 0; k < DIMENSION; k++) {
        double z = fmin(fmax((s[k] - centre[k]) * rates[k], -1e100), 1e100);
        units[k] = z / sqrt(1 + z / reach * (z / reach));
    }
}

/* One layer, with a row of weights for each input and then a row of biases. Returns the size of its terms. */
static double layer(const double *inputs, int count, const double *weights, int width, int is_hidden, double *units) {
    double size = 0;
    for (int j = 0; j < width; j++) {
        double x = weights[count * width + j];
        for (int k = 0; k < count; k++) x += inputs[k] * weights[k * width + j], size += fabs(x);
        units[j] = is_hidden ? 0.5 * x * (1 + x / sqrt(x * x + 1)) : x;
    }
    return size;
}
