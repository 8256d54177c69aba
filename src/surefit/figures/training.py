"""How a loss falls with the steps of training, and with more rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surefit.figures.style import ACCENT, CONTRAST, LEGEND_ON_TOP, MUTED, label, new_figure
from surefit.runtime.kernel import Array

_MOST_POINTS = 2000
_MOST_MARKED_POINTS = 30
# Beyond this ratio of the highest loss to the lowest, a linear axis would hide all but the start.
_LOGARITHMIC_RATIO = 30


def loss_figure(
    curves: Mapping[str, Array], step: str, *, first: int = 1, kept: int | None = None
) -> Any:
    """A line for each of the named `curves` that is not empty.

    step: what is counted along a curve, such as "epoch" or "round", starting at `first`.
    kept: the step that the model was taken from, to be marked.
    """
    drawn = {name: np.asarray(losses, float) for name, losses in curves.items() if len(losses)}
    traces = []
    for name, losses in drawn.items():
        shown = np.linspace(0, len(losses) - 1, min(len(losses), _MOST_POINTS)).astype(int)
        mode = "lines+markers" if len(losses) <= _MOST_MARKED_POINTS else "lines"
        points = {"x": (first + shown).tolist(), "y": losses[shown].tolist()}
        traces.append({"type": "scatter", "mode": mode, "name": label(name), **points})
    values = np.concatenate([[], *drawn.values()])
    is_steep = len(values) > 0 and 0 < _LOGARITHMIC_RATIO * values.min() < values.max()
    figure = new_figure(
        traces,
        step,
        "loss",
        showlegend=True,
        legend={"x": 1, "xanchor": "right", "y": 1},
        hovermode="x unified",
        yaxis_type="log" if is_steep else "linear",
    )
    if kept is not None:
        figure.add_vline(kept, line={"color": MUTED, "dash": "dot", "width": 1})
    return figure


def learning_curve_figure(sizes: Array, train: Array, held_out: Array, metric: str) -> Any:
    traces: list[dict[str, Any]] = []
    for name, scores, colour in (("held-out", held_out, ACCENT), ("training", train, CONTRAST)):
        known = np.isfinite(scores).all(axis=1)
        x, scores = sizes[known], scores[known]
        band = {
            "x": np.concatenate([x, x[::-1]]),
            "y": np.concatenate([scores.min(axis=1), scores.max(axis=1)[::-1]]),
            "mode": "none",
            "fill": "toself",
            "fillcolor": colour,
            "opacity": 0.15,
            "hoverinfo": "skip",
            "showlegend": False,
        }
        hover = "%{x:,} rows: %{y:.4g}"
        mean = {"x": x, "y": scores.mean(axis=1), "name": name, "hovertemplate": hover}
        traces += [band, mean | {"mode": "lines+markers", "line": {"color": colour}}]
    ticks = {"type": "log", "tickvals": sizes, "tickformat": ",d"}
    return new_figure(traces, "training rows", metric, xaxis=ticks, height=400, **LEGEND_ON_TOP)
