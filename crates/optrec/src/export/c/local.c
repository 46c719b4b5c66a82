/* Weights on the sites near a query, from the kernel's system with a ridge. The first TERMS sites are anchors, whose
   weights make the others reproduce the trend. The query is the point after the last site. */
enum { POINTS = NEIGHBOURS + ANCHORS + 2 };

typedef struct {
    int count;
    long rows[POINTS];
    const double *points[POINTS];
    /* Each anchor's Lagrange polynomial at each point. */
    double shares[POINTS][TERMS + 1];
    /* The Cholesky factor of what the anchors leave, row after row. */
    double factor[(long)POINTS * (POINTS + 1) / 2];
} local;

static double *factor_row(local *near, int i) { return near->factor + (long)i * (i + 1) / 2; }

/* A term of the trend. It lies within 1 of 0 on the data. */
static double term(int index, const double *s) {
    return index == 0 ? 1 : 2 * (s[trend_axes[index]] - trend_centres[index]) / trend_reaches[index];
}

/* A bound on the kernel over the box of the data and the query. */
static double largest_kernel(const double *s) {
    double low[DIMENSION], high[DIMENSION];
    for (int k = 0; k < DIMENSION; k++) low[k] = fmin(s[k], extent[2 * k]), high[k] = fmax(s[k], extent[2 * k + 1]);
    double square = fmax(apart(low, high, rates), 1 / 16.0);
    if (radial(0) == 1) return 1;
    return 1.001 * (DIMENSION == 2 ? fmax(square * (log(square) + 1), 1) / (16 * PI) : fabs(radial(square)));
}

/* Finds the sites and their anchors. Returns 0 if they say nothing of the query. */
static int gather(local *near, const double *s) {
    double squares[NEIGHBOURS + 1];
    int count = 0;
    for (int k = 0; k < DIMENSION; k++)
        if (IS_BLIND_OFF_THE_DATA && extent[2 * k] == extent[2 * k + 1] && s[k] != extent[2 * k]) return 0;
    for (long i = 0; i < SITES; i++)
        keep(apart(s, sites + i * DIMENSION, rates), i, NEIGHBOURS + 1, &count, squares, near->rows);
    if (count > NEIGHBOURS) {
        /* A model that uses only its nearest sites may break a tie for the last place either way. */
        double limit = squares[--count] * (1 - 1e-9);
        while (DROPS_TIES && count > 0 && squares[count - 1] >= limit) count--;
    }
    for (int a = 0; a < ANCHORS; a++) {
        int i = 0;
        while (i < count && near->rows[i] != anchors[a]) i++;
        if (i == count) near->rows[count++] = anchors[a];
    }
    if (count < TERMS) return 0;
    for (int i = 0; i <= count; i++)
        for (int a = 0; a < TERMS; a++) near->shares[i][a] = term(a, i < count ? sites + near->rows[i] * DIMENSION : s);
    for (int a = 0; a < TERMS; a++) {
        int best = a;
        for (int i = a; i < count; i++) best = fabs(near->shares[i][a]) > fabs(near->shares[best][a]) ? i : best;
        long row = near->rows[best];
        near->rows[best] = near->rows[a], near->rows[a] = row;
        double pivots[TERMS + 1];
        for (int b = 0; b < TERMS; b++)
            pivots[b] = near->shares[best][b], near->shares[best][b] = near->shares[a][b], near->shares[a][b] = pivots[b];
        if (!(fabs(pivots[a]) > 1e-9)) return 0;
        for (int i = 0; i <= count; i++) {
            double share = near->shares[i][a] / pivots[a];
            for (int b = 0; b < TERMS; b++) near->shares[i][b] = b == a ? share : near->shares[i][b] - share * pivots[b];
        }
    }
    for (int i = 0; i < count; i++) near->points[i] = sites + near->rows[i] * DIMENSION;
    near->points[near->count = count] = s;
    return 1;
}

/* Solves the factor's transpose in place, and gives the anchors the weights that annul the trend. */
static void expand(local *near, double *weights) {
    for (int a = 0; a < TERMS; a++) weights[a] = 0;
    for (int i = near->count - 1; i >= TERMS; i--) {
        const double *row = factor_row(near, i);
        weights[i] /= row[i];
        for (int j = TERMS; j < i; j++) weights[j] -= row[j] * weights[i];
        for (int a = 0; a < TERMS; a++) weights[a] -= near->shares[i][a] * weights[i];
    }
}

/* The weights that minimise miss() plus the sum of their squares, each times ridge * variance + JITTER. */
static void solve(local *near, double ridge, double *weights) {
    for (int i = 0; i <= near->count; i++) {
        double *row = factor_row(near, i), pull[TERMS + 1];
        for (int j = 0; j <= i; j++) row[j] = kernel(near->points[i], near->points[j]);
        if (i < near->count) row[i] += ridge * variances[near->rows[i]] + JITTER;
        for (int a = 0; a < TERMS && i >= TERMS; a++) {
            pull[a] = row[a];
            for (int b = 0; b < TERMS; b++) pull[a] -= near->shares[i][b] * factor_row(near, a > b ? a : b)[a > b ? b : a];
        }
        for (int j = TERMS; j <= i; j++) {
            const double *other = factor_row(near, j);
            double rest = row[j];
            for (int a = 0; a < TERMS; a++) rest -= near->shares[i][a] * other[a] + near->shares[j][a] * pull[a];
            for (int k = TERMS; k < j; k++) rest -= row[k] * other[k];
            /* A site that rounding leaves nothing to add gets no weight. */
            row[j] = j < i ? rest / other[j] : rest > 0 ? sqrt(rest) : HUGE_VAL;
        }
    }
    for (int i = TERMS; i < near->count; i++) weights[i] = factor_row(near, near->count)[i];
    expand(near, weights);
    for (int a = 0; a < TERMS; a++) weights[a] += near->shares[near->count][a];
}

/* The square of what some weights miss of the query, in the kernel's norm. It rests on no solve. */
static double miss(const local *near, const double *weights) {
    const double *s = near->points[near->count];
    double own = kernel(s, s), square = own;
    for (int i = 0; i < near->count; i++) {
        double half = weights[i] * own / 2 - kernel(near->points[i], s);
        for (int j = 0; j < i; j++) half += weights[j] * kernel(near->points[i], near->points[j]);
        square += 2 * weights[i] * half;
    }
    return square;
}
