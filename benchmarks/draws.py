#!/usr/bin/env python3
"""Times joint draws on a grid, from 10,000 noisy rows of two inputs. Needs NumPy; and R with gstat, to compare.

    python benchmarks/draws.py [--optrec PATH] [--rscript PATH] [--side 1000] [--draws 100]

gstat is given an exponential variogram, and simulates sequentially from 30 neighbours. Its time is that of `krige`
alone.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

GSTAT = """
suppressMessages({{library(sp); library(gstat)}})
rows <- read.csv("rows.csv"); coordinates(rows) <- ~east + north
nodes <- expand.grid(east = seq(0, 1, length.out = {side}), north = seq(0, 1, length.out = {side}))
coordinates(nodes) <- ~east + north
took <- system.time(krige(z ~ 1, rows, nodes, vgm(1, "Exp", 0.2, 0.01), nmax = 30, nsim = {draws}, debug.level = 0))
cat("gstat krige:", took[["elapsed"]], "s\\n")
"""


def run(name: str, command: list[str], folder: str) -> None:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=None if name == "R" else subprocess.DEVNULL)
    _, status, use = os.wait4(process.pid, 0)
    print(f"{name}: {time.perf_counter() - start:.1f} s, {use.ru_maxrss / 1024:.0f} MB, status {status}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--optrec", type=os.path.abspath, default="target/release/optrec")
    parser.add_argument("--rscript")
    parser.add_argument("--side", type=int, default=1000)
    parser.add_argument("--draws", type=int, default=100)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    # Waves whose frequencies follow Cauchy's law add up to a field with that variogram.
    X, waves = rng.random((10_000, 2)), 5 * rng.normal(size=(2, 1000)) / np.abs(rng.normal(size=1000))
    z = sum(np.cos(X @ wave + rng.uniform(0, 2 * np.pi)) for wave in waves.T) / np.sqrt(500)
    with tempfile.TemporaryDirectory() as folder:
        rows = np.c_[X, z + 0.1 * rng.normal(size=len(z))]
        np.savetxt(Path(folder, "rows.csv"), rows, delimiter=",", header="east,north,z", comments="")
        run("fit", [arguments.optrec, "fit", "rows.csv", "-o", "f.optrec"], folder)
        grid = f"grid f.optrec -o draws.tif --shape {arguments.side}x{arguments.side} --draws {arguments.draws}"
        run("grid", [arguments.optrec, *grid.split()], folder)
        if arguments.rscript:
            Path(folder, "draws.R").write_text(GSTAT.format(**vars(arguments)))
            run("R", [arguments.rscript, "draws.R"], folder)


if __name__ == "__main__":
    main()
