/* What scatter adds to a mean: a parabola with three control points, over the span of the fit that follows them. */
static double lift(double centre, const double *points) {
    double t = points[4] > points[3] ? fmin(fmax((centre - points[3]) / (points[4] - points[3]), 0), 1) : 0;
    return (1 - t) * (1 - t) * points[0] + 2 * t * (1 - t) * points[1] + t * t * points[2];
}
