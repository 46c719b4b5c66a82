"""Writes the files of a new format version with the installed optrec: python make.py FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import optrec
from optrec import Regressor

FACTS = ("samples", "inputs", "target", "class", "noise", "space", "radius", "basis", "outliers")
NOTCHED = "polygon(0/0 0.45/0 0.46/0.6 0.47/0 1/0 1/1 0/1)"


def problems():
    """A name, an estimator, X, y and a query, for each kind of function and of bounds."""
    rng, box, noise = np.random.default_rng(0), [(0, 1), (0, 1)], "max:0.011"
    X = pd.DataFrame(rng.random((20, 2)).round(3), columns=["a", "b"])
    y, query = (np.sin(3 * X.a) + X.b**2 + rng.uniform(-0.01, 0.01, 20)).round(3), {"a": [0.3, 0.55], "b": [0.4, 0.7]}
    besov = Regressor("besov:order=2,p=2,q=2", space="wavelet:levels=2", radius="2x", noise="max:0.02", domain=box)
    for name, model in {
        "kernel": Regressor("thin-plate", radius="2x", noise=noise),
        "lipschitz": Regressor("lipschitz", radius=5, noise=noise),
        "spline": Regressor("sobolev:order=2,p=2", space="spline:degree=3,cells=3", domain=box),
        "besov": besov,
        "variation": Regressor("variation", radius="2x", noise=noise),
        "network": Regressor(space="rbf:generator=gaussian,width=2"),
        "cones": Regressor("lipschitz", radius=5, noise=noise, increasing="b", range=(0, 3)),
        "near": Regressor("near:degree=2", radius="2x", noise=noise, domain=box),
        "range": Regressor(range=(0, None)),
        "union": Regressor(["lipschitz:radius=5", "thin-plate:radius=20"], noise=noise),
        "slopes": Regressor("lipschitz:slopes=3/2", radius=1, noise=noise),
        "derivatives": Regressor("sobolev:order=3,p=inf", radius=30, noise=noise, domain=box),
        "paths": Regressor("lipschitz", radius=5, noise=noise, domain=NOTCHED),
        "elements": Regressor("sobolev:order=1,p=4", radius=5, noise=noise, domain=NOTCHED),
        "shore": Regressor(domain=NOTCHED),
    }.items():
        yield name, model, X, y, query
    convex = Regressor("lipschitz", radius=4, noise="max:0.01", convex=True, domain=box)
    yield "convex", convex, X, (X.a**2 + X.b**2).round(3), query

    yield "outside", Regressor("thin-plate", increasing="a", domain=[(0, 0.5), (0, 1)]), X, y, query

    X = pd.DataFrame({"t": np.linspace(0, 1, 90).round(4)})
    y = np.exp(3 * np.sin(5 * X.t) + (0.01 + 0.5 * X.t**2) * rng.normal(size=90)).round(4)
    y[20] = -5000
    yield "mix", Regressor(outliers="auto"), X, y, {"t": [0.123, 0.77, 1.7]}

    levels = pd.DataFrame(np.indices((4, 12)).reshape(2, -1).T / [3, 11], columns=["a", "b"])
    y = np.maximum(np.sin(9 * levels.a) + levels.b + 0.02 * rng.normal(size=48), 0).round(3)
    y[7] = 500
    yield "levels", Regressor(target_transform="none"), levels, y, query

    y = [f"{value:.2f}" if value > -0.5 else "<-0.5" for value in np.sin(5 * X.t[::3])]
    yield "limits", Regressor("matern:nu=2.5"), X[::3], y, {"t": [0.123, 0.87]}

    k = np.arange(24.0)
    X = pd.DataFrame({"taken": [f"2024-03-{day:02}" for day in range(1, 25)], "soil": ["clay", "sand", "peat"] * 8})
    X = X.assign(lon=2 * k + 100, lat=7 * k % 30, well=np.repeat(list("abcdef"), 4))
    model = Regressor(lonlat=("lon", "lat"), group="well")
    yield "inputs", model, X, np.sin(X.lon / 9).round(3), X[:3].to_dict("list")

    model = Regressor("matern", periodic={"hour": 24, "y": 360})
    yield "cycles", model, pd.DataFrame({"hour": k}), (40 * np.sin(k / 4)).round() % 360, {"hour": [0.5, 23.5, 30]}

    X = pd.DataFrame({"a": rng.random(120).round(2), "b": rng.random(120).round(2), "shop": list(range(30)) * 4})
    y = (np.floor(3 * X.a) + X.b + np.sin(X.shop) + 0.1 * rng.normal(size=120)).round(2)
    X.loc[::5, "b"] = np.nan
    rivals = "+additive:weight=0.2+trees:weight=0.2,depth=2,rounds=5+ridges:weight=0.2+directions:weight=0.2"
    spec = f"mix:features=auto{rivals}+process:amplitude=1,noise=0.1+radial:nu=1.5,length=1/1/1/1/1"
    yield "features", Regressor(spec, categories="shop"), X, y, query | {"shop": [3, 17]}

    spec = "mix+perceptron:cycles=1+process:amplitude=1,noise=0.1+radial:nu=1.5,length=1"
    yield "perceptron", Regressor(spec), X[["a"]][:2], y[:2], {"a": [0.3]}

    X = pd.DataFrame({"x": [0, 0.3, 0.5, 0.9, 0.7], "x_to": [0.3, *[np.nan] * 4]})
    X["kind"] = ["mean", "value", "d:x", "value", "value"]
    model = Regressor("matern:nu=2.5,length=0.5,trend=constant", radius=5, noise="max:0.01", kind="kind")
    yield "kinds", model, X, ["0.15", "0.3", "1", "0.9", "<0.8"], {"x": [0.1, 0.6]}

    X = pd.DataFrame({"t": np.linspace(0, 1, 40).round(3), "years": rng.integers(1, 9, 40)})
    y = rng.poisson(X.years * np.exp(np.sin(5 * X.t) + 0.4 * rng.normal(size=40)))
    yield "counts", Regressor(family="poisson", exposure="years"), X, y, {"t": [0.3, 0.8], "years": [1, 4]}

    X = X[["t"]]
    wave = np.sin(25 * X.t)
    y = pd.DataFrame({"fine": (2 * wave + X.t).where(X.index % 4 == 0), "coarse": wave}).round(4)
    yield "informed", Regressor(), X, y, {"t": [0.3, 0.8]}

    y = np.sin(np.outer(1 + X.t[::4], np.linspace(0, 1, 32))).round(3)
    yield "curve", Regressor(), X[::4], y, {"t": [0.3]}

    runs = pd.DataFrame({"x": [0, 1, 2, 3.0], "f": [0, 1, 2, 3.0], "g": [1, 1, 0, 4.0], "h": [2, 0, 1, 1.0]})
    yield "hull", Regressor(optrec.Hull(runs), noise="max:0.1"), runs[["x"]][:1], [1.0], {"x": [1.0, 3.0]}

    X = pd.DataFrame({"t": np.linspace(0, 1, 5001).round(4)})
    y = (np.sin(5 * X.t) + 0.3 * rng.normal(size=5001)).round(1)
    yield "tiles", Regressor("matern:nu=1.5"), X, y, {"t": [0.123, 0.77]}

    X = pd.DataFrame(np.indices((71, 71)).reshape(2, -1).T / 64, columns=["a", "b"])
    yield "plate", Regressor("thin-plate", noise="none"), X, (np.sin(3 * X.a) + X.b**2).round(2), query


def main(folder):
    folder.mkdir()
    lines = []
    for name, estimator, X, y, query in problems():
        estimator.fit(X, y).save(folder / f"{name}.optrec")
        model, asked = optrec.load(folder / f"{name}.optrec"), pd.DataFrame(query)
        summary = model.summary()
        results = {
            "query": query,
            "summary": {key: summary.get("targets", [summary])[0][key] for key in FACTS},
            "value": model.predict(asked).tolist(),
            "bounds": np.array(model.predict_interval(asked)).tolist(),
        }
        lines.append(f'  "{name}": {json.dumps(results)}')
    (folder / "results.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
