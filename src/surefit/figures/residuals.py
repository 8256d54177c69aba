"""The four classic plots of a regression's residuals."""

from typing import Any, Literal, get_args

import numpy as np
import polars as pl
from scipy import special

from surefit.core.errors import unknown_name
from surefit.figures.style import ACCENT, CONTRAST, MUTED, new_figure
from surefit.runtime.kernel import Array

ResidualPlot = Literal["residuals", "qq", "scale_location", "leverage"]

_MOST_POINTS, _N_EXTREMES = 4000, 100
_MOST_BANDS, _FEWEST_ROWS_IN_BAND = 20, 15
_GUIDE = {"mode": "lines", "line": {"color": MUTED, "dash": "dot"}, "hoverinfo": "skip"}


def residual_figure(rows: pl.DataFrame, kind: ResidualPlot) -> Any:
    """`rows` has row, fitted, residual, studentised_residual, leverage and cooks_distance."""
    if kind not in get_args(ResidualPlot):
        raise unknown_name("plot", kind, get_args(ResidualPlot))
    rows = rows.filter(pl.col("studentised_residual").is_finite()).sort("studentised_residual")
    fitted, studentised = rows["fitted"].to_numpy(), rows["studentised_residual"].to_numpy()
    if kind == "residuals":
        x, y, titles = fitted, rows["residual"].to_numpy(), ("fitted value", "residual")
        guides = [_GUIDE | {"x": [x.min(), x.max()], "y": [0, 0]}, _trend(x, y)]
    elif kind == "qq":
        x, y = special.ndtri((np.arange(len(rows)) + 0.5) / len(rows)), studentised
        guides = [_GUIDE | {"x": [x[0], x[-1]], "y": [x[0], x[-1]]}]
        titles = "normal quantile", "studentised residual"
    elif kind == "scale_location":
        x, y = fitted, np.sqrt(np.abs(studentised))
        guides, titles = [_trend(x, y)], ("fitted value", "√|studentised residual|")
    else:
        x, y = rows["leverage"].to_numpy(), studentised
        guides, titles = _cook_contours(x, y), ("leverage", "studentised residual")
    shown = _worth_showing(rows)
    points = {
        "x": x[shown].tolist(),
        "y": y[shown].tolist(),
        "customdata": rows["row"].gather(shown).to_list(),
        "mode": "markers",
        "marker": {"color": ACCENT, "size": 5, "opacity": 0.6},
        "hovertemplate": "position %{customdata}: %{x:.4g}, %{y:.4g}<extra></extra>",
    }
    return new_figure([points, *guides], *titles)


def _worth_showing(rows: pl.DataFrame) -> Array:
    """An even sample of a long table, and its extremes, which are the point of these plots."""
    even = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_POINTS)).astype(np.int64)
    measures = "studentised_residual", "leverage", "cooks_distance"
    extremes = [np.argsort(-rows[name].abs().to_numpy())[:_N_EXTREMES] for name in measures]
    return np.unique(np.concatenate([even, *extremes]))


def _trend(x: Array, y: Array) -> dict[str, Any]:
    bands = np.array_split(np.argsort(x), np.clip(len(x) // _FEWEST_ROWS_IN_BAND, 1, _MOST_BANDS))
    means = {"x": [x[band].mean() for band in bands], "y": [y[band].mean() for band in bands]}
    return _GUIDE | means | {"line": {"color": CONTRAST}}


def _cook_contours(leverage: Array, studentised: Array) -> list[dict[str, Any]]:
    """Where Cook's distance is 0.5, as far as that is near any point."""
    x = np.linspace(0.02, 1, 50) * (leverage.max() or 1)
    # Leverages add up to the number of estimates.
    y = np.sqrt(0.5 * leverage.sum() * (1 - x) / x)
    near = y <= 1.5 * np.abs(studentised).max()
    return [_GUIDE | {"x": x[near].tolist(), "y": (sign * y[near]).tolist()} for sign in (1, -1)]
