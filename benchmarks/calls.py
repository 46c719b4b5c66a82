#!/usr/bin/env python3
"""Times calls on one row of six inputs, from a fit to 100 runs, beside egobox. Needs the package, egobox and cc."""

import subprocess
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import egobox
import numpy as np
import pandas as pd

import optrec

MAIN = """
#include <stdio.h>
#include <time.h>
#include "model.c"
int main(void) {
    double x[6] = {0, .2, .4, .6, .8, .5}, lower, upper, sum = 0;
    for (int k = 0; k < 20000; k++) x[0] = k / 2e4, optrec_bounds(x, &lower, &upper), sum += upper - lower;
    return printf("| Bounds in exported C | %.1f | |\\n", 1e6 * clock() / CLOCKS_PER_SEC / 2e4) < 0 || sum < 0;
}
"""


def microseconds(call: Callable[[], object]) -> str:
    return f"{1e6 * min(timeit.repeat(call, number=200, repeat=9)) / 200:.1f}"


def main() -> None:
    rng, names = np.random.default_rng(0), list("abcdef")
    X, row = rng.random((100, 6)), rng.random((1, 6))
    y, frame = np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] ** 2 + X[:, 3] / 2, pd.DataFrame(row, columns=names)
    model, named = optrec.Regressor().fit(X, y), optrec.Regressor().fit(pd.DataFrame(X, columns=names), y)
    peer = egobox.Gpx.builder(seed=0).fit(X, y)
    for name, calls in {
        "A value": (lambda: model.predict(row), lambda: peer.predict(row)),
        "A value with bounds": (lambda: model.predict_bounded(row), lambda: (peer.predict(row), peer.predict_var(row))),
        "A gradient": (lambda: model.predict_gradient(row), lambda: peer.predict_gradients(row)),
        "A value for a pandas row": (lambda: named.predict(frame), lambda: peer.predict(frame.to_numpy())),
    }.items():
        print(f"| {name} | {' | '.join(map(microseconds, calls))} |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        model.export(Path(folder, "model.c"))
        Path(folder, "main.c").write_text(MAIN)
        subprocess.run(["cc", "-O2", "main.c", "-o", "main", "-lm"], cwd=folder, check=True)
        subprocess.run(["./main"], cwd=folder, check=True)


if __name__ == "__main__":
    main()
