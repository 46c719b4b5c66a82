#!/usr/bin/env python3
"""Compares suggested sites with Latin hypercube and Sobol designs, and times `suggest`. Needs NumPy and SciPy.

    cargo build --release
    python benchmarks/design.py [quality] [speed]

quality: a campaign starts from optrec's first design of a quarter of the sites, and adds the rest in batches. The other
designs are SciPy's: the Latin hypercube is optimised for its discrepancy, and the Sobol points are scrambled. Each gets
the same default fit. The error is the root mean square distance from the truth over its standard deviation, as a
geometric mean over the repeats.

speed: `fit` and `suggest -n 100` are timed as whole processes, and the least of three runs counts.

The exit status is 1 unless the suggested sites beat both designs on the geometric mean over the functions, and no
suggestion for a default model takes longer than its fit.
"""

import argparse
import io
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.stats import gmean, qmc
from tables import run

Array = np.ndarray


def franke(x: Array) -> Array:
    u, v = 9 * x.T[:2]
    hills = 0.75 * np.exp(-((u - 2) ** 2 + (v - 2) ** 2) / 4) + 0.5 * np.exp(-((u - 7) ** 2 + (v - 3) ** 2) / 4)
    return hills + 0.75 * np.exp(-((u + 1) ** 2) / 49 - (v + 1) / 10) - 0.2 * np.exp(-((u - 4) ** 2) - (v - 7) ** 2)


def branin(x: Array) -> Array:
    u, v = 15 * x[:, 0] - 5, 15 * x[:, 1]
    return (v - 5.1 * u**2 / (4 * np.pi**2) + 5 * u / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(u) + 10


def hartmann(rates: list[list[float]], centres: list[list[int]]) -> Callable[[Array], Array]:
    return lambda x: -np.exp(-(rates * (x[:, None] - np.divide(centres, 1e4)) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2]


hartmann3 = hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
hartmann6 = hartmann(
    [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)


def borehole(x: Array) -> Array:
    low, high = [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855], [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045]
    radius, reach, upper, head, lower, foot, length, conductivity = qmc.scale(x, low, high).T
    ratio = np.log(reach / radius)
    resistance = ratio * (1 + 2 * length * upper / (ratio * radius**2 * conductivity) + upper / lower)
    return 2 * np.pi * upper * (head - foot) / resistance


# Each function on the unit cube, its inputs, and the sites of a design, which are a power of two as Sobol points need.
FUNCTIONS = {
    "Franke": (franke, 2, 64),
    "Branin": (branin, 2, 32),
    "Hartmann 3": (hartmann3, 3, 64),
    "Hartmann 6": (hartmann6, 6, 128),
    "borehole": (borehole, 8, 64),
}


class Program:
    def __init__(self, path: Path, folder: Path) -> None:
        self.path, self.data, self.query, self.model = path, folder / "d.csv", folder / "q.csv", folder / "f.optrec"

    def write(self, path: Path, sites: Array, *values: Array) -> None:
        names = [f"x{axis + 1}" for axis in range(sites.shape[1])] + ["y"] * len(values)
        np.savetxt(path, np.column_stack([sites, *values]), "%.17g", ",", header=",".join(names), comments="")

    def table(self, *arguments: object) -> Array:
        return np.loadtxt(io.StringIO(run(self.path, *arguments)), delimiter=",", skiprows=1, ndmin=2)

    def fit(self, sites: Array, values: Array) -> None:
        self.write(self.data, sites, values)
        run(self.path, "fit", self.data, "-o", self.model, "--domain", "0:1")

    def campaign(self, truth: Callable[[Array], Array], inputs: int, size: int, batches: int, seed: int) -> Array:
        sites = self.table("suggest", "--domain", ",".join(["0:1"] * inputs), "-n", size // 4, "--seed", seed)
        for batch in np.array_split(range(size - len(sites)), batches):
            self.fit(sites, truth(sites))
            sites = np.r_[sites, self.table("suggest", self.model, "-n", len(batch), "--seed", seed)]
        return sites

    def seconds(self, *arguments: object) -> float:
        times = []
        for _ in range(3):
            start = time.perf_counter()
            run(self.path, *arguments)
            times.append(time.perf_counter() - start)
        return min(times)


def quality(program: Program, repeats: int, batches: int, seed: int) -> bool:
    print("| Function | Inputs | Sites | Suggested | Latin hypercube | Sobol |\n|---|---|---|---|---|---|")
    rng, means = np.random.default_rng(seed), []
    for name, (truth, inputs, size) in FUNCTIONS.items():
        queries, errors = rng.random((4000, inputs)), []
        program.write(program.query, queries)
        for repeat in range(seed * repeats, (seed + 1) * repeats):
            latin, sobol = qmc.LatinHypercube(inputs, optimization="random-cd", rng=rng), qmc.Sobol(inputs, rng=rng)
            for sites in (
                program.campaign(truth, inputs, size, batches, repeat),
                latin.random(size),
                sobol.random(size),
            ):
                program.fit(sites, truth(sites))
                values = program.table("predict", program.model, program.query, "--no-bounds")[:, -1]
                errors.append(np.sqrt(np.mean((values - truth(queries)) ** 2)) / truth(queries).std())
        means.append(gmean(np.reshape(errors, (repeats, 3))))
        print(f"| {name} | {inputs} | {size} |", *(f"{mean:.3g} |" for mean in means[-1]), flush=True)
    ours, *theirs = gmean(means)
    print("| Geometric mean | | |", *(f"{mean:.3g} |" for mean in (ours, *theirs)))
    return bool(ours < min(theirs))


def speed(program: Program, rows: int, seed: int) -> bool:
    print("| Rows | Inputs | `fit` | `suggest -n 100` |\n|---|---|---|---|")
    rng, keeps_up = np.random.default_rng(seed), True
    for truth, inputs in ((franke, 2), (hartmann3, 3), (borehole, 8)):
        values = truth(sites := rng.random((rows, inputs)))
        program.write(program.data, sites, values + 0.02 * values.std() * rng.normal(size=rows))
        fit = program.seconds("fit", program.data, "-o", program.model)
        suggest = program.seconds("suggest", program.model, "-n", 100)
        print(f"| {rows:,} | {inputs} | {fit:.2f} s | {suggest:.2f} s |", flush=True)
        keeps_up &= suggest <= fit
    return keeps_up


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["quality", "speed"], help="quality, speed or both")
    parser.add_argument("--optrec", type=Path, default=Path("target/release/optrec"))
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--batches", type=int, default=8)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = Program(args.optrec, Path(folder))
        parts = {
            "quality": lambda: quality(program, args.repeats, args.batches, args.seed),
            "speed": lambda: speed(program, args.rows, args.seed),
        }
        results = [parts[name]() for name in args.parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
