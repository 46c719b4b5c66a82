"""Exported C, compiled and held against the model that it came from."""

import ctypes
import platform
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import truth

import optrec
from optrec import Regressor

pytestmark = pytest.mark.filterwarnings("ignore:the bounds are a guess")

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wvla", "-Werror", "-O1"]
MATERN = "matern:nu=2.5,length=0.5,trend=constant"
MIXED = (
    "mix:transform=sqrt+process:weight=0.7,amplitude=1,noise=0.01,warp=2/-1"
    "+radial:share=0.8,nu=2.5,length=1/2,shear=0.5+product:share=0.1,nu=1.5,length=1/1,part=0.2/0.7"
    "+cycle:share=0.1,nu=inf,length=3/3,input=2,period=0.7,circle=0.2"
    "+process:weight=0.3,amplitude=1,noise=0.01+radial:nu=0.5,length=9/9"
    "+direct+process:amplitude=1,noise=0.01+radial:nu=inf,length=1/1"
)


def compiled(model, folder, *flags, prefix="optrec", **options):
    """A function from inputs to the value, the bounds and the verdict on the domain, as C gives them."""
    model.export(folder / "f.c", prefix=prefix, **options)
    library = folder / f"{len(list(folder.iterdir()))}.so"
    subprocess.run(["cc", *STRICT, *flags, "-shared", "-fPIC", folder / "f.c", "-o", library, "-lm"], check=True)
    loaded = ctypes.CDLL(str(library))
    predict, in_domain = loaded[f"{prefix}_predict"], loaded[f"{prefix}_in_domain"]
    predict.restype = ctypes.c_double

    def at(row):
        x, lower, upper = (ctypes.c_double * len(row))(*row), ctypes.c_double(), ctypes.c_double()
        if options.get("bounds", True):
            loaded[f"{prefix}_bounds"](x, ctypes.byref(lower), ctypes.byref(upper))
        return predict(x), lower.value, upper.value, in_domain(x)

    return lambda rows: np.transpose([at(row) for row in np.asarray(rows, dtype=float)])


def widening(model, function, query, inputs=None):
    """Checks that C has the model's values and holds its bounds, and returns how much wider it is on the whole."""
    value, lower, upper, _ = function(query if inputs is None else inputs)
    own_lower, own_upper = model.predict_interval(query)
    np.testing.assert_allclose(value, model.predict(query), rtol=1e-5, atol=1e-5)
    assert (lower <= own_lower).all()
    assert (upper >= own_upper).all()
    is_open = np.isfinite(own_upper - own_lower) & (own_upper > own_lower)
    return np.median((upper - lower)[is_open] / (own_upper - own_lower)[is_open])


def problem(rng, inputs, rows, noise):
    """Samples in the unit box, and queries in it, at sites, beside sites and outside."""
    X = rng.random((rows, inputs))
    y = truth(np.c_[X, X]) + rng.uniform(-noise, noise, rows)
    beside = np.clip(X[3:7] + np.logspace(-9, -3, 4)[:, None], 0, 1)
    return X, y, np.r_[rng.random((30, inputs)), X[:3], beside, rng.normal(0.5, [[1], [1], [30]], (3, inputs))]


def case(inputs, rows, most, model_class="auto", **parameters):
    name = " ".join(map(str, [str(model_class)[:50], *parameters.values(), f"{rows}x{inputs}"]))
    return pytest.param(inputs, rows, most, Regressor(model_class, domain=(0, 1), **parameters), id=name)


