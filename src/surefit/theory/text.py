"""Conditions and labellings as people write them."""

import math
from collections.abc import Iterable


def exact_text(number: float) -> str:
    """The shortest text that reads back as this very number."""
    return repr(float(number)).removesuffix(".0")


def range_text(name: str, low: float, high: float) -> str:
    if low == high:
        return f"{name} = {exact_text(low)}"
    if high == math.inf:
        return f"{name} ≥ {exact_text(low)}"
    return f"{'' if low == -math.inf else f'{exact_text(low)} ≤ '}{name} ≤ {exact_text(high)}"


def signs(labels: Iterable[bool]) -> str:
    return " ".join("+" if label else "−" for label in labels)
