static void sine_and_cosine(double degrees, double *both) {
    both[0] = sin(degrees * (3.14159265358979323846 / 180));
    both[1] = fabs(degrees) == 90 ? 0 : cos(degrees * (3.14159265358979323846 / 180));
}

static double within_a_turn(double degrees) { return degrees - 360 * floor(degrees / 360); }

/* A longitude and latitude as a point of a sphere, whose axes point east, north and up at a centre. */
static int place(const double *x, double *s, double centre_lon, double centre_lat) {
    double lon[2], lat[2], centre[2], radius = 180 / 3.14159265358979323846;
    sine_and_cosine(within_a_turn(within_a_turn(x[0]) - centre_lon + 180) - 180, lon);
    sine_and_cosine(x[1], lat);
    sine_and_cosine(centre_lat, centre);
    s[0] = radius * (lat[1] * lon[0]);
    s[1] = radius * (centre[1] * lat[0] - centre[0] * (lat[1] * lon[1]));
    s[2] = radius * (centre[0] * lat[0] + centre[1] * (lat[1] * lon[1]));
    return fabs(x[0]) <= 360 && fabs(x[1]) <= 90;
}
