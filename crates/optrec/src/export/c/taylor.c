/* Rows of values and slopes (along an axis, or -1), each within its level. Each monomial is an earlier one times an offset:
   `factors` holds those two places. With `seen` 0, the weights do not depend on the values. */
struct expansion {
    long count;
    const double *factors, *sites, *axes, *values, *levels;
    double radius;
    int seen;
};

/* Sets what a row measures of each monomial about s, and returns how far its value can lie from the Taylor polynomial. */
static double taylor_row(const struct expansion *e, const double *s, long i, double *terms) {
    double plain[TERMS], square = 0, remainder = e->radius;
    const double *site = e->sites + i * DIMENSION;
    int axis = (int)e->axes[i];
    plain[0] = 1, terms[0] = axis < 0;
    for (int k = 1; k < TERMS; k++) {
        int parent = (int)e->factors[2 * k], own = (int)e->factors[2 * k + 1];
        plain[k] = plain[parent] * (site[own] - s[own]);
        terms[k] = terms[parent] * (site[own] - s[own]) + (own == axis ? plain[parent] : 0);
    }
    for (int k = 0; k < DIMENSION; k++) square += (site[k] - s[k]) * (site[k] - s[k]);
    square = sqrt(square + DBL_MIN);
    for (int k = 1; k <= ORDER - (axis >= 0); k++) remainder *= square / k;
    return (remainder + e->levels[i]) * (1 + (DIMENSION + 16) * 2 * DBL_EPSILON) + DBL_MIN;
}

static double taylor_dot(const double *a, const double *b) {
    double sum = 0;
    for (int k = 0; k < TERMS; k++) sum += a[k] * b[k];
    return sum;
}

/* Puts a row with these terms in a place of the basis, whose inverse has a direction for each place. */
static void taylor_pivot(double inverse[TERMS][TERMS], int place, const double *terms) {
    double pivot = taylor_dot(inverse[place], terms);
    for (int j = 0; j < TERMS; j++) inverse[place][j] /= pivot;
    for (int k = 0; k < TERMS; k++) {
        double share = k == place ? 0 : taylor_dot(inverse[k], terms);
        for (int j = 0; j < TERMS; j++) inverse[k][j] -= share * inverse[place][j];
    }
}

/* The end on one side by the dual simplex method, and in `proved` the same with all rounding allowed for. */
static double taylor_end(const struct expansion *e, const double *s, double side, double *proved, double *size) {
    double inverse[TERMS][TERMS], terms[TERMS], edges[TERMS], slacks[TERMS], fit[TERMS], left[TERMS], sizes[TERMS];
    long rows[TERMS];
    for (int k = 0; k < TERMS; k++)
        for (int j = 0; j < TERMS; j++) inverse[k][j] = j == k;
    for (int k = 0; k < TERMS; k++) {
        double best = -HUGE_VAL;
        rows[k] = -1, slacks[k] = 0;
        for (long i = 0; i < e->count; i++) {
            double slack = taylor_row(e, s, i, terms), seen = fabs(taylor_dot(inverse[k], terms));
            for (int j = 0; j < TERMS; j++) seen -= 1e-10 * fabs(inverse[k][j] * terms[j]);
            for (int j = 0; j < k; j++) seen *= rows[j] != i;
            if (seen > 0 && log(seen) - log(slack) > best) best = log(seen) - log(slack), rows[k] = i, slacks[k] = slack;
        }
        if (rows[k] >= 0) taylor_row(e, s, rows[k], terms), taylor_pivot(inverse, k, terms);
    }
    for (int k = 0; k < TERMS; k++) edges[k] = side * inverse[k][0] < 0 ? -1 : 1;
    for (int step = 0; step < 100 + 50 * TERMS; step++) {
        double worst = 1e-9, edge = 0, slack = 0, least = HUGE_VAL;
        long row = -1;
        int place = -1;
        for (int j = 0; j < TERMS; j++) fit[j] = 0;
        for (int k = 0; k < TERMS; k++)
            for (int j = 0; j < TERMS && rows[k] >= 0; j++) fit[j] += (e->seen * e->values[rows[k]] + edges[k] * slacks[k]) * inverse[k][j];
        for (long i = 0; i < e->count; i++) {
            double own = taylor_row(e, s, i, terms), value = e->seen * e->values[i], excess = taylor_dot(fit, terms) - value;
            double score = (fabs(excess) - own - 1e-14 * fabs(value)) / own;
            for (int k = 0; k < TERMS && score > worst; k++) score *= rows[k] != i;
            if (score > worst) worst = score, row = i, edge = excess < 0 ? -1 : 1, slack = own;
        }
        if (row < 0) break;
        taylor_row(e, s, row, terms);
        for (int k = 0; k < TERMS; k++) {
            double share = edge * edges[k] * taylor_dot(inverse[k], terms), ratio = fmax(side * edges[k] * inverse[k][0], 0) / share;
            if (rows[k] >= 0 && share > 1e-10 && ratio < least) least = ratio, place = k;
        }
        if (place < 0) break;
        taylor_pivot(inverse, place, terms);
        rows[place] = row, edges[place] = edge, slacks[place] = slack;
    }
    /* The weights leave a residual r. Exact ones differ by d, with (B X)'d = X'r for the basis B and its inverse X. */
    double end = 0, magnitude = 0, most = 0, defect = 0, moved = 0, share = (TERMS + 16) * 2 * DBL_EPSILON;
    for (int j = 0; j < TERMS; j++) left[j] = sizes[j] = j == 0;
    for (int k = 0; k < TERMS; k++) {
        double weight = inverse[k][0], sum = 0;
        if (rows[k] < 0) {
            defect = 1;
            continue;
        }
        taylor_row(e, s, rows[k], terms);
        end += weight * e->values[rows[k]] + side * fabs(weight) * slacks[k];
        magnitude += fabs(weight) * (fabs(e->values[rows[k]]) + slacks[k]), most = fmax(most, fabs(e->values[rows[k]]) + slacks[k]);
        for (int j = 0; j < TERMS; j++) {
            left[j] -= weight * terms[j], sizes[j] += fabs(weight * terms[j]), sum += fabs(taylor_dot(inverse[j], terms) - (j == k));
            for (int m = 0; m < TERMS; m++) sum += share * fabs(inverse[j][m] * terms[m]);
        }
        if (!(sum <= defect)) defect = sum;
    }
    for (int k = 0; k < TERMS; k++)
        for (int j = 0; j < TERMS; j++) moved += fabs(inverse[k][j]) * (fabs(left[j]) + share * sizes[j]);
    *proved = defect < 0.25 ? end + side * (8 * moved * most + 4 * share * magnitude) : side * HUGE_VAL;
    *size += magnitude;
    return end;
}

static double taylor(const double *s, double *size, double *ends, const struct expansion *e) {
    return (taylor_end(e, s, -1, ends, size) + taylor_end(e, s, 1, ends + 1, size)) / 2;
}