@pytest.mark.parametrize(
    ("inputs", "rows", "most", "model"),
    [
        case(2, 100, 1.001),
        case(6, 400, 1.5),
        case(2, 100, 6, noise="none"),
        case(2, 100, 1.001, MIXED),
        case(2, 100, 1.001, MIXED.replace("sqrt", "log").split("+direct")[0]),
        case(2, 6000, 1.2, "mix+process:amplitude=1,noise=0.02+radial:nu=1.5,length=1/2,shear=0.5"),
        case(2, 2500, 1.01, "matern:nu=1.5,trend=linear"),
        case(2, 6000, 1.2, "thin-plate"),
        *(case(inputs, 60, 1.01, "thin-plate") for inputs in (1, 3)),
        case(1, 60, 1.001, "matern:nu=0.5,trend=none"),
        case(2, 100, 1.001, "lipschitz:exponent=0.7"),
        case(2, 60, 1.001, "sobolev:order=2,p=2", space="spline:degree=3,cells=5"),
        case(2, 40, 1.001, "besov:order=2,p=2,q=2", space="wavelet:levels=3"),
        case(12, 3000, 1.001, space="relu:width=4", loss="least-squares:bound=1.5"),
        case(2, 60, 1.001, space="sigmoid:width=4"),
        *(case(2, 60, 1.001, space=f"affine:generator={name},width=3") for name in ("gaussian", "logistic", "bump")),
        *(case(2, 60, 1.001, space=f"rbf:generator={name},width=3") for name in ("rational", "polynomial,degree=3")),
        case(2, 100, 1.001, "matern:nu=3.5"),
        case(2, 100, 2, MATERN.replace("nu=2.5", "nu=3.5"), radius="2x", noise="max:0.02"),
        case(2, 100, 1.1, MATERN, radius="1.1x", noise="none"),
        case(2, 300, 8, "matern:nu=inf,length=0.5,trend=none", radius="2x", noise="none"),
        case(2, 60, 1.1, "thin-plate", radius="1.1x", noise="max:1e-10"),
        case(2, 100, 1.1, "thin-plate", radius="2x", noise="none"),
        case(2, 6000, 4, "thin-plate", radius="2x", noise="none"),
        case(2, 100, 2, MATERN, radius="2x", noise="max:0.02"),
        case(2, 400, 3, "thin-plate", radius="2x", noise="max:0.02"),
        case(3, 100, 1.2, MATERN, radius="2x", noise="rms:0.02"),
        case(2, 60, 1.05, MATERN, radius=6, noise="sd:0.02"),
        case(1, 210, 20, MATERN, radius=6, noise="sd:0.02"),
        case(5, 100, 1.001, "lipschitz", radius=5, noise="max:0.02"),
        case(2, 100, 1.001, "sobolev:order=1,p=inf,norm=full", radius=5, noise="none"),
        case(2, 100, 1.3, "lipschitz", radius=5, noise="rms:0.02"),
        case(4, 100, 3, "lipschitz:exponent=0.5", radius=5, noise="rms:0.02"),
        case(2, 100, 4, "lipschitz", radius=5, noise="sd:0.02"),
        case(1, 30, 1.1, "sobolev:order=1,p=2", radius="2x", noise="none"),
        case(1, 7, 1.1, "sobolev:order=2,p=2", radius="2x", noise="max:0.02"),
        case(1, 20, 1.3, "variation", radius="2x", noise="max:0.02"),
        case(4, 40, 3, "variation", radius="2x", noise="max:0.02"),
    ],
)
def test_c_has_the_values_and_bounds_no_narrower(tmp_path, rng, inputs, rows, most, model):
    X, y, query = problem(rng, inputs, rows, 0 if model.noise in ("none", "max:1e-10") else 0.02)
    assert widening(model.fit(X, y), compiled(model, tmp_path), query) < most


def test_c_follows_errors_that_are_uneven_and_lean(tmp_path, rng):
    X = rng.random((600, 1))
    model = Regressor().fit(X, np.sin(4 * X[:, 0]) - 2 + (0.02 + X[:, 0]) * rng.exponential(0.2, 600))
    assert model.summary().is_uneven
    assert model.summary().is_skewed
    assert widening(model, compiled(model, tmp_path), rng.normal(0.5, 0.5, (60, 1))) < 1.1


