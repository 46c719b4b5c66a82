#!/usr/bin/env python3
"""Measures what large kernel fits cost for each row and each query, on seeded data whose truth is known. Linux only.

    cargo build --release --bin optrec
    python benchmarks/scale.py [WORKLOAD ...]

Times are the processor seconds of whole processes, summed over their threads, with NPY in and Parquet out. That of
a query leaves out the time to load the model and to set up its bounds. The error is the root mean square distance from
the truth, which varies by about 1. `Held` is the share of new measurements within their bounds.
"""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from tables import megabytes

Array = NDArray[np.float64]
Layout = Literal["even", "lines", "clusters"]

PLATE = "--class thin-plate --noise none"
PROVED = "--class matern:nu=1.5,length=0.1,trend=constant --radius 100"


@dataclass(frozen=True)
class Workload:
    rows: int
    inputs: int
    noise: float
    flags: str
    layout: Layout = "even"


WORKLOADS = {
    "series": Workload(10_000_000, 1, 0.3, ""),
    "plate": Workload(1_000_000, 2, 0, PLATE),
    "survey": Workload(1_000_000, 2, 0.1, ""),
    "lines": Workload(1_000_000, 2, 0.1, "", "lines"),
    "clusters": Workload(1_000_000, 2, 0.1, "", "clusters"),
    "volume": Workload(1_000_000, 3, 0.1, ""),
    "dozen": Workload(100_000, 12, 0.1, ""),
    "proved": Workload(1_000_000, 2, 0, f"{PROVED} --noise none"),
    "confident": Workload(1_000_000, 2, 0.1, f"{PROVED} --noise sd:0.1"),
}


def hills(x: Array) -> Array:
    """Oblique waves in the first five inputs. They are shorter where there are fewer inputs to fill."""
    used = min(x.shape[1], 5)
    random, total = np.random.default_rng(1), np.zeros(len(x))
    for cycles in np.geomspace(0.5, 600 ** (1 / used) / 3, 8):
        direction = random.normal(size=used)
        total += np.cos(2 * np.pi * cycles * (x[:, :used] @ direction) / np.linalg.norm(direction) + cycles) / cycles
    return total / 2


def sites(work: Workload, random: np.random.Generator) -> Array:
    x = random.random((work.rows, work.inputs))
    if work.layout == "lines":
        x[:, 1] = (np.floor(50 * x[:, 1]) + 0.5 + 0.05 * np.sin(40 * x[:, 0])) / 50
    if work.layout == "clusters":
        centres, sizes = random.random((300, 2)), np.geomspace(1e-4, 0.05, 300)[:, None]
        cluster = random.integers(300, size=work.rows)
        x = (centres[cluster] + sizes[cluster] * random.normal(size=x.shape)) % 1
    return x


def timed(*command: object) -> tuple[float, str]:
    before = os.times()
    printed = subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True).stdout
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system, printed


def measure(name: str, program: Path, folder: Path) -> str:
    work, random = WORKLOADS[name], np.random.default_rng(0)
    data, test, model, out = (folder / file for file in ("data.npy", "test.npy", "f.optrec", "out.parquet"))
    x = sites(work, random)
    np.save(data, np.c_[x, hills(x) + work.noise * random.normal(size=len(x))])
    fit = [program, "fit", data, "-o", model, *work.flags.split()]
    seconds, _ = timed(*fit)

    def ask(count: int, noise: float, command: str, *flags: object) -> tuple[float, str]:
        queries = random.random((count, work.inputs))
        np.save(test, np.c_[queries, hills(queries) + noise * random.normal(size=count)])
        return timed(program, command, model, test, *flags)

    def microseconds(count: int, *flags: str) -> float:
        many, one = (ask(rows, 0, "predict", "-o", out, *flags)[0] for rows in (count, 1))
        return 1e6 * (many - one) / count

    is_proved = "--radius" in work.flags
    costs = microseconds(500_000, "--no-bounds"), microseconds(5000 if is_proved or work.inputs > 3 else 50_000)
    error = json.loads(ask(2000, 0, "score", "--json")[1])["rmse"]
    held = json.loads(ask(2000, work.noise, "score", "--json")[1])["coverage"]
    return (
        f"| {name} | {work.rows:,} by {work.inputs} | {1e6 * seconds / work.rows:.2g} us "
        f"| {1e6 * megabytes(*fit) / work.rows:.0f} B | {model.stat().st_size / work.rows:.0f} B "
        f"| {costs[0]:.2g} us | {costs[1]:.0f} us | {error:.2g} | {held:.3f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--program", type=Path, default=Path("target/release/optrec"))
    args = parser.parse_args()
    print("| Workload | Rows by inputs | Fit | Memory | File | Value | Bounds | Error | Held |\n|" + "---|" * 9)
    with tempfile.TemporaryDirectory() as folder:
        for name in args.workloads or WORKLOADS:
            print(measure(name, args.program, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
