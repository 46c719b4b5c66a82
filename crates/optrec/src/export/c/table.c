/* Narrows `ends` by a table over a box: the multilinear interpolant of two numbers at each node, plus two offsets for
   each cell. The first axis runs fastest. */
static void by_table(const double *s, double *ends, const long *cells, const double *cuts, const double *nodes,
                     const double *offsets) {
    double shares[DIMENSION];
    long cell = 0, cell_stride = 1, node = 0, node_stride = 1, strides[DIMENSION];
    for (int axis = 0; axis < DIMENSION; cuts += cells[axis++] + 1) {
        if (s[axis] < cuts[0] || s[axis] > cuts[cells[axis]]) return;
        long k = cell_of(s[axis], cells[axis], cuts);
        shares[axis] = (s[axis] - cuts[k]) / (cuts[k + 1] - cuts[k]);
        cell += k * cell_stride, node += k * (strides[axis] = node_stride);
        cell_stride *= cells[axis], node_stride *= cells[axis] + 1;
    }
    double low = offsets[2 * cell], high = offsets[2 * cell + 1];
    for (int corner = 0; corner < 1 << DIMENSION; corner++) {
        double weight = 1;
        long place = node;
        for (int axis = 0; axis < DIMENSION; axis++) {
            weight *= corner >> axis & 1 ? shares[axis] : 1 - shares[axis];
            place += (corner >> axis & 1) * strides[axis];
        }
        low += weight * nodes[2 * place], high += weight * nodes[2 * place + 1];
    }
    ends[0] = fmax(ends[0], low), ends[1] = fmin(ends[1], high);
}
