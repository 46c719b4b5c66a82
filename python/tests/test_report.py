"""The report in headless Chromium, opened as a local file, and the same picture in matplotlib."""

import html
import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import truth
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

from optrec import Regressor

HOSTILE = "</title></script><img src=x onerror=alert(1)> $a^$ it's"
# The labels of a chart that leave it, or that run into each other.
CLASHES = """() => [...document.querySelectorAll('svg[role=img]')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll('text:not(.next text, [transform$="-45)"])')];
    const boxes = labels.map(label => label.getBoundingClientRect());
    const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right
        && a.top < b.bottom - 2 && b.top < a.bottom - 2;
    const leaves = box => box.left < frame.left - 1 || box.right > frame.right + 1 || box.bottom > frame.bottom + 1;
    return labels.filter((_, k) => leaves(boxes[k]) || boxes.some(box => meet(box, boxes[k]))).map(l => l.textContent);
})"""


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, or else the one that Playwright installed."""
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(found, None), args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def opened(browser, scratch):
    """Opens report.html, and checks that it logs nothing, fetches nothing, runs nothing and can be read."""
    context = browser.new_context(offline=True)

    def open_report():
        page, events, address = context.new_page(), [], (scratch / "report.html").as_uri()
        for event in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event, lambda happened: events.append(happened))
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        page.goto(address)
        assert events == [address]
        assert page.locator("script, img, iframe, a").count() == 0
        assert page.evaluate(CLASHES) == []
        assert not re.search(r"cannot be shown|NaN", page.inner_text("body"))
        return page

    yield open_report
    context.close()


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def sampled(rng, inputs, rows=150):
    X = rng.random((rows, max(inputs, 2)))
    X[:, inputs:] = 0
    return X[:, :inputs], truth(X) + rng.normal(0, 0.05, rows)


@pytest.mark.parametrize(("inputs", "charts"), [(1, 1), (2, 2), (8, 8)])
def test_a_report_shows_the_fit_its_checks_and_an_outlier(opened, rng, inputs, charts):
    (X, y), test = sampled(rng, inputs), sampled(rng, inputs)
    y[41] += 2
    with pytest.warns(UserWarning, match="outliers in the rows 42"):
        model = Regressor().fit(X, y)
    model.report("report.html", *test)
    page = opened()
    assert section(page, "The fit").get_by_role("img").count() == charts
    assert section(page, "How well it predicts").get_by_role("img").count() == 6
    scores = section(page, "How well it predicts").locator("td").all_inner_texts()
    assert float(scores[1]) == pytest.approx(model.evaluate(*test).rmse, rel=1e-3)
    assert section(page, "Suspect rows").locator("td").first.inner_text() == "42"
    assert section(page, "Where to measure next").locator("tr").count() == 6
    assert "calibrated" in page.inner_text(".facts")


def test_a_guarantee_comes_with_its_certificate_and_witnesses(opened):
    X = np.linspace(0, 3, 25)[:, None]
    model = Regressor("lipschitz", radius=1, noise="max:0.01").fit(X, np.sin(X[:, 0]))
    model.report("report.html")
    page = opened()
    words = section(page, "Certificate").inner_text()
    assert re.search(r"between \S+ and \S+", str(model.certify()))[0] in words
    assert section(page, "Certificate").locator("path.low, path.high").count() == 2
    assert "100% lie within" in section(page, "How well it predicts").inner_text()


def test_the_command_states_a_domain_that_the_norm_depends_on(opened, scratch):
    table = pd.DataFrame({"x": [0, 4, 8, 12], "sag": [0, 30, 28, 0]})
    table.to_csv("DATA", index=False)
    model = Regressor("sobolev:order=2,p=inf", radius=8.5, noise="max:0.5", domain=(0, 12), target="sag").fit(table)
    model.report("report.html")
    subprocess.run(opened().inner_text("pre"), shell=True, check=True, capture_output=True)
    model.save("ours.optrec")
    assert (scratch / "model.optrec").read_bytes() == (scratch / "ours.optrec").read_bytes()


def test_names_stay_text_and_the_command_reproduces_the_model(opened, scratch, rng):
    X, y = sampled(rng, 2, 60)
    table = pd.DataFrame({"lon": X[:, 0] + 179.5, "lat": X[:, 1], "day": pd.date_range("2024-01-01", periods=60)})
    table = table.assign(**{"-soil": rng.choice([HOSTILE, "sand", "clay"], 60), HOSTILE: y, "v": X[:, 0]})
    table.to_csv("DATA", index=False)
    model = Regressor("matern:nu=1.5", target=[HOSTILE, "v"], lonlat=["lon", "lat"], level=0.9).fit(table)
    model.report("report.html")
    page = opened()
    assert page.locator("h1").first.inner_text().startswith(HOSTILE)
    assert page.title().startswith(HOSTILE)
    subprocess.run(page.inner_text("pre"), shell=True, check=True, capture_output=True)
    model.save("ours.optrec")
    assert (scratch / "model.optrec").read_bytes() == (scratch / "ours.optrec").read_bytes()
    figure = model.plot(HOSTILE, figure=Figure())
    figure.savefig(io.BytesIO())
    assert len(figure.axes) == 4


def test_the_size_of_a_report_does_not_grow_with_the_rows(scratch, rng):
    X = rng.random((50_000, 2))
    Regressor("lipschitz", noise="none").fit(X, truth(X)).report("report.html", X, truth(X))
    page = (scratch / "report.html").read_text(encoding="utf-8")
    assert len(page) < 1_000_000
    assert "4,000 of the 50,000 sites" in html.unescape(page)


def test_plot_draws_the_curve_and_the_maps_of_the_model(rng):
    X, y = sampled(rng, 1)
    model = Regressor().fit(X, y)
    (axes,) = model.plot(figure=Figure()).axes
    x, value = axes.lines[0].get_data()
    np.testing.assert_allclose(value, model.predict(x[:, None]))
    assert "calibrated" in axes.figure.get_suptitle()

    model = Regressor().fit(*sampled(rng, 2))
    mesh = model.plot(figure=Figure()).axes[0].collections[0]
    corners = mesh.get_coordinates()
    centres = (corners[:-1, :-1] + corners[1:, 1:]).reshape(-1, 2) / 2
    np.testing.assert_allclose(mesh.get_array().ravel(), model.predict(np.asarray(centres)), atol=1e-9)

    effects = Regressor().fit(*sampled(rng, 8)).plot(figure=Figure()).axes
    assert {axes.get_xlabel() for axes in effects[:2]} == {"x1", "x2"}
