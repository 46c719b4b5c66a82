/* Narrows `ends` for errors that are bounded: each by its level, or if `length` is not 0, all over their levels by that
   Euclidean length. Each round moves the ridge to where the noise and the miss are traded evenly, and pulls the weights
   along the coefficients of the fit, which allows for the norm that the data have used up. */
static void by_weights(const double *s, double *ends, double length, int rounds) {
    local near;
    double weights[POINTS], pull[POINTS], moved[POINTS], ridge = fmin(pow(TYPICAL_LEVEL / RADIUS, 2) * 8, 1e12);
    if (!gather(&near, s)) return;
    while (rounds--) {
        double spent = 0;
        solve(&near, ridge, weights);
        for (int i = TERMS; i < near.count; i++) {
            const double *row = factor_row(&near, i);
            double rest = values[near.rows[i]] - (TERMS > 0 ? values[near.rows[0]] : 0);
            for (int a = 1; a < TERMS; a++) rest -= near.shares[i][a] * (values[near.rows[a]] - values[near.rows[0]]);
            for (int k = TERMS; k < i; k++) rest -= row[k] * pull[k];
            pull[i] = rest / row[i];
            spent += pull[i] * pull[i];
        }
        expand(&near, pull);
        band plain = verify(&near, weights);
        double noise = length > 0 ? length * plain.length : plain.sum, error = plain.bias / RADIUS;
        double spread = noise > 0 ? plain.length / TYPICAL_LEVEL : 0;
        double whole = RADIUS * RADIUS + (noise > 0 ? pow(noise / spread, 2) / ridge : 0);
        double step = sqrt((error * error + ridge * spread * spread) / fmax(whole - spent, 1e-13 * whole));
        for (int side = -1; side <= 1; side++) {
            for (int i = 0; i < near.count; i++) moved[i] = weights[i] - side * step * pull[i];
            band proved = side ? verify(&near, moved) : plain;
            double half = proved.bias + (length > 0 ? length * proved.length : proved.sum);
            ends[0] = fmax(ends[0], proved.centre - half), ends[1] = fmin(ends[1], proved.centre + half);
        }
        if (noise > 0) ridge = noise * error / (RADIUS * spread * spread);
    }
}
