/* A broken line through so many pairs, which is 1 before the first and level after the last. */
static double stretch(double x, int count, const double *pairs) {
    if (x < pairs[0]) return 1;
    for (; count > 1; count--, pairs += 2)
        if (x < pairs[2]) return pairs[1] + (pairs[3] - pairs[1]) * (x - pairs[0]) / (pairs[2] - pairs[0]);
    return pairs[1];
}
