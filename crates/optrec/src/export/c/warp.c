/* An offset from the low end of the data, bent as a logarithm is over their span and straight beyond it. */
static double warp(double offset, double span, double strength) {
    double t = offset / span, inside = fmin(fmax(t, 0), 1), growth = expm1(strength);
    return span * ((log1p(inside * growth) + (t - inside) * growth / (1 + inside * growth)) / strength);
}
