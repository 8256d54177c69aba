"""Figures of how well models predict."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit.figures.diagnostics import Bands, Sweep
from surefit.figures.style import ACCENT, MUTED, label, new_figure
from surefit.runtime.kernel import Array


def score_figure(
    names: Sequence[str],
    scores: Sequence[float],
    intervals: Sequence[tuple[float, float]],
    title: str,
) -> Any:
    """Scores with their intervals, the first on top and in colour."""
    traces = [
        {
            "type": "scatter",
            "x": [score],
            "y": [label(name)],
            "mode": "markers",
            "marker": {"size": 10, "color": MUTED if rank else ACCENT},
            "error_x": {"array": [high - score], "arrayminus": [score - low], "width": 4},
            "hovertemplate": "%{y}: %{x:.4g}<extra></extra>",
        }
        for rank, (name, score, (low, high)) in enumerate(
            zip(names, scores, intervals, strict=True)
        )
    ]
    return new_figure(traces, x=title, height=80 + 34 * len(names), yaxis_autorange="reversed")


def _diagonal(low: float, high: float) -> dict[str, Any]:
    line = {"color": MUTED, "dash": "dot", "width": 1}
    ends = [float(low), float(high)]
    return {
        "x": ends,
        "y": ends,
        "mode": "lines",
        "line": line,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _points(x: Array, y: Array, low: Array, high: Array, hover: str) -> dict[str, Any]:
    bars = {
        "array": (high - y).tolist(),
        "arrayminus": (y - low).tolist(),
        "width": 0,
        "thickness": 1.5,
    }
    style = {"mode": "lines+markers", "line": {"color": ACCENT}, "error_y": bars}
    return {"x": x.tolist(), "y": y.tolist(), "hovertemplate": f"{hover}<extra></extra>", **style}


def agreement_figure(bands: Bands, x: str, y: str) -> Any:
    """Observed against predicted means, with the diagonal on which they would agree."""
    both = np.concatenate([bands.predicted, bands.observed])
    hover = "predicted %{x:.4g}, observed %{y:.4g}"
    points = _points(bands.predicted, bands.observed, bands.low, bands.high, hover)
    return new_figure([_diagonal(both.min(), both.max()), points], x, y)


def coverage_figure(
    promised: Sequence[float], measured: Sequence[tuple[float, float, float]]
) -> Any:
    """`measured` has each coverage with the two ends of its interval."""
    found, low, high = np.array(measured).T
    points = _points(np.array(promised), found, low, high, "promised %{x}, measured %{y:.1%}")
    shares = {"xaxis_tickformat": ".0%", "yaxis_tickformat": ".0%"}
    return new_figure(
        [_diagonal(0.45, 1), points], "promised coverage", "measured coverage", **shares
    )


def error_histogram(edges: Array, weights: Array) -> Any:
    bars = {"type": "bar", "x": (edges[1:] / 2 + edges[:-1] / 2).tolist(), "y": weights.tolist()}
    hover = {"hovertemplate": "about %{x:.3g}: %{y:,.0f} rows<extra></extra>"}
    return new_figure([bars | hover], "true value − prediction", "rows", bargap=0.05)


def curve_figures(sweeps: Sequence[Sweep], classes: Sequence[str]) -> dict[str, Any]:
    """The ROC, precision-recall and gains curves of each class against the rest."""
    curves: dict[str, list[dict[str, Any]]] = {"roc": [], "precision": [], "gains": []}
    for sweep in (each for each in sweeps if each.found[0] and each.alarms[0]):
        is_used = sweep.found + sweep.alarms > 0
        found, alarms = sweep.found[is_used], sweep.alarms[is_used]
        recall, flagged = found / found[0], found + alarms
        points = {
            "roc": (np.append(alarms / alarms[0], 0), np.append(recall, 0)),
            "precision": (recall, found / flagged),
            "gains": (np.append(flagged / flagged[0], 0), np.append(recall, 0)),
        }
        style = {"mode": "lines", "name": label(classes[sweep.label])}
        for kind, (x, y) in points.items():
            curves[kind].append({"x": x.round(5).tolist(), "y": y.round(5).tolist(), **style})
    share = {"tickformat": ".0%", "hoverformat": ".1%", "range": [-0.02, 1.02]}
    legend = {"orientation": "h", "y": 1, "yanchor": "bottom"}
    layout = {"xaxis": share, "yaxis": share, "showlegend": len(sweeps) > 1, "legend": legend}
    chance = _diagonal(0, 1)
    return {
        "roc": new_figure([*curves["roc"], chance], "false-positive rate", "recall", **layout),
        "precision": new_figure(curves["precision"], "recall", "precision", **layout),
        "gains": new_figure([*curves["gains"], chance], "rows flagged", "events found", **layout),
    }


def confusion_figure(confusion: Array, classes: Sequence[str]) -> Any:
    names = [label(name) for name in classes]
    matrix = {
        "type": "heatmap",
        "x": names,
        "y": names,
        "z": confusion.tolist(),
        "colorscale": [[0, "#eef3fc"], [1, ACCENT]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "texttemplate": "%{z:,.0f}" if len(names) <= 12 else "",
        "hovertemplate": "true %{y}, predicted %{x}: %{z:,.0f}<extra></extra>",
    }
    axis = {"type": "category", "showgrid": False}
    return new_figure(
        [matrix], "predicted", "true", xaxis=axis, yaxis=axis | {"autorange": "reversed"}
    )
