/* An answer, drawn towards the one that holds far outside a box. */
static double reverted(const double *s, const double *sides, double reach, double near, double far) {
    double square = 0, weight;
    for (int axis = 0; axis < DIMENSION; axis++) {
        double low = sides[2 * axis], high = sides[2 * axis + 1];
        double offset = high > low ? fmin(fmax(fmax(low - s[axis], s[axis] - high), 0) / (high - low) / reach, 1e10) : 0;
        square += offset * offset;
    }
    weight = exp(-square * square);
    return weight == 0 ? far : weight * near + (1 - weight) * far;
}
