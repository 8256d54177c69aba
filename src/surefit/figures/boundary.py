"""The regions that a classifier decides, on two columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from surefit.figures.style import ACCENT, CONTRAST, LEGEND_ON_TOP, label, new_figure
from surefit.runtime.kernel import Array

_CLASS_COLOURS = (CONTRAST, ACCENT, "#2e9e6b", "#9a5bd1", "#d1495b", "#17a2b8", "#b59a00")
_CLASS_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "cross", "x")
_INK = "#667085"


class Axis(NamedTuple):
    """A column's name, where its rows and the mesh lie, and its levels if it is a category."""

    name: str
    rows: Array
    mesh: Array
    levels: Sequence[str] = ()


def boundary_figure(
    x: Axis,
    y: Axis,
    classes: Sequence[str],
    class_of_row: Array,
    class_of_cell: Array,
    margins: Array | None,
    support: Array,
    note: str,
) -> Any:
    """class_of_cell and margins are (y, x) meshes. support has a row for each support vector."""
    colours = [_CLASS_COLOURS[number % len(_CLASS_COLOURS)] for number in range(len(classes))]
    mesh = {"x": x.mesh, "y": y.mesh, "hoverinfo": "skip", "showscale": False}
    regions = {
        "type": "heatmap",
        "z": class_of_cell.astype(np.uint16),
        "zmin": 0,
        "zmax": len(classes) - 1,
        "colorscale": list(zip(np.linspace(0, 1, len(classes)), colours, strict=True)),
        "opacity": 0.18,
    }
    traces = [regions | mesh]
    if margins is not None:
        scores = mesh | {"type": "contour", "z": margins.astype(np.float32), "showlegend": True}
        for name, levels, dash in (("boundary", (0, 0), "solid"), ("margin", (-1, 1), "dash")):
            contours = {"start": levels[0], "end": levels[1] + 0.5, "size": 2, "coloring": "none"}
            line = {"color": _INK, "width": 1.5, "dash": dash}
            traces.append(scores | {"name": name, "contours": contours, "line": line})
    size = 8 if len(class_of_row) <= 500 else 5
    for number, (name, colour) in enumerate(zip(classes, colours, strict=True)):
        symbol, rows = _CLASS_SYMBOLS[number % len(_CLASS_SYMBOLS)], class_of_row == number
        marker = {"color": colour, "size": size, "symbol": symbol, "opacity": 0.85}
        traces.append(_points(label(name), x.rows[rows], y.rows[rows], marker))
    if len(support):
        ring = {"color": _INK, "size": size + 8, "symbol": "circle-open"}
        traces.append(_points("support vector", support[:, 0], support[:, 1], ring))
    figure = new_figure(traces, x.name, y.name, width=700, height=600, **LEGEND_ON_TOP)
    if note:
        title = {"text": label(note), "font": {"size": 13}, "x": 0.02, "y": 0.985}
        figure.update_layout(title=title, margin_t=64)
    return figure.update_layout(xaxis=_axis_layout(x), yaxis=_axis_layout(y))


def _points(name: str, x: Array, y: Array, marker: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, "x": x, "y": y, "mode": "markers", "marker": marker}


def _axis_layout(axis: Axis) -> dict[str, Any]:
    half_cell = (axis.mesh[1] - axis.mesh[0]) / 2 if len(axis.mesh) > 1 else 0.5
    layout = {"range": [axis.mesh[0] - half_cell, axis.mesh[-1] + half_cell], "showgrid": False}
    ticks = {"tickvals": axis.mesh, "ticktext": list(map(label, axis.levels))}
    return layout | ticks if axis.levels else layout
