#!/usr/bin/env python3
"""Times reading and writing plain CSV, against pandas. Needs NumPy and pandas, on Linux.

    cargo build --release --bins --examples
    python benchmarks/tables.py

optrec is timed as a whole process, and pandas inside one that has already imported it. Each time is the least of
several runs, with the file in the page cache. The exit status is 1 if pandas reads faster.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

# A child's peak memory starts at its parent's, so a small parent measures it.
PEAK = (
    "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
    "print(os.wait4(child, 0)[2].ru_maxrss / 1024)"
)


def fastest(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run(*command: object, threads: int = 0) -> str:
    environment = os.environ | {"RAYON_NUM_THREADS": str(threads)}
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, env=environment).stdout


def megabytes(*command: object) -> float:
    return float(run(sys.executable, "-S", "-c", PEAK, *command).split()[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path("target/release"))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    read, optrec, keeps_up = args.build / "examples" / "read", args.build / "optrec", True
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(args.rows, 3)), columns=["a", "b", "y"])

    print(f"pandas {pd.__version__}, {os.cpu_count()} cores")
    print("| Job | optrec | on one thread | peak memory | pandas |\n|---|---|---|---|---|")

    def compare(job: str, command: list[object], alone: list[object], rival: Callable[[], object]) -> bool:
        ours = fastest(lambda: run(*command), args.runs)
        single = fastest(lambda: run(*command, *alone, threads=1), args.runs)
        theirs = fastest(rival, args.runs)
        print(f"| {job} | {ours:.3f} s | {single:.3f} s | {megabytes(*command):.0f} MB | {theirs:.3f} s |")
        return ours <= theirs

    with tempfile.TemporaryDirectory() as folder:
        data, model, out = (Path(folder) / name for name in ("data.csv", "f.optrec", "out.csv"))
        for digits, form in ((17, None), (6, "%.6g")):
            table.to_csv(data, index=False, float_format=form)
            assert int(run(read, data)) == args.rows
            job = f"Read {args.rows:,} rows of three numbers, {digits} digits"
            keeps_up &= compare(job, [read, data], [], lambda: pd.read_csv(data))
            compare(
                "The same, sorted by site", [read, data, "--samples"], [], lambda: pd.read_csv(data).sort_values("a")
            )

        # With so small a model, the time is that of the tables.
        table[:4].to_csv(data, index=False)
        run(optrec, "fit", data, "-o", model)
        for rows in (args.rows // 2, args.rows // 50):
            table[["a", "b"]][:rows].to_csv(data, index=False)
            compare(
                f"Read {rows:,} queries, write them with a value",
                [optrec, "predict", model, data, "--no-bounds", "-o", out],
                ["--threads", 1],
                lambda: pd.read_csv(data).eval("value = a + b").to_csv(out, index=False),
            )
    return 0 if keeps_up else 1


if __name__ == "__main__":
    sys.exit(main())
