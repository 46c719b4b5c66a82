/* The weight of a box in a blend. Along each axis it rises between two places and falls between two more. */
static double bump(const double *s, const double *ramps) {
    double weight = 1;
    for (int k = 0; k < DIMENSION; k++, ramps += 4) {
        if (s[k] <= ramps[0] || s[k] >= ramps[3]) return 0;
        for (int side = 0; side <= 1; side++) {
            double t = fmin((s[k] - ramps[3 * side]) / (ramps[1 + side] - ramps[3 * side]), 1);
            weight *= t * t * t * (10 + t * (6 * t - 15));
        }
    }
    return weight;
}