def test_c_allows_for_limits_and_for_the_ground_between_lines(tmp_path, rng):
    X = np.indices((60, 8)).reshape(2, -1).T / [59, 7]
    y, query = truth(X), rng.random((60, 2))
    lines = Regressor("thin-plate", noise="none").fit(X, y)
    assert widening(lines, compiled(lines, tmp_path), query) < 2

    limit = np.quantile(y, 0.3)
    cells = [str(value) if value > limit else f"<{limit}" for value in y + rng.normal(0, 0.02, len(y))]
    limits = Regressor("matern:nu=1.5").fit(X[::7], cells[::7])
    assert widening(limits, compiled(limits, tmp_path, prefix="limits"), query) < 1.01


@pytest.mark.filterwarnings("ignore:.*has outliers")
def test_c_allows_for_stations_outliers_and_a_floor(tmp_path, rng):
    X = np.c_[np.repeat(rng.random((10, 2)), 20, axis=0), np.tile(np.linspace(0, 1, 20), 10)]
    y = np.maximum(np.sin(9 * X[:, 2]) + np.sin(40 * X[:, 0]) + rng.normal(0, 0.03, 200), 0)
    y[50] = 90
    model = Regressor(target_transform="none").fit(X, y)
    assert (model.summary().outliers, model.summary().range) == ([51], "0:")
    assert widening(model, compiled(model, tmp_path), np.r_[rng.normal(0.5, 0.5, (60, 3)), X[48:52]]) < 1.1


def test_ties_on_a_lattice_and_fewer_neighbours_only_widen(tmp_path, rng):
    X = np.indices((50, 50)).reshape(2, -1).T + 4e6
    model = Regressor("matern:nu=1.5,length=9").fit(X, truth((X - 4e6) / 50) + rng.normal(0, 0.01, len(X)))
    query = 4e6 + rng.integers(-2, 102, (200, 2)) / 2
    usual = widening(model, compiled(model, tmp_path), query)
    assert usual < widening(model, compiled(model, tmp_path, "-DLOW_NEIGHBOURS=5", prefix="low"), query) < 2


def test_typed_inputs_are_converted_and_names_stay_comments(tmp_path, rng):
    X, labels = rng.random((90, 3)), ["*/ #error", "??/", "b\\"]
    codes, days = rng.integers(0, 3, 90), rng.integers(19_000, 19_100, 90)
    inputs = np.c_[(179 + 2 * X[:, 0] + 180) % 360 - 180, 60 * X[:, 1], codes, days, codes % 2]
    table = pd.DataFrame({"lon /*": inputs[:, 0], "lat\u202e": inputs[:, 1], "soil": np.take(labels, codes)})
    table = table.assign(day=pd.to_datetime(days, unit="D"), wet=np.take(["no", "yes"], codes % 2), error=X[:, 2] + 0.5)
    y = truth(X) + codes + rng.normal(0, 0.05 * table["error"])
    model = Regressor(lonlat=["lon /*", "lat\u202e"], noise="auto:error", target=["u", "v"]).fit(table, np.c_[y, -y])
    value, lower, upper, inside = compiled(model, tmp_path, target="v")(inputs)
    query = table.drop(columns="error")
    np.testing.assert_allclose(value, model.predict(query)[:, 1], atol=1e-9)
    np.testing.assert_allclose([lower, upper], np.array(model.predict_interval(query))[..., 1], atol=1e-5)
    assert inside.all()

    odd = np.tile(inputs[0], (5, 1))
    odd[range(5), [0, 3, 1, 2, 4]] = 0, 30_000, 91, 0.5, np.nan
    *numbers, inside = compiled(model, tmp_path, target="u")(odd)
    np.testing.assert_array_equal(np.isnan(numbers), [[False, False, True, True, True]] * 3)
    assert not inside.any()


