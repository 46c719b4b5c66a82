"""The package as a whole: its specs, its stub, its files, and its agreement with the command."""

import inspect
import io
import json
import math
import pickle
import re
import subprocess
import sys
import zipfile
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import optrec
from optrec import Regressor

SPECS = {
    optrec.Matern(): "matern",
    optrec.Matern(math.inf, np.array([0.1, 1e-9]), "linear"): "matern:nu=inf,length=0.1/1e-09,trend=linear",
    optrec.Matern(length=np.float32(0.1)): "matern:length=0.10000000149011612",
    optrec.SdNoise("error (m)"): "sd:error (m)",
    optrec.MaxNoise(np.int64(2)): "max:2",
}


@pytest.fixture
def table(noisy, scratch):
    X, y, _ = noisy
    columns = {"a": X[:, 0], "day": pd.date_range("2024-01-01", periods=80), "wet": X[:, 1] > 0.5}
    data = pd.DataFrame(columns | {"soil": ["clay", "sand"] * 40, "u": y, "v": X[:, 0] * y})
    data.to_csv("data.csv", index=False)
    return data


def test_typed_specs_write_every_digit():
    assert [str(spec) for spec in SPECS] == list(SPECS.values())
    assert pickle.loads(pickle.dumps(SPECS)) == SPECS
    with pytest.raises(optrec.SettingError, match="nu must be"):
        optrec.Matern(nu=2)
    with pytest.raises(optrec.SettingError, match="noise level"):
        optrec.RmsNoise(-1)
    with pytest.raises(optrec.SettingError, match="noise_level"):
        optrec.SdNoise([0.1, 0.2])


def entries(path):
    """What a model file holds, but for the order of the columns of X, which only Python has."""
    with zipfile.ZipFile(path) as file:
        found = {name: file.read(name) for name in file.namelist()}
    found["model.json"] = json.loads(found["model.json"])
    for model in found["model.json"]["models"]:
        model["samples"]["schema"].pop("layout", None)
    return found


@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        ("--inputs a,day,soil --target u,v", {"inputs": ["a", "day", "soil"], "target": ["u", "v"]}),
        ("--categories wet --level 0.9 --seed 3", {"categories": "wet", "target": "v", "level": 0.9, "seed": 3}),
        (
            "--inputs a,u --class thin-plate --radius 2x --noise max:0.01 --domain -1:3",
            {"inputs": ["a", "u"], "target": "v", "model_class": optrec.ThinPlate(), "radius": "2x"}
            | {"noise": optrec.MaxNoise(0.01), "domain": (-1, 3)},
        ),
    ],
)
def test_python_and_the_command_make_the_same_model(table, scratch, command, flags, parameters):
    words, model = command(f"fit data.csv -o theirs.optrec {flags}"), Regressor(**parameters).fit(table)
    model.save("ours.optrec")
    assert entries("ours.optrec") == entries("theirs.optrec")
    assert str(model.summary()) == words.rstrip()
    assert json.loads(json.dumps(dict(model.summary()))) == json.loads(command("show ours.optrec --json"))
    assert dict(model.evaluate(table)) == json.loads(command("score ours.optrec data.csv --json"))
    printed = pd.read_csv(io.StringIO(command("predict ours.optrec data.csv")), dtype=str)
    for copy in (model, optrec.load(scratch / "theirs.optrec"), pickle.loads(pickle.dumps(model))):
        answers = np.stack([copy.predict(table), *copy.predict_interval(table)], axis=-1)
        np.testing.assert_array_equal(answers.reshape(80, -1), printed.iloc[:, 6:].map(float))


def test_every_flag_of_fit_is_a_parameter(command):
    flags = set(re.findall(r"(?m)^ +(?:-\w, )?--([a-z-]+)", command("fit --help")))
    about_files = {"output", "json", "help", "encoding", "header", "separator", "sheet"}
    renamed = {"model_class": "class", "target_transform": "transform"}
    parameters = {renamed.get(name, name) for name in inspect.signature(Regressor).parameters} - {"cv"}
    assert {flag.replace("-", "_") for flag in flags - about_files} == parameters


def test_a_loaded_model_can_be_fitted_again(noisy, scratch):
    X, y, query = noisy
    weights, model = np.arange(80) % 3, Regressor("matern:nu=2.5", lonlat=["x1", "x2"], level=0.9)
    model.fit(X, y, weights).save("-")
    again = clone(optrec.load("-")).fit(X, y, weights)
    np.testing.assert_array_equal(again.predict_interval(query), model.predict_interval(query))


def test_a_bad_file_is_named(noisy, scratch):
    model = Regressor().fit(*noisy[:2])
    with pytest.raises(FileNotFoundError) as caught:
        optrec.load("absent.optrec")
    assert caught.value.filename == str(scratch / "absent.optrec")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        model.save("nowhere/f.optrec")
    model.save(path := scratch / "f.optrec")
    path.write_bytes(path.read_bytes().replace(b"0.95", b"0.99"))
    with pytest.raises(optrec.ModelFileError, match=r"f\.optrec: .*damaged"):
        optrec.load(path)


def test_the_command_has_its_exit_statuses(command):
    assert command("--version").split() == ["optrec", version("optrec")] == ["optrec", optrec.__version__]
    assert "absent.optrec" in command("show absent.optrec", status=1)
    assert "Usage: optrec" in command("fit", status=2)


def test_the_command_starts_without_numpy():
    arguments = [sys.executable, "-X", "importtime", "-m", "optrec", "--version"]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "optrec._native" in imports
    assert "numpy" not in imports


def test_every_public_name_is_there_and_documented():
    assert all(getattr(optrec, name).__doc__ for name in optrec.__all__)
    assert not hasattr(optrec, "Regresor")


def test_the_stub_matches_the_native_module(scratch):
    arguments = [sys.executable, "-m", "mypy.stubtest", "optrec._native"]
    skipped = "[mypy-sklearn.*,narwhals.*,xarray.*,matplotlib.*,dask.*,pandas.*]\nfollow_imports = skip\n"
    (scratch / "mypy.ini").write_text(f"[mypy]\nfollow_imports = silent\nignore_missing_imports = true\n{skipped}")
    done = subprocess.run([*arguments, "--mypy-config-file=mypy.ini"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
