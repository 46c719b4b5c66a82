/* The place of a label among so many: two lie at 0 and 1, and more each on an axis of its own. */
static int label(double x, double *s, int labels) {
    s[0] = x;
    for (int k = 0; k < labels && labels > 2; k++) s[k] = x == k ? sqrt(0.5) : 0;
    return x >= 0 && x < labels && x == floor(x);
}
