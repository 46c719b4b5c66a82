"""Model files as a release wrote them, which every later release must open whole.

`formats/N/` holds small files of the format version N, one for each kind of function and of bounds, and what they
gave then. They are never written again: a new version gets a new folder, from `formats/make.py`.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import optrec

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.filterwarnings("ignore:these bounds are uncalibrated", "ignore:the bounds are a guess")
@pytest.mark.parametrize("path", sorted(FORMATS.glob("*/*.optrec")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_kept_file_gives_what_it_gave(path):
    model, then = optrec.load(path), json.loads((path.parent / "results.json").read_text())[path.stem]
    query, summary = pd.DataFrame(then["query"]), model.summary()
    assert {key: summary.get("targets", [summary])[0][key] for key in then["summary"]} == then["summary"]
    np.testing.assert_allclose(model.predict(query), then["value"], rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(model.predict_interval(query), then["bounds"], rtol=1e-3, atol=1e-4)


def contents(path):
    with zipfile.ZipFile(path) as file:
        return json.loads(file.read("model.json"))


def keys(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys, value.values()))
    return set().union(*map(keys, value)) if isinstance(value, list) else set()


def test_files_of_the_version_that_is_written_are_kept_and_the_manual_has_their_keys(tmp_path):
    optrec.Regressor().fit([[0]], [1]).save(tmp_path / "f.optrec")
    files = list((FORMATS / str(contents(tmp_path / "f.optrec")["version"])).glob("*.optrec"))
    page = (FORMATS.parents[2] / "docs" / "model-file.md").read_text(encoding="utf-8")
    found = keys([contents(path) for path in files])
    assert len(found) > 100
    assert {key for key in found if f"`{key}`" not in page} == {"array"}


@pytest.mark.parametrize(
    ("name", "query", "truth"),
    [
        # 1, t and t² on Julian days, through (t - 2460015)².
        ("span", [2460015.0], 0.0),
        # The line y = x fits a limit of 0 at -20, in a union with a Hölder ball.
        ("union", [20.0], 20.0),
        # A sine that rises on the domain 0:1, without and with a row beyond it.
        ("shape", [3.0], np.sin(3)),
        ("rows-outside", [1.57], np.sin(1.57)),
        # 5,001 noisy rows of sin 6x, beside a constant input.
        ("constant", [0.3, 3.0], np.sin(1.8)),
    ],
)
def test_a_faulty_file_of_version_1_opens_with_right_bounds(name, query, truth, tmp_path):
    """The release that wrote these gave bounds that miss the truth, or could not open the file."""
    model = optrec.load(FORMATS.parent / "faulty" / f"{name}.optrec")
    model.save(tmp_path / "again.optrec")
    for opened in (model, optrec.load(tmp_path / "again.optrec")):
        (lower,), (upper,) = opened.predict_interval(pd.DataFrame([query], columns=["x", "depth"][: len(query)]))
        assert -np.inf < lower <= truth <= upper < np.inf


def test_a_file_whose_proof_cannot_be_mended_opens_with_infinite_bounds():
    """Its basis 1, x and 1 + 0.3x is independent by rounding, so two rows and a limit do not determine the span."""
    model, query = optrec.load(FORMATS.parent / "faulty" / "open-limit.optrec"), pd.DataFrame({"x": [0.2]})
    np.testing.assert_allclose(model.predict(query), 0.2, atol=1e-6)
    np.testing.assert_array_equal(model.predict_interval(query), [[-np.inf], [np.inf]])
