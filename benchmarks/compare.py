#!/usr/bin/env python3
"""Shows what a change does to the results and the times of a wide sample of models. Needs NumPy.

    python benchmarks/compare.py record /tmp/before --optrec OLD_BUILD
    python benchmarks/compare.py compare /tmp/before --optrec target/release/optrec [CASE ...]

`record` fits every case and keeps its model, summary, predictions, suggested sites and time. `compare` fits them again,
and also opens the recorded model files. A change of a value is given in standard deviations of the recorded values, and
one of a bound as a share of the recorded width. The exit status is 1 if any of them is above --tolerance.
"""

import argparse
import io
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

PROVED = "--radius 2x --noise"
# The table, and the flags of `fit`. A table is named by its kind, its rows and its inputs.
CASES = {
    "default-tiny": ("noisy 12 1", ""),
    "default-curve": ("noisy 80 1", ""),
    "default-exact": ("exact 60 3", ""),
    "default-stated-exact": ("exact 150 2", "--noise none"),
    "default-map": ("noisy 500 2", ""),
    "default-wide": ("noisy 300 8", ""),
    "default-medium": ("noisy 2500 2", ""),
    "default-tiles": ("noisy 20000 2", ""),
    "default-long": ("noisy 100000 1", ""),
    "default-large-wide": ("noisy 11000 5", ""),
    "default-skewed": ("skewed 250 2", ""),
    "default-skewed-large": ("skewed 7000 2", ""),
    "default-counts": ("counts 400 2", ""),
    "default-uneven": ("uneven 600 1", ""),
    "default-outliers": ("wild 300 2", ""),
    "default-downweight": ("wild 300 2", "--outliers downweight"),
    "default-repeats": ("repeated 240 2", ""),
    "default-lines": ("lines 600 2", ""),
    "default-seasons": ("seasonal 400 1", ""),
    "default-forecast": ("seasonal 300 1", "--forecast x1"),
    "default-groups": ("grouped 300 2", "--group extra"),
    "default-levels": ("levels 200 2", "--noise sd:extra"),
    "default-limits": ("censored 200 2", ""),
    "default-limits-log": ("censored 200 2", "--transform log"),
    "default-slopes": ("slopes 60 2", "--kind extra"),
    "default-increasing": ("rising 100 1", "--increasing x1"),
    "default-range": ("skewed 150 2", "--range 0:"),
    "default-convex": ("bowl 120 2", "--convex"),
    "matern": ("noisy 200 2", "--class matern:nu=1.5"),
    "matern-bounded": ("noisy 150 2", "--class matern --noise max:0.2"),
    "matern-penalty": ("noisy 150 2", "--class matern:nu=2.5,length=0.5 --loss penalty:mu=0.01"),
    "matern-medium": ("noisy 3000 2", "--class matern:nu=2.5,trend=linear"),
    "matern-groups": ("grouped 200 2", "--class matern --group extra"),
    "matern-limits": ("censored 150 1", "--class matern:nu=2.5"),
    "plate": ("noisy 300 2", "--class thin-plate"),
    "plate-tiles": ("exact 20000 2", "--class thin-plate --noise none"),
    "lipschitz": ("noisy 300 2", "--class lipschitz"),
    "lipschitz-exact": ("exact 300 2", "--class lipschitz --noise none"),
    "lipschitz-limits": ("censored 100 1", "--class lipschitz"),
    "sobolev": ("noisy 200 1", "--class sobolev:order=2,p=2"),
    "sobolev-plane": ("noisy 200 2", "--class sobolev:order=2,p=3"),
    "sobolev-exact": ("exact 60 1", "--class sobolev:order=1,p=2 --noise none"),
    "sobolev-slopes": ("slopes 30 1", "--class sobolev:order=2,p=2 --kind extra"),
    "besov": ("noisy 60 1", "--class besov:order=1.5,p=2,q=2"),
    "variation": ("noisy 150 3", "--class variation"),
    "variation-exact": ("exact 40 2", "--class variation --noise none"),
    "sigmoid": ("noisy 200 2", "--space sigmoid"),
    "rbf": ("noisy 200 2", "--space rbf:generator=gaussian,width=6"),
    "near": ("noisy 60 1", "--class near:degree=4"),
    "proved-exact": ("exact 200 2", f"--class matern:nu=2.5,length=0.5 {PROVED} none"),
    "proved-max": ("noisy 120 2", f"--class matern:nu=1.5,length=0.5 {PROVED} max:0.18"),
    "proved-max-many": ("noisy 1500 2", f"--class matern:nu=1.5,length=0.5 {PROVED} max:0.18"),
    "proved-rms": ("noisy 200 2", f"--class matern:nu=inf,length=0.4 {PROVED} rms:0.11"),
    "proved-sd": ("noisy 200 2", "--class matern:nu=0.5,length=1,trend=none --radius 10 --noise sd:0.1"),
    "proved-slopes": ("slopes 40 2", f"--class matern:nu=2.5,length=0.5 --kind extra {PROVED} max:0.18"),
    "proved-tiles": ("exact 12000 2", f"--class thin-plate {PROVED} none"),
    "proved-tiles-sd": ("noisy 12000 2", "--class matern:nu=2.5,length=0.5,trend=linear --radius 20 --noise sd:0.1"),
    "proved-limits": ("censored 60 1", "--class lipschitz --radius 30 --noise max:0.5"),
    "proved-lipschitz": ("noisy 500 3", f"--class lipschitz {PROVED} max:0.18"),
    "proved-increasing": ("rising 60 1", "--class lipschitz --increasing x1 --radius 5 --noise max:0.18"),
    "proved-convex": ("bowl 40 1", f"--class thin-plate --convex {PROVED} max:0.18"),
    "proved-sobolev": ("noisy 40 1", f"--class sobolev:order=2,p=2 --domain 0:1 {PROVED} max:0.18"),
    "proved-sobolev-plane": ("exact 40 2", f"--class sobolev:order=1,p=4 --domain 0:1,0:1 {PROVED} none"),
    "proved-besov": ("exact 20 1", f"--class besov:order=1.5,p=2,q=2 --domain 0:1 {PROVED} none"),
    "proved-variation": ("noisy 30 2", f"--class variation {PROVED} max:0.18"),
    "proved-near": ("exact 30 1", f"--class near:degree=5 --domain 0:1 {PROVED} none"),
    "proved-union": ("exact 30 1", "--class lipschitz:radius=6 --class thin-plate:radius=30 --noise none"),
}
SUMMARY = ["class", "noise", "space", "basis", "outliers", "transform"]


