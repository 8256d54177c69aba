"""Figures of what a model relies on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit.figures.style import ACCENT, CONTRAST, MUTED, label, new_figure
from surefit.runtime.kernel import Array

MOST_BARS = 20
_LONGEST_TICK = 32
_MOST_CURVES = 6


def bar_figure(names: Sequence[str], sizes: Array, title: str, margins: Array | None = None) -> Any:
    """The first MOST_BARS sizes from the top down. One within its margin of zero is grey."""
    names, sizes = names[:MOST_BARS], sizes[:MOST_BARS]
    colours, bars = np.where(sizes < 0, CONTRAST, ACCENT), {}
    if margins is not None:
        colours = np.where(sizes > margins[:MOST_BARS], ACCENT, MUTED)
        bars["error_x"] = {"array": margins[:MOST_BARS].tolist(), "width": 3, "color": "#737d8f"}
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": sizes.tolist(),
        "y": list(range(len(names))),
        "customdata": [label(name) for name in names],
        "marker": {"color": colours.tolist()},
        "hovertemplate": "%{customdata}: %{x:.4g}<extra></extra>",
    }
    axis = _named_ticks(names) | {"autorange": "reversed"}
    return new_figure([trace | bars], x=title, height=80 + 28 * len(names), yaxis=axis)


def dependence_figure(
    column: str, points: Array, levels: Sequence[str], curves: dict[str, Array], title: str
) -> Any:
    """Each curve has a mean for each point, and only those that vary most are drawn.

    points: numbers or dates, or any numbers if `levels` names them. A last NaN is a missing value.
    """
    is_present = ~np.isnan(points)
    liveliest = sorted(curves, key=lambda name: -np.ptp(curves[name]))[:_MOST_CURVES]
    shown = [name for name in curves if name in liveliest]
    names = [*levels, "(missing)"][: len(points)]
    figure = new_figure([], column, title, showlegend=len(curves) > 1, legend_orientation="h")
    figure.update_layout(legend={"y": 1, "yanchor": "bottom"})
    for name, colour in zip(shown, figure.layout.colorway, strict=False):
        means = curves[name]
        style: dict[str, Any] = {"name": label(name), "marker": {"color": colour}}
        if levels:
            style |= {"customdata": [label(each) for each in names], "marker_size": 10}
            hover = "%{customdata}: %{y:.4g}"
            figure.add_scatter(y=means.tolist(), mode="markers", hovertemplate=hover, **style)
            continue
        x, y = points[is_present].tolist(), means[is_present].tolist()
        figure.add_scatter(x=x, y=y, mode="lines+markers", hovertemplate="%{x}: %{y:.4g}", **style)
        if not is_present.all():
            line = {"color": colour, "dash": "dot", "width": 1}
            figure.add_hline(float(means[-1]), line=line, annotation_text="if missing")
    return figure.update_layout(xaxis=_named_ticks(names)) if levels else figure


def _named_ticks(names: Sequence[str]) -> dict[str, Any]:
    """Ticks by position, since Plotly would read names such as "2020" as numbers."""
    texts = [label(name, _LONGEST_TICK) for name in names]
    ticks = {"tickvals": list(range(len(names))), "ticktext": texts}
    return ticks | {"showgrid": False, "ticklabelstandoff": 6}
