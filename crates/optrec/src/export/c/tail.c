/* A number that grows only as a logarithm beyond two ends. */
static double drawn_in(double x, double low, double high, double unit) {
    return x > high ? high + unit * log1p((x - high) / unit) : x < low ? low - unit * log1p((low - x) / unit) : x;
}
