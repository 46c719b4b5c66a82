"""Draws train.csv and test.csv from matplotlib's elevation sample. Needs matplotlib."""

from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data

ROWS, TRAIN, TEST = 100, 4000, 1000
METRES_PER_DEGREE = 111_195.0


def main() -> None:
    """Write the two tables beside this file."""
    with np.load(str(get_sample_data("jacksboro_fault_dem.npz", asfileobj=False))) as dem:
        heights, latitude = dem["elevation"][:ROWS], float(dem["ymin"])
        north_step = float(dem["dy"]) * METRES_PER_DEGREE
        east_step = float(dem["dx"]) * METRES_PER_DEGREE * np.cos(np.radians(latitude))
    cells = np.random.default_rng(0).choice(heights.size, TRAIN + TEST, replace=False)
    row, column = np.unravel_index(cells, heights.shape)
    table = np.column_stack([column * east_step, (ROWS - 1 - row) * north_step, heights[row, column]]).round()
    for name, part in (("train.csv", table[:TRAIN]), ("test.csv", table[TRAIN:])):
        path = Path(__file__).with_name(name)
        np.savetxt(path, part, fmt="%d", delimiter=",", header="east_m,north_m,height_m", comments="")


if __name__ == "__main__":
    main()
