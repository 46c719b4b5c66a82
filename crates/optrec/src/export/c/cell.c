/* The cell that holds x, or the nearest one, among so many cells with these rising ends. */
static long cell_of(double x, long cells, const double *ends) {
    long low = 0;
    while (cells - low > 1) {
        long middle = low + (cells - low) / 2;
        if (ends[middle] <= x) low = middle;
        else cells = middle;
    }
    return low;
}
