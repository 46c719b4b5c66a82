#!/usr/bin/env python3
"""Times shallow networks against scikit-learn's MLPRegressor. Needs NumPy and scikit-learn, on Linux.

    cargo build --release
    python benchmarks/networks.py

The truth is three profiles along oblique directions, with Gaussian noise of deviation 0.1. optrec is timed as a whole
process that reads its table, chooses its penalty or width and calibrates its bounds; scikit-learn over `fit` alone, on
one thread or on all, whichever is faster. The error is the root mean square distance from the truth, over the truth's
standard deviation. The exit status is 1 unless the variation class is as fast and as accurate as each MLPRegressor,
in under 500 MB.
"""

import argparse
import io
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sklearn
from sklearn.neural_network import MLPRegressor
from tables import PEAK, run
from threadpoolctl import threadpool_limits

OURS = ["--class variation", "--space sigmoid"]
THEIRS = [{}, {"early_stopping": True}]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--optrec", type=Path, default=Path("target/release/optrec"))
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--inputs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    directions = rng.normal(size=(args.inputs, 3))

    def truth(sites: np.ndarray) -> np.ndarray:
        a, b, c = (sites @ (directions / np.linalg.norm(directions, axis=0))).T
        return np.logaddexp(3 * a, -a) / 2 + np.cos(3 * b) / 2 + np.abs(c + 0.3)

    sites, queries = (rng.uniform(-1, 1, (count, args.inputs)) for count in (args.rows, 10_000))
    values = truth(sites) + 0.1 * rng.normal(size=args.rows)

    def error(predicted: np.ndarray) -> float:
        return float(np.sqrt(np.mean((predicted - truth(queries)) ** 2)) / truth(queries).std())

    print(f"{args.rows:,} rows of {args.inputs} inputs, scikit-learn {sklearn.__version__}, {os.cpu_count()} cores")
    print("| Fit | Time | Peak memory | Error |\n|---|---|---|---|")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        data, query, model = (Path(folder) / name for name in ("data.csv", "query.csv", "f.optrec"))
        names = [f"x{axis}" for axis in range(args.inputs)]
        np.savetxt(data, np.c_[sites, values], "%.17g", ",", header=",".join([*names, "y"]), comments="")
        np.savetxt(query, queries, "%.17g", ",", header=",".join(names), comments="")
        for flags in OURS:
            start = time.perf_counter()
            printed = run(sys.executable, "-S", "-c", PEAK, args.optrec, "fit", data, "-o", model, *flags.split())
            seconds, peak = time.perf_counter() - start, float(printed.split()[-1])
            table = io.StringIO(run(args.optrec, "predict", model, query, "--no-bounds"))
            results.append((seconds, peak, error(np.loadtxt(table, delimiter=",", skiprows=1)[:, -1])))
            print(f"| `{flags}` | {seconds:.1f} s | {peak:.0f} MB | {results[-1][2]:.3f} |", flush=True)

    seconds, peak, ours = results[0]
    keeps_up = peak < 500
    for keys in THEIRS:
        times = []
        for threads in (1, None):
            with threadpool_limits(threads):
                start = time.perf_counter()
                rival = MLPRegressor(random_state=args.seed, **keys).fit(sites, values)
                times.append(time.perf_counter() - start)
        theirs, stated = error(rival.predict(queries)), ", ".join(f"{key}={value}" for key, value in keys.items())
        print(f"| `MLPRegressor({stated})` | {min(times):.1f} s | | {theirs:.3f} |", flush=True)
        keeps_up &= seconds <= min(times) and ours <= theirs
    return 0 if keeps_up else 1


if __name__ == "__main__":
    sys.exit(main())
