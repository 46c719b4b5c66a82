#!/usr/bin/env python3
"""Times optrec beside other tools, on seeded data whose truth is known. Needs scikit-learn, LightGBM and cvxpy.

    cargo build --release --bin optrec
    python benchmarks/speed.py [WORKLOAD ...]

optrec is timed as two whole processes, `fit` and `predict`, with their files; a peer over its computation alone. A time
under three seconds is the least of five runs. The error is the root mean square distance from the truth.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cvxpy as cp
import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.interpolate import RBFInterpolator
from scipy.optimize import linprog
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from tables import megabytes, run

Array = NDArray[np.float64]
# Takes the sites, their values and the queries. Gives the values there, and the seconds that count.
Peer = Callable[[Array, Array, Array], tuple[Array, float]]

ELEMENTS, MU, SLOPE, CURVATURE = 40_000, 2.6e-5, 4.0, 20.0


def gaussian_process(sites: Array, values: Array, queries: Array) -> tuple[Array, float]:
    start = time.perf_counter()
    kernel = ConstantKernel() * Matern(np.ones(sites.shape[1]), nu=2.5) + WhiteKernel(0.01)
    fitted = GaussianProcessRegressor(kernel, normalize_y=True).fit(sites, values)
    return fitted.predict(queries, return_std=True)[0], time.perf_counter() - start


def conic_solver(sites: Array, values: Array, queries: Array) -> tuple[Array, float]:
    """The same loss over the same elements. Building the program is not timed."""
    cell, share = np.divmod(sites[:, 0] * ELEMENTS, 1)
    places = (np.tile(np.arange(len(sites)), 2), np.r_[cell, cell + 1].astype(int))
    hats = sparse.csr_array((np.r_[1 - share, share], places), shape=(len(sites), ELEMENTS + 1))
    nodes = cp.Variable(ELEMENTS + 1)
    sizes = cp.sum(cp.power(cp.abs(cp.hstack([nodes, ELEMENTS * cp.diff(nodes)])), 1.5))
    program = cp.Problem(cp.Minimize(cp.sum_squares(hats @ nodes - values) + len(sites) * MU / ELEMENTS * sizes))
    program.solve(solver=cp.CLARABEL)
    return np.interp(queries[:, 0], np.linspace(0, 1, ELEMENTS + 1), nodes.value), program.solver_stats.solve_time


def all_distances(sites: Array, values: Array, queries: Array) -> tuple[Array, float]:
    start, middles = time.perf_counter(), []
    for block in np.array_split(SLOPE * queries, len(queries) // 4):
        rises = cdist(block, SLOPE * sites)
        middles.append(((values + rises).min(axis=1) + (values - rises).max(axis=1)) / 2)
    return np.concatenate(middles), time.perf_counter() - start


def linear_programs(sites: Array, values: Array, queries: Array) -> tuple[Array, float]:
    """The middle of the range of the tangent planes that a query's 100 nearest rows allow."""
    start, middles, height = time.perf_counter(), [], np.eye(sites.shape[1] + 1)[0]
    for query, distances, near in zip(queries, *KDTree(sites).query(queries, 100), strict=True):
        terms, remainders = np.c_[np.ones(len(near)), sites[near] - query], CURVATURE * distances**2 / 2
        strips = np.r_[terms, -terms], np.r_[remainders + values[near], remainders - values[near]]
        middles.append(sum(side * linprog(side * height, *strips, bounds=(None, None)).fun for side in (1, -1)) / 2)
    return np.array(middles), time.perf_counter() - start


def local_plates(sites: Array, values: Array, queries: Array) -> tuple[Array, float]:
    start = time.perf_counter()
    return RBFInterpolator(sites, values, neighbors=50)(queries), time.perf_counter() - start


def boosted_trees(sites: Array, values: Array, queries: Array) -> tuple[Array, float]:
    """Stopped early on a fifth of the rows."""
    start, cut = time.perf_counter(), len(sites) // 5
    fitted, held = lightgbm.Dataset(sites[cut:], values[cut:]), lightgbm.Dataset(sites[:cut], values[:cut])
    stop = lightgbm.early_stopping(50, verbose=False)
    trees = lightgbm.train({"learning_rate": 0.05, "verbose": -1}, fitted, 3000, [held], callbacks=[stop])
    return np.asarray(trees.predict(queries)), time.perf_counter() - start


def terraces(x: Array) -> Array:
    return np.asarray(np.floor(4 * x[:, 0]) / 4 + np.sin(5 * x[:, 1]) * x[:, 2] + (x[:, 3] > x[:, 4]) * x[:, 5])


def wing(x: Array) -> Array:
    """Six inputs of unequal weight; the last has none."""
    return np.cos(4 * x[:, 0] * x[:, 1]) + np.sin(5 * x[:, 2]) * x[:, 0] + 0.4 * x[:, 3] * x[:, 4]


