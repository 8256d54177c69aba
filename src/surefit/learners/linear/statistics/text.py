"""Results as plain text, which also shows itself in a notebook."""

import html
import math
from abc import ABC, abstractmethod


class Printable(ABC):
    @abstractmethod
    def lines(self) -> list[str]: ...

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def figure(value: float | None, digits: int = 5) -> str:
    if value is None or math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e10 else f"{value:.{digits}g}"


def p_figure(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "–"
    return "<0.0001" if value < 1e-4 else f"{value:.4f}"