def test_the_code_calls_nothing_but_mathematics(scratch, command, noisy):
    Regressor().fit(*noisy[:2]).save("f.optrec")
    command("export f.optrec -o f.c --prefix drag")
    subprocess.run(["cc", *STRICT, "-fno-stack-protector", "-c", "f.c"], check=True)
    listed = subprocess.run(["nm", "-gP", "f.o"], check=True, capture_output=True, text=True).stdout
    names = {line.split()[0].lstrip("_") for line in listed.splitlines()}
    allowed = {"exp", "log", "pow", "hypot", "sqrt", "fmin", "fmax", "memcpy", "memset", "GLOBAL_OFFSET_TABLE_"}
    assert names - allowed == {"drag_predict", "drag_gradient", "drag_bounds", "drag_in_domain"}
    assert "must end in .c" in command("export f.optrec -o data.csv", status=2)
    assert "a prefix is" in command("export f.optrec --prefix 3d", status=2)


@pytest.mark.parametrize(
    "flags",
    [
        "-fsingle-precision-constant",
        "-ffast-math",
        "-ffinite-math-only",
        "-funsafe-math-optimizations",
        "-freciprocal-math",
        "-fassociative-math -fno-signed-zeros -fno-trapping-math",
        "-O3 -march=native -ffp-contract=fast -fno-math-errno -fno-signed-zeros",
        *["-mfpmath=387"] * (platform.machine() == "x86_64"),
    ],
)
def test_a_flag_keeps_the_bounds_or_is_refused(tmp_path, capfd, rng, flags):
    X, y, query = problem(rng, 2, 30, 0)
    model = Regressor(MATERN, radius="2x", noise="none").fit(X + 4e6, y)
    if flags.startswith("-O3"):
        assert widening(model, compiled(model, tmp_path, *flags.split()), query + 4e6) < 1.1
        return
    with pytest.raises(subprocess.CalledProcessError):
        compiled(model, tmp_path, *flags.split())
    assert re.search("This code needs|compile_without_fsingle", capfd.readouterr().err)


def test_models_share_a_file_with_code_that_uses_their_names(scratch, noisy):
    X, y, _ = noisy
    models = {"a": Regressor().fit(X, y), "b": Regressor(MATERN, radius="2x", noise="max:0.05").fit(X, -y)}
    for prefix, model in models.items():
        model.export(f"{prefix}.h", prefix=prefix)
    names = set(re.findall(r"\b[ab]__(\w+)", (scratch / "a.h").read_text() + (scratch / "b.h").read_text()))
    assert {"DIMENSION", "PI", "kernel", "near", "size", "x"} <= names
    calls = "".join(f'{m}_bounds(X, &L, &U), printf("%.17g %.17g %.17g\\n", {m}_predict(X), L, U);' for m in ("a", "b"))
    (scratch / "main.c").write_text(
        "#include <fenv.h>\n#include <math.h>\n#include <stdio.h>\n"
        + "".join(f"#define {name} 7\n" for name in names)
        + '#include "a.h"\n#include "b.h"\n'
        + f"int main(void) {{ double X[] = {{0.25, 0.5}}, L, U; {calls} fesetround(FE_UPWARD); {calls} return 0; }}\n"
    )
    subprocess.run(["cc", *STRICT, "main.c", "-o", "main", "-lm"], check=True)
    found = np.loadtxt(subprocess.run(["./main"], check=True, capture_output=True, text=True).stdout.splitlines())
    own = [np.ravel([m.predict([[0.25, 0.5]]), *m.predict_interval([[0.25, 0.5]])]) for m in models.values()]
    for (value, lower, upper), expected in zip(found[:2], own, strict=True):
        assert value == pytest.approx(expected[0])
        assert value - 0.3 < lower <= expected[1] < expected[2] <= upper < value + 0.3
    # Nothing is promised under another rounding.
    np.testing.assert_array_equal(found[2:, 1:], [[-np.inf, np.inf]] * 2)


