#!/usr/bin/env python3
"""Times a fit to box means beside one to as many values. Needs NumPy, on Linux.

    cargo build --release
    python benchmarks/means.py

The truth is a sum of plane waves on the unit square, whose means have a closed form, with Gaussian noise of deviation
0.01. The boxes lie at random, with sides of 2 to 10% of the square's, and the values are at their centres. Each fit has
no flags but --kind, and is timed as a whole process; the least of a few runs counts. The error is the root mean square
distance from the truth at new points. The exit status is 1 if the means take over ten times as long as the values.
"""

import argparse
import io
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tables import run

MOST_RATIO = 10


def timed(*command: object) -> tuple[float, float]:
    """The seconds that a command takes on the clock, and on all cores together."""

    def clocks() -> np.ndarray:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), usage.ru_utime + usage.ru_stime])

    start = clocks()
    run(*command)
    wall, cpu = clocks() - start
    return wall, cpu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--optrec", type=Path, default=Path("target/release/optrec"))
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    waves, phases = rng.normal(0, 10, (12, 2)), rng.uniform(0, 2 * np.pi, 12)

    def truth(centres: np.ndarray, sides: np.ndarray) -> np.ndarray:
        damping = np.sinc(sides[:, None, :] * waves / (2 * np.pi)).prod(axis=2)
        return (damping * np.cos(centres @ waves.T + phases)).sum(axis=1) / np.sqrt(6)

    sides = rng.uniform(0.02, 0.1, (args.rows, 2))
    centres, noise = rng.uniform(sides / 2, 1 - sides / 2), rng.normal(0, 0.01, args.rows)
    queries = rng.uniform(0.05, 0.95, (2000, 2))
    tables = {
        "values": ("x,y,z", "%.17g,%.17g,%.17g", np.c_[centres, truth(centres, 0 * sides) + noise], []),
        "box means": (
            "kind,x,y,x_to,y_to,z",
            "mean" + ",%.17g" * 5,
            np.c_[centres - sides / 2, centres + sides / 2, truth(centres, sides) + noise],
            ["--kind", "kind"],
        ),
    }
    print(f"{args.rows:,} rows of two inputs, {os.cpu_count()} cores")
    print("| Data | Time | CPU time | Error |\n|---|---|---|---|")
    times = []
    with tempfile.TemporaryDirectory() as folder:
        data, query, model = (Path(folder) / name for name in ("data.csv", "query.csv", "f.optrec"))
        np.savetxt(query, queries, "%.17g", ",", header="x,y", comments="")
        for name, (header, form, rows, flags) in tables.items():
            np.savetxt(data, rows, form, header=header, comments="")
            times.append(
                np.min([timed(args.optrec, "fit", data, "-o", model, *flags) for _ in range(args.runs)], axis=0)
            )
            printed = io.StringIO(run(args.optrec, "predict", model, query, "--no-bounds"))
            errors = np.loadtxt(printed, delimiter=",", skiprows=1)[:, -1] - truth(queries, 0 * queries)
            print(
                f"| {name} | {times[-1][0]:.2f} s | {times[-1][1]:.2f} s | {np.sqrt(np.mean(errors**2)):.4f} |",
                flush=True,
            )
    wall, cpu = times[1] / times[0]
    print(f"The means take {wall:.1f} times as long, and {cpu:.1f} times the CPU time.")
    return 0 if max(wall, cpu) <= MOST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
