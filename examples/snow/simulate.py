"""Writes depths.csv: simulated snow at 150 points of the terrain sample."""

from pathlib import Path

import numpy as np
import pandas as pd

here, rng = Path(__file__).parent, np.random.default_rng(0)
table = pd.read_csv(here.parent / "terrain" / "test.csv")
drifts = 12 * np.sin(table.east_m / 2500) * np.cos(table.north_m / 3000)
table["snow_cm"] = (0.1 * (table.height_m - 200) + drifts + rng.normal(0, 2, len(table))).round()
table[:150].to_csv(here / "depths.csv", index=False, float_format="%.0f")
