/* The place of a label among so many: along one axis, or each on an axis of its own. */
static int label(double x, double *s, long labels, int axes) {
    s[0] = x;
    for (int k = 0; k < axes && axes > 1; k++) s[k] = x == k ? sqrt(0.5) : 0;
    return x >= 0 && x < labels && x == floor(x);
}
