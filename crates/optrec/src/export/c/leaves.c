/* The distance to the nearest site in the LEAVES nearest boxes. Of boxes that tie for the last place none is searched,
   so this is never less than the model's own search finds. */
static double nearest_in_leaves(const double *s, const double *rates, long count, const double *boxes,
                                const long *starts, const double *sites) {
    double gaps[LEAVES + 1] = {0}, least = HUGE_VAL;
    long leaves[LEAVES + 1] = {0};
    int found = 0;
    for (long leaf = 0; leaf < count; leaf++) {
        double corner[DIMENSION];
        for (int k = 0; k < DIMENSION; k++, boxes += 2) corner[k] = fmin(fmax(s[k], boxes[0]), boxes[1]);
        keep(apart(s, corner, rates), leaf, LEAVES + 1, &found, gaps, leaves);
    }
    for (int k = 0; k < found && (found <= LEAVES || gaps[k] < gaps[LEAVES] * (1 - 1e-9)); k++)
        for (long i = starts[leaves[k]]; i < starts[leaves[k] + 1]; i++)
            least = fmin(least, apart(s, sites + i * DIMENSION, rates));
    return least < 1e199 ? sqrt(least) : HUGE_VAL;
}
