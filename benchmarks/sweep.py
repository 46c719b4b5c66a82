#!/usr/bin/env python3
"""Times every command on every kind of model, at a size and at ten times that. Needs NumPy.

    python benchmarks/sweep.py [--optrec PATH] [--limit SECONDS] [MODEL ...]

Each cell has the seconds at the two sizes, and each row ends with the most megabytes at each. A command that the model
refuses gets a dash, and one that passes the limit a plus. Queries have as many rows as the data, or 200 under a radius.
"""

import argparse
import json
import os
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

BOUNDED = "--radius 2x --noise max:0.05"
# The smaller number of rows, the inputs, the kind of target, and the flags of `fit`.
MODELS = {
    "default-small": (60, 3, "noisy", ""),
    "default-map": (2000, 2, "noisy", ""),
    "default-table": (2000, 12, "noisy", ""),
    "counts": (2000, 2, "counts", "--family poisson"),
    "monotone": (300, 2, "noisy", "--increasing x2"),
    "network": (1000, 5, "noisy", "--space sigmoid"),
    "kernel-exact": (600, 2, "exact", "--class matern:nu=2.5 --radius 2x --noise none"),
    "kernel-max": (600, 2, "noisy", f"--class thin-plate {BOUNDED}"),
    "kernel-sd": (600, 2, "noisy", "--class thin-plate --radius 30 --noise sd:0.03"),
    "lipschitz-max": (2000, 3, "noisy", f"--class lipschitz {BOUNDED}"),
    "lipschitz-sd": (1200, 2, "repeated", "--class lipschitz --radius 5 --noise sd:0.03"),
    "curvature": (600, 2, "noisy", "--class sobolev:order=2,p=inf --radius 15 --noise max:0.05 --domain 0:1,0:1"),
    "sobolev": (60, 1, "noisy", f"--class sobolev:order=2,p=2 {BOUNDED}"),
    "besov": (30, 1, "noisy", f"--class besov:order=2,p=2,q=2 {BOUNDED}"),
    "variation": (20, 2, "noisy", f"--class variation {BOUNDED}"),
    "union": (10, 2, "noisy", "--class lipschitz:radius=5 --class thin-plate:radius=20 --noise max:0.05"),
}
COMMANDS = {
    "fit": "fit data.csv -o f.optrec",
    "show": "show f.optrec",
    "predict": "predict f.optrec query.csv --gradient",
    "simulate": "simulate f.optrec query.csv -n 20",
    "zones": "predict f.optrec zone.geojson --threshold 1",
    "grid": "grid f.optrec --shape 30x30 -o map.tif",
    "certify": "certify f.optrec --norm l2",
    "suggest": "suggest f.optrec -n 10",
    "minimize": "suggest f.optrec -n 4 --minimize",
    "sensitivity": "study sensitivity f.optrec",
    "report": "report f.optrec -o page.html",
    "export": "export f.optrec -o f.c",
}


def write_tables(folder: Path, rows: int, inputs: int, kind: str, queries: int) -> None:
    rng, names = np.random.default_rng(0), ",".join(f"x{k + 1}" for k in range(inputs))
    X = np.repeat(rng.random((rows // 20, inputs)), 20, axis=0) if kind == "repeated" else rng.random((rows, inputs))
    y = np.sin(3 * X[:, 0]) + X[:, -1] ** 2 + X[:, inputs // 2] + (kind != "exact") * rng.uniform(-0.05, 0.05, rows)
    y = rng.poisson(np.exp(y)) if kind == "counts" else y
    np.savetxt(folder / "data.csv", np.c_[X, y], "%.17g", ",", header=f"{names},y", comments="")
    np.savetxt(folder / "query.csv", rng.uniform(0.1, 0.9, (queries, inputs)), "%.17g", ",", header=names, comments="")
    triangle = {"type": "Polygon", "coordinates": [[[0.2, 0.2], [0.8, 0.2], [0.2, 0.8], [0.2, 0.2]]]}
    others = {f"x{k + 1}": 0.5 for k in range(2, inputs)}
    (folder / "zone.geojson").write_text(json.dumps({"type": "Feature", "properties": others, "geometry": triangle}))


def run(command: list[str], folder: Path, limit: float) -> tuple[str, float]:
    """Its seconds as a cell, and its megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    timer = threading.Timer(limit, process.kill)
    timer.start()
    _, status, use = os.wait4(process.pid, 0)
    timer.cancel()
    seconds = time.perf_counter() - start
    return "+" if seconds >= limit else "-" if status else f"{seconds:.2f}", use.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--optrec", type=os.path.abspath, default="target/release/optrec")
    parser.add_argument("--limit", type=float, default=30)
    arguments = parser.parse_args()
    print("| Model | Rows |", *(f"{name} |" for name in COMMANDS), "MB |")
    for name in arguments.models or MODELS:
        (rows, inputs, kind, flags), sizes = MODELS[name], []
        for count in rows, 10 * rows:
            with tempfile.TemporaryDirectory() as folder:
                write_tables(Path(folder), count, inputs, kind, 200 if "radius" in flags else count)
                lines = [f"{line} {flags}" if job == "fit" else line for job, line in COMMANDS.items()]
                sizes.append([run([arguments.optrec, *line.split()], Path(folder), arguments.limit) for line in lines])
        cells = [f"{small[0]} {large[0]} |" for small, large in zip(*sizes, strict=True)]
        print(
            f"| {name} | {rows} |", *cells, *(f"{max(own for _, own in size):.0f}" for size in sizes), "|", flush=True
        )


if __name__ == "__main__":
    main()
