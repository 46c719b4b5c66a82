enum { MATERN_HALF, MATERN_THREE_HALVES, MATERN_FIVE_HALVES, GAUSSIAN, THIN_PLATE };

static const double PI = 3.14159265358979323846;

/* A radial kernel, given the squared distance in units of its lengths. */
static double radial(int profile, double square) {
    double z = fmin(sqrt((2 * profile + 1) * square), 100);
    switch (profile) {
    case MATERN_HALF: return exp(-z);
    case MATERN_THREE_HALVES: return (1 + z) * exp(-z);
    case MATERN_FIVE_HALVES: return (1 + z + z * z / 3) * exp(-z);
    case GAUSSIAN: return exp(-fmin(square / 2, 100));
    default:
        if (DIMENSION == 1) return square * sqrt(square) / 12;
        return DIMENSION == 2 ? square * log(square + DBL_MIN) / (16 * PI) : -sqrt(square) / (8 * PI);
    }
}
