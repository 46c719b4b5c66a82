#!/usr/bin/env python3
"""Scores the default fit on tables of real data, beside the best of some peers.

    cargo build --release --bin optrec
    python benchmarks/accuracy.py FOLDER

FOLDER holds NAME.train.csv and NAME.test.csv for each set, perhaps gzipped, with the target last. Its peers.json, if
it has one, maps each NAME to each peer's `rmse` and `interval_score` on the same split.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

SCORES = ("rmse", "interval_score")


def ask(*command: object) -> dict[str, Any]:
    done = subprocess.run([*map(str, command), "--json"], stdout=subprocess.PIPE, check=True)
    return dict(json.loads(done.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--program", type=Path, default=Path("target/release/optrec"))
    args = parser.parse_args()
    listed = args.folder / "peers.json"
    peers = json.loads(listed.read_text()) if listed.exists() else {}
    ratios: dict[str, list[float]] = {score: [] for score in SCORES}
    coverages = []
    print("| Set | Rows, inputs | Error | Of the best peer's | Interval score | Of the best peer's | Held | Fit |")
    print("|" + "---|" * 8)
    for train in sorted(args.folder.glob("*.train.csv*")):
        name, test = train.name.split(".train.")[0], train.with_name(train.name.replace(".train.", ".test."))
        with tempfile.TemporaryDirectory() as folder:
            model, start = Path(folder, "f.optrec"), time.perf_counter()
            summary = ask(args.program, "fit", train, "-o", model)
            seconds = time.perf_counter() - start
            scores = ask(args.program, "score", model, test)
        cells = [name, f"{summary['samples']:,}, {len(summary['inputs'])}"]
        for score in SCORES:
            rivals = [(own[score], peer) for peer, own in peers.get(name, {}).items() if own.get(score)]
            cells += [f"{scores[score]:.4g}", ""]
            if rivals:
                ratios[score].append(scores[score] / min(rivals)[0])
                cells[-1] = f"{ratios[score][-1]:.2f} ({min(rivals)[1].removeprefix('paper:')})"
        coverages.append(scores["coverage"])
        print("|", " | ".join([*cells, f"{scores['coverage']:.3f}", f"{seconds:.2g} s"]), "|", flush=True)
    error, interval = (f"{geometric_mean(own):.2f}" if own else "" for own in ratios.values())
    print(f"| Mean | | | {error} | | {interval} | {mean(coverages):.3f} | |")


if __name__ == "__main__":
    main()
