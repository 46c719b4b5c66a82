/* A weighted sum of translates of a kernel, to all the centres or to those that `members` lists, and a plane: its
   constant, origin and slopes. The sum is compensated. The model's own is not, and its roundings add up as random
   steps do. A composite kernel, if there is one, stands in for the profile; its features add roundings of their own. */
static double kernel_sum(const double *s, double *size, double (*profile)(double), const double *rates,
                         double (*composite)(const double *, const double *), long count, const double *centres,
                         const long *members, const double *weights, const double *plane) {
    double sum = 0, lost = 0, squares = 0;
    int is_bounded = profile(0) == 1;
    for (long i = 0; i < count; i++) {
        const double *centre = centres + (members ? members[i] : i) * DIMENSION;
        double square = apart(s, centre, rates);
        double k = composite ? composite(s, centre) : profile(square), term = weights[i] * k, next = sum + term;
        lost += fabs(sum) > fabs(term) ? (sum - next) + term : (term - next) + sum;
        sum = next;
        squares += weights[i] * weights[i] * (is_bounded ? k : k * k + square * square / 2500);
    }
    for (int k = 0; k < DIMENSION; k++) {
        double term = (s[k] - plane[1 + k]) * plane[1 + DIMENSION + k];
        lost += term;
        *size += fabs(term);
    }
    *size += fabs(plane[0]) + ((composite ? 32 : 2) + sqrt(count) / 16) * sqrt(squares);
    return sum + lost + plane[0];
}
