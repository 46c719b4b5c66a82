/* The tree at a node. A node has the place of its cut and that of its second child; a leaf has -1 and the place of its
   value. A site between the two sides of a cut takes a share of each. */
static double tree(const double *s, long node, const long *nodes, const double *cuts, const double *leaves) {
    while (nodes[2 * node] >= 0) {
        const double *cut = cuts + 3 * nodes[2 * node];
        double x = s[(long)cut[0]];
        if (x > cut[1] && x < cut[2])
            return ((cut[2] - x) * tree(s, node + 1, nodes, cuts, leaves)
                    + (x - cut[1]) * tree(s, nodes[2 * node + 1], nodes, cuts, leaves)) / (cut[2] - cut[1]);
        node = x <= cut[1] ? node + 1 : nodes[2 * node + 1];
    }
    return leaves[nodes[2 * node + 1]];
}