def test_what_c_cannot_hold_is_refused(tmp_path, rng):
    X, y, query = problem(rng, 1, 12, 0.02)
    model = Regressor("sobolev:order=1,p=2", radius=5, noise="sd:0.02", domain=(0, 1)).fit(X, y)
    with pytest.raises(optrec.DataError, match="with no bounds"):
        model.export(tmp_path / "f.c")
    np.testing.assert_allclose(compiled(model, tmp_path, bounds=False)(query)[0], model.predict(query), atol=1e-12)
    X, y, _ = problem(rng, 1, 30, 0)
    model = Regressor("matern:nu=inf,length=0.5,trend=none", radius="1.01x", noise="max:1e-10").fit(X, y)
    with pytest.raises(optrec.DataError, match="rounding sets its bounds"):
        model.export(tmp_path / "f.c")
    X = rng.random((1_340_000, 2))
    with pytest.raises(optrec.TooLargeError):
        Regressor("lipschitz", radius=4, noise="none").fit(X, truth(X)).export(tmp_path / "f.c")


@pytest.mark.parametrize(
    ("inputs", "most", "flags"),
    [
        (2, 2, "--range 0.3:1.2"),
        (2, 1.001, "--increasing x2"),
        (1, 1.001, "--convex"),
        (2, 1.001, "--class lipschitz --radius 5 --noise max:0.02 --increasing x2 --range 0:"),
        (2, 2, "--class thin-plate --radius 2x --noise max:0.02 --range 0:2"),
        (2, 2, "--class lipschitz --radius 5 --noise max:0.02 --increasing x2 --domain 0:0.7"),
        (1, 2, "--class lipschitz:radius=6 --class thin-plate:radius=9 --noise max:0.02"),
    ],
)
def test_shapes_and_other_classes(scratch, command, rng, inputs, most, flags):
    X, y, query = problem(rng, inputs, 25, 0.02)
    pd.DataFrame(np.c_[X, y], columns=[*(f"x{k + 1}" for k in range(inputs)), "y"]).to_csv("data.csv", index=False)
    command(f"fit data.csv -o f.optrec {flags}" + ("" if "--domain" in flags else " --domain 0:1"))
    model = optrec.load("f.optrec")
    assert widening(model, compiled(model, scratch), query) < most


def test_means_are_exported_as_far_as_they_can_be(scratch, command):
    ends, query = np.linspace(0, 1, 9), np.linspace(0, 1, 40)[:, None]
    table = pd.DataFrame({"kind": "mean", "x1": ends[:-1], "x1_to": ends[1:], "y": 8 * np.diff(np.sin(ends))})
    table.to_csv("data.csv", index=False)
    command(f"fit data.csv -o f.optrec --kind kind --class {MATERN} --radius 3 --noise max:0.01")
    model = optrec.load("f.optrec")
    assert widening(model, compiled(model, scratch), query) < 1.1
    command("fit data.csv -o f.optrec --kind kind")
    assert "rest on means" in command("export f.optrec", status=1)
    model = optrec.load("f.optrec")
    np.testing.assert_allclose(compiled(model, scratch, bounds=False)(query)[0], model.predict(query), atol=1e-6)


def gradient_in_c(model, folder, query):
    compiled(model, folder, bounds=False)
    gradient, found = ctypes.CDLL(str(next(folder.glob("*.so")))).optrec_gradient, np.empty_like(query)
    for row, slopes in zip(query, found, strict=True):
        gradient(np.ctypeslib.as_ctypes(row), np.ctypeslib.as_ctypes(slopes))
    return found


@pytest.mark.parametrize("model_class", ["auto", MATERN, MIXED, "thin-plate"], ids=lambda spec: spec[:12])
def test_c_gives_the_gradient(noisy, tmp_path, model_class):
    X, y, query = noisy
    model = Regressor(model_class).fit(X, y + 1)
    np.testing.assert_allclose(gradient_in_c(model, tmp_path, query), model.predict_gradient(query), 1e-4, 1e-4)


def test_c_gives_the_gradient_along_an_input_that_spans_decades(rng, tmp_path):
    X, query = 10 ** rng.uniform(-6, 0, (100, 1)), np.logspace(-5, -1, 5)[:, None]
    model = Regressor().fit(X, np.log10(X[:, 0]) + 0.01 * rng.normal(size=100))
    np.testing.assert_allclose(gradient_in_c(model, tmp_path, query), model.predict_gradient(query), rtol=1e-3)
