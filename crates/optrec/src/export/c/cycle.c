static double within_a_period(double x, double period) {
    double rest = fmod(x, period);
    return rest < 0 ? fmod(rest + period, period) : rest;
}

/* A value that wraps, as a point on a circle whose length is the period. */
static int cycle(double x, double *s, double period) {
    double radius = period / 6.283185307179586, angle = within_a_period(x, period) / radius;
    s[0] = radius * sin(angle);
    s[1] = radius * cos(angle);
    return fabs(x) <= 1e100;
}
