"""Shares measured on held-out rows, such as a recall or a coverage."""

import numpy as np
from scipy.special import betaincinv

from surefit.core.stored import stored
from surefit.runtime.kernel import Array


@stored
class Rate:
    """A share, with its exact 95% interval."""

    name: str
    value: float
    interval: tuple[float, float]


def measured_rate(name: str, hits: Array, weights: Array) -> Rate:
    """Clopper and Pearson's interval, on as many rows as the weights are worth."""
    value, weights = float(np.average(hits, weights=weights)), weights / weights.max()
    n_rows = weights.sum() ** 2 / np.square(weights).sum()
    n_hits, n_misses = value * n_rows, (1 - value) * n_rows
    low = betaincinv(n_hits, n_misses + 1, 0.025) if value > 0 else 0.0
    high = betaincinv(n_hits + 1, n_misses, 0.975) if value < 1 else 1.0
    return Rate(name, value, (float(low), float(high)))
