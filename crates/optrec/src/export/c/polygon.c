/* Whether a point is sure to lie in a polygon or on it, by the edges that cross the ray to its east. Each edge is four
   numbers. A point within rounding of a slanted edge counts as outside. */
static int is_enclosed(const double *p, long count, const double *edges) {
    int inside = 0;
    for (const double *e = edges; e < edges + 4 * count; e += 4) {
        double left = (e[2] - e[0]) * (p[1] - e[1]), right = (e[3] - e[1]) * (p[0] - e[0]);
        int beside = fmin(e[0], e[2]) <= p[0] && p[0] <= fmax(e[0], e[2]) && fmin(e[1], e[3]) <= p[1] && p[1] <= fmax(e[1], e[3]);
        if (beside && fabs(left - right) <= 4 * DBL_EPSILON * (fabs(left) + fabs(right)))
            return (left == 0 && right == 0) || (p[0] == e[2] && p[1] == e[3]);
        if ((e[1] > p[1]) != (e[3] > p[1]) && (left > right) == (e[3] > p[1])) inside = !inside;
    }
    return inside;
}
