/* The squared distance, with each coordinate times its rate if there are rates. */
static double apart(const double *a, const double *b, const double *rates) {
    double square = 0;
    for (int k = 0; k < DIMENSION; k++) {
        double offset = (a[k] - b[k]) * (rates ? rates[k] : 1);
        square += offset * offset;
    }
    return square;
}