def dunes(x: Array) -> Array:
    return np.abs(np.sin(5 * x[:, 0] + 2 * x[:, 1])) / 3 + np.linalg.norm(x - 0.6, axis=1)


def waves(x: Array) -> Array:
    """Its Hessian has a Frobenius norm of at most 14 + 5."""
    return np.asarray(np.sin(x @ [3, 2, 0, 1]) + np.cos(x @ [0, 1, 2, 0]))


def ripples(x: Array) -> Array:
    return np.sin(90 * x[:, 0] * x[:, 1]) + np.cos(400 * np.linalg.norm(x + 0.5, axis=1)) / 10


@dataclass(frozen=True)
class Workload:
    truth: Callable[[Array], Array]
    shape: tuple[int, int]
    queries: int
    noise: float
    flags: str
    peer: tuple[str, Peer] | None
    has_bounds: bool = True


PROCESS = ("scikit-learn", gaussian_process)
SOBOLEV = f"--class sobolev:order=1,p=1.5,norm=full --noise none --domain 0:1 --space linear:cells={ELEMENTS}"
WORKLOADS = {
    "tuned": Workload(wing, (1500, 6), 5000, 0.05, "--class matern:nu=2.5", PROCESS),
    "default": Workload(wing, (1500, 6), 5000, 0.05, "", PROCESS),
    "large": Workload(wing, (10_000, 6), 5000, 0.05, "", None),
    "table": Workload(terraces, (50_000, 30), 10_000, 0.3, "", ("LightGBM", boosted_trees)),
    "wide": Workload(terraces, (400, 400), 2000, 0.3, "", ("LightGBM", boosted_trees)),
    "penalised": Workload(
        lambda x: np.sqrt(x[:, 0]) / 4,
        (20_000, 1),
        20_000,
        0,
        f"{SOBOLEV} --loss penalty:mu={MU},alpha=2,beta=1.5",
        ("Clarabel", conic_solver),
        has_bounds=False,
    ),
    "lipschitz": Workload(
        dunes, (50_000, 3), 50_000, 0, f"--class lipschitz --radius {SLOPE} --noise none", ("SciPy", all_distances)
    ),
    "taylor": Workload(
        waves,
        (5000, 4),
        2000,
        0,
        f"--class sobolev:order=2,p=inf --radius {CURVATURE} --noise none --domain 0:1,0:1,0:1,0:1",
        ("SciPy", linear_programs),
    ),
    "plate": Workload(
        ripples,
        (1_000_000, 2),
        200_000,
        0,
        "--class thin-plate --noise none",
        ("SciPy", local_plates),
        has_bounds=False,
    ),
}


def measure(name: str, program: Path, folder: Path) -> str:
    work, random = WORKLOADS[name], np.random.default_rng(0)
    sites, queries = random.random(work.shape), random.random((work.queries, work.shape[1]))
    values = work.truth(sites) + work.noise * random.normal(size=len(sites))
    data, query, model, out = (folder / file for file in ("data.csv", "query.csv", "f.optrec", "out.csv"))
    names = [f"x{axis}" for axis in range(work.shape[1])]
    for path, table, header in ((data, np.c_[sites, values], [*names, "y"]), (query, queries, names)):
        np.savetxt(path, table, fmt="%.17g", delimiter=",", header=",".join(header), comments="")
    steps = (
        [program, "fit", data, "-o", model, *work.flags.split()],
        [program, "predict", model, query, "-o", out, *([] if work.has_bounds else ["--no-bounds"])],
    )
    times: list[float] = []
    while not times or (min(times) < 3 and len(times) < 5):
        start = time.perf_counter()
        for step in steps:
            run(*step)
        times.append(time.perf_counter() - start)

    def error(found: Array) -> float:
        return float(np.sqrt(np.mean((found - work.truth(queries)) ** 2)))

    ours = error(np.loadtxt(out, delimiter=",", skiprows=1, usecols=work.shape[1]))
    row = f"| {name} | {min(times):.3g} s | {max(megabytes(*step) for step in steps):.0f} MB | {ours:.3g} |"
    if work.peer is None:
        return f"{row} | | | |"
    found, seconds = work.peer[1](sites, values, queries)
    return f"{row} {work.peer[0]} | {seconds:.3g} s | {error(found):.3g} | {seconds / min(times):.3g} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--program", type=Path, default=Path("target/release/optrec"))
    args = parser.parse_args()
    print("| Workload | optrec | Memory | Error | Peer | Its time | Its error | Speed-up |\n|" + "---|" * 8)
    with tempfile.TemporaryDirectory() as folder:
        for name in args.workloads or WORKLOADS:
            print(measure(name, args.program, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
