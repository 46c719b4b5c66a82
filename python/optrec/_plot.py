"""Draws with matplotlib the picture that the library works out for its report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

_BLUE, _BAND, _INK = "#1f5fa8", "#c9dcf2", "#1d2733"


def draw(picture: Mapping[str, Any], figure: Figure | None) -> Figure:
    """Maps in a row of their own, above rows of curves."""
    curves, maps = picture["curves"], picture["map"]
    rows = -(-len(curves) // 4)
    columns = -(-len(curves) // max(rows, 1))
    is_wide = bool(maps) and maps["aspect"] < 0.45
    tall = [1.4 + 16 * maps["aspect"] if is_wide else 0.7 + 3.6 * maps["aspect"]] if maps else []
    heights = [*tall, *[4.2 if len(curves) == 1 else 2.6] * rows] or [1]
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(10, 0.4 + sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), 1, height_ratios=heights)
    if maps:
        _draw_maps(figure, list(grid[0].subgridspec(1 + is_wide, 2 - is_wide).subplots(squeeze=False).flat), picture)
    if curves:
        panels = grid[-rows:].subgridspec(rows, columns)
        for index, curve in enumerate(curves):
            axes = figure.add_subplot(panels[index])
            _draw_curve(axes, curve, picture["range"])
            axes.set_ylabel("" if index % columns else _plain(picture["target"]))
    title = f"{picture['target']}, with {picture['bounds']}"
    figure.suptitle(
        _plain(title + ("\nIn each panel, the other inputs are held at typical values" if picture["held"] else ""))
    )
    return figure


def _plain(text: str) -> str:
    """Text that matplotlib will not take for a formula."""
    return text.replace("$", r"\$")


def _label(axis: Axis, name: str, unit: str | None) -> None:
    axis.set_label_text(_plain(name) + (" (hours)" if unit == "hours" else ""))
    if unit == "days":
        axis.set_major_locator(locator := dates.AutoDateLocator(maxticks=7))
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _places(values: Any, unit: str | None) -> Any:
    """Values as matplotlib counts them, whose dates may start from another day than 1970's first."""
    return np.asarray(values, dtype=float) + (dates.date2num(np.datetime64(0, "s")) if unit == "days" else 0)


def _draw_curve(axes: Axes, curve: Mapping[str, Any], shown: tuple[float, float]) -> None:
    low, high = shown
    room = 0.04 * ((high - low) or abs(high) or 1)
    lower, upper = np.clip([curve["lower"], curve["upper"]], low - 500 * room, high + 500 * room)
    x, samples = _places(curve["x"], curve["unit"]), np.reshape(curve["samples"], (-1, 2))
    if curve["labels"]:
        axes.bar(x, upper - lower, 0.6, lower, color=_BAND)
        axes.hlines(curve["value"], x - 0.3, x + 0.3, color=_BLUE, linewidth=2)
        axes.set_xticks(x, list(map(_plain, curve["labels"])), rotation=45, ha="right")
    else:
        axes.fill_between(x, lower, upper, color=_BAND, linewidth=0)
        axes.plot(x, curve["value"], color=_BLUE, zorder=3)
        axes.set_xlim(x[0] - 0.012 * (x[-1] - x[0]), x[-1] + 0.012 * (x[-1] - x[0]))
    sites = _places(samples[:, 0], curve["unit"])
    if curve["is_whole"]:
        axes.scatter(sites, samples[:, 1], _dot_area(len(sites)), _INK, linewidths=0, zorder=2)
    else:
        axes.vlines(sites, 0, 0.03, transform=axes.get_xaxis_transform(), color=_INK, linewidth=0.4, alpha=0.4)
    axes.set_ylim(low - room, high + room)
    _label(axes.xaxis, curve["name"], curve["unit"])


def _dot_area(count: int) -> float:
    return float(np.clip(1500 / max(count, 1), 1, 12))


def _draw_maps(figure: Figure, pair: list[Axes], picture: Mapping[str, Any]) -> None:
    maps = picture["map"]
    sheets = [("value", f"Fitted {picture['target']}", "viridis"), ("half_width", "Uncertainty (±)", "YlOrBr")]
    for axes, (key, title, colours) in zip(pair, sheets, strict=True):
        east, north = sides = maps[key]["axes"]
        x, y = (_places(np.linspace(side["low"], side["high"], side["count"]), side["unit"]) for side in sides)
        numbers = np.reshape(maps[key]["numbers"], (len(y), len(x)))
        shades, (low, high) = colormaps[colours].with_extremes(bad="0.6"), maps[key]["range"]
        mesh = axes.pcolormesh(x, y[::-1], numbers, cmap=shades, vmin=low, vmax=high, rasterized=True)
        figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0, 0.03, 1)))
        axes.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]), title=_plain(title), box_aspect=maps["aspect"])
        axes.locator_params("x", nbins=4)
        _label(axes.xaxis, east["name"], east["unit"])
        _label(axes.yaxis, north["name"], north["unit"])
    x, y = (_places(values, side["unit"]) for values, side in zip(np.transpose(maps["sites"]), sides, strict=True))
    pair[1].scatter(x, y, _dot_area(len(x)), _INK, linewidths=0)