def table(kind: str, rows: int, inputs: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng([rows, inputs])
    x = rng.random((rows, inputs))
    if kind == "repeated":
        x = x[np.arange(rows) // 4]
    if kind == "lines":
        x[:, 1] = np.round(5 * x[:, 1]) / 5
    truth = np.sin(5 * x[:, 0]) + np.cos(3 * x[:, -1] * x[:, inputs // 2])
    noise, group = rng.uniform(-0.17, 0.17, rows), rng.integers(0, 15, rows)
    level, is_slope = 0.02 + 0.2 * rng.random(rows), np.arange(rows) % 3 == 0
    y = {
        "exact": truth,
        "skewed": np.exp(truth + 4 * noise),
        "counts": rng.poisson(np.exp(truth)),
        "uneven": truth + 4 * x[:, 0] ** 2 * noise,
        "wild": truth + noise + 8 * (np.arange(rows) % 100 == 7),
        "seasonal": x[:, 0] + np.sin(60 * x[:, 0]) + noise,
        "grouped": truth + noise + rng.normal(0, 0.3, 15)[group],
        "levels": truth + level * rng.normal(size=rows),
        "censored": np.array([f"{v}" if v > 1 else "<1" for v in np.exp(truth + noise / 4)]),
        "slopes": np.where(is_slope, 5 * np.cos(5 * x[:, 0]), np.sin(5 * x[:, 0])) + noise,
        "rising": np.tanh(4 * x[:, 0] - 2) + noise,
        "bowl": 4 * ((x - 0.5) ** 2).sum(axis=1) + noise,
    }.get(kind, truth + noise)
    extra = {"grouped": group, "levels": level, "slopes": np.where(is_slope, "d:x1", "value")}
    columns = {f"x{axis + 1}": x[:, axis] for axis in range(inputs)}
    return columns | ({"extra": extra[kind]} if kind in extra else {}) | {"y": y}


def write(path: Path, columns: dict[str, np.ndarray]) -> None:
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    path.write_text("\n".join([",".join(columns), *rows]) + "\n")


def run(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


def numbers(text: str) -> list[list[float]]:
    return np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1, ndmin=2).tolist()


def results(optrec: Path, folder: Path, name: str, model: Path) -> dict:
    start = time.perf_counter()
    summary = json.loads(run(optrec, "fit", folder / f"{name}.csv", "-o", model, "--json", *CASES[name][1].split()))
    predicted = numbers(run(optrec, "predict", model, folder / f"{name}-query.csv"))
    seconds = time.perf_counter() - start
    suggests = name.split("-")[0] in ("matern", "lipschitz") or name in ("default-map", "proved-exact")
    sites = numbers(run(optrec, "suggest", model, "-n", 3)) if suggests else []
    return {"summary": summary, "predicted": predicted, "suggested": sites, "seconds": seconds}


def changes(before: list, after: list) -> list[float]:
    """The largest change of a value, and of a bound."""
    old, new = np.array(before)[:, -3:], np.array(after)[:, -3:]
    with np.errstate(invalid="ignore"):
        moved = np.where(old == new, 0, np.abs(new - old))
        bounds = np.nan_to_num(moved[:, 1:] / (old[:, 2:] - old[:, 1:2] + 1e-9), nan=np.inf)
    return [moved[:, 0].max() / old[:, 0].std(), bounds.max()]


def record(optrec: Path, folder: Path, name: str) -> float:
    kind, rows, inputs = CASES[name][0].split()
    write(folder / f"{name}.csv", table(kind, int(rows), int(inputs)))
    sites = np.random.default_rng(0).uniform(-0.1, 1.1, (int(inputs), 40))
    write(folder / f"{name}-query.csv", {f"x{axis + 1}": x for axis, x in enumerate(sites)})
    found = results(optrec, folder, name, folder / f"{name}.optrec")
    (folder / f"{name}.json").write_text(json.dumps(found))
    print(f"{name:24} {found['seconds']:6.2f} s")
    return 0


def compare(optrec: Path, folder: Path, name: str, parts: str) -> float:
    old, found, notes = json.loads((folder / f"{name}.json").read_text()), [], []
    if parts != "files":
        new = results(optrec, folder, name, folder / "again.optrec")
        errors = [one["summary"]["expected_error"] or 1 for one in (old, new)]
        found += [*changes(old["predicted"], new["predicted"]), abs(errors[1] / errors[0] - 1)]
        notes += [key for key in SUMMARY if old["summary"][key] != new["summary"][key]]
        notes += [] if np.allclose(old["suggested"], new["suggested"]) else ["suggested"]
        notes.insert(0, f"{old['seconds']:5.2f} s -> {new['seconds']:5.2f} s")
    if parts != "fits":
        opened = numbers(run(optrec, "predict", folder / f"{name}.optrec", folder / f"{name}-query.csv"))
        found.append(max(changes(old["predicted"], opened)))
    print(f"{name:24}", *(f"{change:8.1g}" for change in found), "", *notes)
    return max(found)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["record", "compare"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", help="the starts of their names; all if none is given")
    parser.add_argument("--optrec", type=Path, default=Path("target/release/optrec"))
    parser.add_argument("--parts", choices=["fits", "files", "both"], default="both", help="what to compare")
    parser.add_argument("--tolerance", type=float, default=1e-6)
    options, worst = parser.parse_intermixed_args(), 0.0
    options.folder.mkdir(parents=True, exist_ok=True)
    if options.step == "compare":
        heads = {"fits": ["value", "bounds", "error"], "files": ["file"]}
        print(" " * 24, *(f"{head:>8}" for head in heads.get(options.parts, heads["fits"] + heads["files"])))
    for name in (name for name in CASES if name.startswith(tuple(options.cases or [""]))):
        try:
            arguments = (options.optrec, options.folder, name)
            worst = max(worst, record(*arguments) if options.step == "record" else compare(*arguments, options.parts))
        except (RuntimeError, FileNotFoundError) as error:
            print(f"{name:24} {error}")
            worst = np.inf
    return int(worst > options.tolerance)


if __name__ == "__main__":
    sys.exit(main())
