/* A polynomial's terms of degree two to four on a box in the plane: the box's middle, half its sides, and a coefficient
   for each term, with the powers of the first input falling. */
static double quartic(const double *s, double *size, const double *numbers) {
    double u = (s[0] - numbers[0]) / numbers[2], v = (s[1] - numbers[1]) / numbers[3], sum = 0;
    numbers += 4;
    for (int degree = 2; degree <= 4; degree++) {
        for (int j = 0; j <= degree; j++) {
            double term = *numbers++;
            for (int k = 0; k < degree; k++) term *= k < j ? v : u;
            sum += term;
            *size += 4 * fabs(term);
        }
    }
    return sum;
}
