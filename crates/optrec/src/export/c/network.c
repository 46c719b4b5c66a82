enum { RIDGE, AFFINE, RADIAL };
enum { RELU, SIGMOID, BELL, RATIONAL, LOGISTIC, BUMP, POWER };

/* The sum of outer[j] * shape(A z + b), where z is the site once centred and scaled. `inner` holds each term's A, row
   after row, then its b. A ridge has one row, and a radial term one number for all of its diagonal. */
static double network(const double *s, double *size, int form, int shape, int degree, const double *centre,
                      const double *scales, long count, const double *inner, const double *outer) {
    int arms = form == RIDGE ? 1 : DIMENSION;
    long entries = form == RADIAL ? 1 : (long)arms * DIMENSION;
    double z[DIMENSION], sum = 0;
    for (int k = 0; k < DIMENSION; k++) z[k] = (s[k] - centre[k]) / scales[k];
    for (long j = 0; j < count; j++, inner += entries + arms) {
        double u = 0, square = 0, reach = 1, value;
        for (int arm = 0; arm < arms; arm++) {
            reach += fabs(u = inner[entries + arm]);
            for (int k = 0; k < DIMENSION; k++) {
                double term = z[k] * (form != RADIAL ? inner[arm * DIMENSION + k] : k == arm ? inner[0] : 0);
                u += term, reach += fabs(term);
            }
            square += u * u;
        }
        switch (shape) {
        case RELU: value = fmax(u, 0); break;
        case SIGMOID: value = 1 / (1 + exp(fmin(-u, 100))); break;
        case BELL: value = exp(-fmin(square, 100)); break;
        case RATIONAL: value = 1 / (1 + square); break;
        case LOGISTIC: value = 1 / (1 + exp(fmin(square - 1, 100))); break;
        case BUMP: value = pow(fmax(1 - square, 0), 3); break;
        default: value = pow(square, degree / 2.0), reach *= 1 + degree * value;
        }
        sum += outer[j] * value;
        *size += fabs(outer[j]) * reach + fabs(sum);
    }
    return sum;
}
