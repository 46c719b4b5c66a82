/* A function that is linear on each triangle of a mesh, at the point of the mesh that is nearest to p. */
static double facets(const double *p, long count, const double *triangles, const double *nodes, const double *heights) {
    double least = HUGE_VAL, nearest = NAN;
    for (const double *t = triangles; t < triangles + 3 * count; t += 3) {
        double sum = 0, total = 0;
        int inside = 1;
        for (int k = 0; k < 3; k++) {
            long from = (long)t[(k + 1) % 3], to = (long)t[(k + 2) % 3];
            double dx = nodes[2 * to] - nodes[2 * from], dy = nodes[2 * to + 1] - nodes[2 * from + 1];
            double x = p[0] - nodes[2 * from], y = p[1] - nodes[2 * from + 1], area = dx * y - dy * x;
            sum += area * heights[(long)t[k]], total += area;
            if (area >= 0) continue;
            double share = fmin(fmax((x * dx + y * dy) / (dx * dx + dy * dy), 0), 1);
            double square = (x - share * dx) * (x - share * dx) + (y - share * dy) * (y - share * dy);
            if (square < least) least = square, nearest = heights[from] + share * (heights[to] - heights[from]);
            inside = 0;
        }
        if (inside) return sum / total;
    }
    return nearest;
}
