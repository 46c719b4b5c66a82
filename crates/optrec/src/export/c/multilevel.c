/* One level of cubic B-splines on a box that is cut into `cells` along each axis. Only those with a coefficient are
   listed, by three numbers each, in rising order. */
static double level(const double *s, double *size, const double *box, double cells, long count, const long *keys,
                    const double *coefficients) {
    double basis[DIMENSION][4], sum = 0;
    long first[DIMENSION];
    for (int axis = 0; axis < DIMENSION; axis++, box += 2) {
        double place = fmin(fmax((s[axis] - box[0]) / (box[1] - box[0]), 0), 1) * cells;
        double cell = fmin(floor(place), cells - 1), u = place - cell, v = 1 - u;
        first[axis] = (long)cell;
        basis[axis][0] = v * v * v / 6;
        basis[axis][1] = (4 + 3 * u * u * (u - 2)) / 6;
        basis[axis][2] = (4 + 3 * v * v * (v - 2)) / 6;
        basis[axis][3] = u * u * u / 6;
    }
    long low = 0;
    for (long high = count; low < high;) {
        long middle = low + (high - low) / 2;
        if (keys[3 * middle] < first[0]) low = middle + 1;
        else high = middle;
    }
    for (long i = low; i < count && keys[3 * i] < first[0] + 4; i++) {
        double term = coefficients[i];
        for (int axis = 0; axis < DIMENSION; axis++) {
            long local = keys[3 * i + axis] - first[axis];
            term *= local >= 0 && local < 4 ? basis[axis][local] : 0;
        }
        sum += term;
        *size += term != 0 ? fabs(coefficients[i]) : 0;
    }
    return sum;
}
