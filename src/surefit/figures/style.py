"""The look that all figures share."""

import html
from typing import Any

ACCENT, MUTED, CONTRAST = "#2f6fde", "#8a94a6", "#e0752d"
_GRID = "rgba(138, 148, 166, 0.25)"
# The toolbar goes down the side, where it cannot cover the legend.
LEGEND_ON_TOP: dict[str, Any] = {
    "showlegend": True,
    "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
    "modebar": {
        "orientation": "v",
        "bgcolor": "rgba(0, 0, 0, 0)",
        "color": MUTED,
        "activecolor": ACCENT,
    },
    "margin": {"t": 40, "r": 35},
}


def label(text: object, longest: int | None = None) -> str:
    """A user's text, safe for Plotly, which would read tags in it as markup."""
    shown = str(text)
    if longest is not None and len(shown) > longest:
        shown = shown[: longest - 1] + "…"
    return html.escape(shown, quote=False)


def new_figure(traces: list[dict[str, Any]], x: str = "", y: str = "", **layout: Any) -> Any:
    """A Plotly figure with axis titles `x` and `y`, legible on a light or a dark page."""
    import plotly.graph_objects as go

    axis = {"gridcolor": _GRID, "zeroline": False, "automargin": True}
    shared = {
        "template": "none",
        "height": 340,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "font": {"family": "system-ui, sans-serif", "color": "#737d8f", "size": 13},
        "colorway": [ACCENT, CONTRAST, "#2e9e6b", "#9a5bd1", "#d1495b", MUTED],
        "showlegend": False,
        "xaxis": {**axis, "title": {"text": label(x), "standoff": 10}},
        "yaxis": {**axis, "title": {"text": label(y), "standoff": 10}},
    }
    return go.Figure(traces, shared).update_layout(**layout)
