"""Small panels that show the same points under each of their labellings."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from surefit.figures.style import ACCENT, CONTRAST, LEGEND_ON_TOP, MUTED, label, new_figure
from surefit.runtime.kernel import Array

_SHADE, _ALARM = "rgba(47, 111, 222, 0.16)", "#d1495b"
_GUTTER, _FLAT_HEIGHT, _PIXELS = 0.08, 0.4, 130


class Panel(NamedTuple):
    """The positive region is given by polygons, or by a mesh of truth values, in a unit square."""

    labels: Array
    caption: str = ""
    is_realised: bool = True
    outlines: Sequence[Array] = ()
    mesh: Array | None = None


def labellings_figure(
    points: Array, names: Sequence[str], panels: Sequence[Panel], *, is_flat: bool
) -> Any:
    """All panels share one pair of axes, which draws far faster than a pair each."""
    n_across = min(len(panels), 4 if len(panels) <= 16 else 8)
    n_down, size = math.ceil(len(panels) / n_across), np.array([1, _FLAT_HEIGHT if is_flat else 1])
    shapes, captions, regions, placed = [], [], [], []
    for number, panel in enumerate(panels):
        corner = np.array([number % n_across, n_down - 1 - number // n_across]) * (size + _GUTTER)
        (x0, y0), (x1, y1) = corner, corner + size
        colour = MUTED if panel.is_realised else _ALARM
        frame = {"color": colour, "width": 0.6 if panel.is_realised else 2}
        shapes.append({"type": "rect", "x0": x0, "y0": y0, "x1": x1, "y1": y1, "line": frame})
        if panel.caption:
            where = {"x": (x0 + x1) / 2, "y": y0, "yanchor": "bottom", "showarrow": False}
            font = {"color": colour, "size": 11}
            captions.append({"text": label(panel.caption), "font": font, **where})
        regions += [_polygon(corner + size * outline) for outline in panel.outlines]
        if panel.mesh is not None:
            regions.append(_contour(panel.mesh, corner, size))
        placed.append(corner + size * points)
    labels, everywhere = np.concatenate([panel.labels for panel in panels]), np.concatenate(placed)
    hover = np.array([label(name) for name in names] * len(panels))
    markers = [
        {
            "x": everywhere[chosen, 0],
            "y": everywhere[chosen, 1],
            "name": name,
            "mode": "markers",
            "marker": {"size": 10, "color": colour, "symbol": symbol, "line": {"width": ring}},
            "hovertext": hover[chosen],
            "hoverinfo": "text",
        }
        for chosen, name, colour, symbol, ring in (
            (labels, "positive", ACCENT, "circle", 0),
            (~labels, "negative", CONTRAST, "circle-open", 2),
        )
    ]
    width, height = np.array([n_across, n_down]) * (size + _GUTTER)
    return new_figure(
        regions + markers,
        shapes=shapes,
        annotations=captions,
        xaxis={"visible": False, "range": [-_GUTTER / 2, width - _GUTTER / 2]},
        yaxis={"visible": False, "range": [-_GUTTER / 2, height - _GUTTER / 2]},
        width=round(_PIXELS * width) + 45,
        height=round(_PIXELS * height) + 50,
        **LEGEND_ON_TOP,
    )


def _polygon(outline: Array) -> dict[str, Any]:
    x, y = np.vstack([outline, outline[:1]]).T
    style = {"fill": "toself", "fillcolor": _SHADE, "line": {"color": ACCENT, "width": 1.2}}
    return {"x": x, "y": y, "mode": "lines", "hoverinfo": "skip", "showlegend": False, **style}


def _contour(mesh: Array, corner: Array, size: Array) -> dict[str, Any]:
    x, y = np.linspace(corner, corner + size, len(mesh)).T
    return {
        "type": "contour",
        "x": x,
        "y": y,
        "z": mesh.astype(np.uint8),
        "contours": {"type": "constraint", "operation": "<", "value": 0.5},
        "fillcolor": _SHADE,
        "line": {"color": ACCENT, "width": 1.2},
        "hoverinfo": "skip",
        "showlegend": False,
    }
