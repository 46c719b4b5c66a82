/* A tensor-product spline, by the recurrence of de Boor and Cox. Outside its box it keeps the nearest value. */
static double spline(const double *s, double *size, int degree, const long *cells, const double *knots,
                     const double *coefficients) {
    double basis[DIMENSION][6], sum = 0;
    long first = 0, stride = 1, strides[DIMENSION], count = 1;
    for (int axis = 0; axis < DIMENSION; knots += cells[axis++] + 1) {
        double x = fmin(fmax(s[axis], knots[0]), knots[cells[axis]]), *values = basis[axis];
        long cell = cell_of(x, cells[axis], knots);
        values[0] = 1;
        for (int k = 1; k <= degree; k++) {
            values[k] = 0;
            for (int j = 0; j < k; j++) {
                long last = cell + j + 1;
                double start = knots[last > k ? last - k : 0], end = knots[last < cells[axis] ? last : cells[axis]];
                double share = values[j] / (end - start);
                values[j] = values[k] + (end - x) * share;
                values[k] = (x - start) * share;
            }
        }
        first += cell * (strides[axis] = stride);
        stride *= cells[axis] + degree;
        count *= degree + 1;
    }
    for (long local = 0; local < count; local++) {
        long place = first, rest = local;
        double weight = 1;
        for (int axis = 0; axis < DIMENSION; axis++, rest /= degree + 1) {
            place += rest % (degree + 1) * strides[axis];
            weight *= basis[axis][rest % (degree + 1)];
        }
        sum += weight * coefficients[place];
        *size += fabs(coefficients[place]);
    }
    return sum;
}
