/* The distance from the nearest of some points, along some of the axes. */
static double projected(const double *s, int width, const long *axes, const double *scales, long count,
                        const double *points) {
    double least = HUGE_VAL;
    for (long point = 0; point < count; point++) {
        double square = 0;
        for (int k = 0; k < width; k++) {
            double offset = (s[axes[k]] - points[point * width + k]) * scales[k];
            square += offset * offset;
        }
        least = fmin(least, square);
    }
    return sqrt(least);
}
