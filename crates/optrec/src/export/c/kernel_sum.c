/* A weighted sum of translates of a kernel, to all the centres or to those that `members` lists, and a plane: its
   constant, origin and slopes. The sum is compensated. The model's own is not, and its roundings add up as random
   steps do. */
static double kernel_sum(const double *s, double *size, int profile, const double *rates, long count,
                         const double *centres, const long *members, const double *weights, const double *plane) {
    double sum = 0, lost = 0, squares = 0;
    for (long i = 0; i < count; i++) {
        double square = apart(s, centres + (members ? members[i] : i) * DIMENSION, rates);
        double k = radial(profile, square), term = weights[i] * k, next = sum + term;
        lost += fabs(sum) > fabs(term) ? (sum - next) + term : (term - next) + sum;
        sum = next;
        squares += weights[i] * weights[i] * (profile == THIN_PLATE ? k * k + square * square / 2500 : k);
    }
    for (int k = 0; k < DIMENSION; k++) {
        double term = (s[k] - plane[1 + k]) * plane[1 + DIMENSION + k];
        lost += term;
        *size += fabs(term);
    }
    *size += fabs(plane[0]) + (2 + sqrt(count) / 16) * sqrt(squares);
    return sum + lost + plane[0];
}
