"""The least error that any classifier can have on classes whose densities are known."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from surefit.core.errors import InputError
from surefit.learners.bayes.densities import KnownDensities
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run

# Each class is cut into this many stretches of equal probability, and its tails more finely.
_N_QUANTILES, _TAIL = 2000, 1e-13
_BISECTIONS = 64
_MOST_VALUES = 1_000_000
_CELLS_PER_DRAW, _MOST_DRAWS, _FEWEST_DRAWS = 1 << 19, 1e9, 100_000
_COVERAGE = 0.999
# At that confidence, an overlap that no draw has met yet may still hold this many draws' worth.
_UNSEEN_DRAWS = 7


class BayesError(NamedTuple):
    """The Bayes error is within `precision` of `value`, in the sense that `method` states."""

    value: float
    precision: float
    method: str

    def __float__(self) -> float:
        return self.value


def bayes_error(model: KnownDensities, precision: float, seed: int | None, run: Run) -> BayesError:
    if not precision > 0:
        raise InputError(f"precision={precision!r} is not valid: give a number above 0.")
    firsts = [density[0] for density in model.densities]
    if model.width == 1 and not any(each.is_joint for each in firsts):
        if not firsts[0].is_discrete:
            return _by_boundaries(model)
        ends = np.array([each.frozen.ppf([_TAIL, 1 - _TAIL]) for each in firsts])
        if np.ptp(ends, axis=1).sum() <= _MOST_VALUES:
            return _by_summing(model, ends)
    return _by_simulating(model, precision, np.random.default_rng(seed), run)


def _by_summing(model: KnownDensities, ends: Array) -> BayesError:
    values = np.unique(np.concatenate([np.arange(low, high + 1) for low, high in ends]))
    joint = (
        np.array([density[0].frozen.pmf(values) for density in model.densities]).T * model.priors
    )
    error = np.sum(joint.sum(axis=1) - joint.max(axis=1))
    return BayesError(float(error), 10 * _TAIL, "summed over the values")


def _by_boundaries(model: KnownDensities) -> BayesError:
    """Find where the best class changes. Between those points the error is a difference of CDFs."""
    frozen = [density[0].frozen for density in model.densities]
    tail = np.geomspace(_TAIL, 1 / _N_QUANTILES, 60)
    shares = np.concatenate([tail, (np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES, 1 - tail])
    grid = np.unique(np.concatenate([each.ppf(shares) for each in frozen]))
    grid = grid[np.isfinite(grid)]

    def best(values: Array) -> Array:
        return model.log_joint(values[:, None]).argmax(axis=1)

    def error_on(points: Array) -> float:
        winners = best(points)
        changes = np.flatnonzero(np.diff(winners))
        low, high = points[changes], points[changes + 1]
        for _ in range(_BISECTIONS):
            middle = low / 2 + high / 2
            is_before = best(middle) == winners[changes]
            low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
        edges = np.concatenate([[-np.inf], high, [np.inf]])
        masses = np.array([np.diff(each.cdf(edges)) for each in frozen]) * model.priors[:, None]
        return float(np.sum(masses.sum(axis=0) - masses.max(axis=0)))

    # A stretch too narrow for the grid to notice would show as a change between two grids.
    fine, coarse = error_on(grid), error_on(np.append(grid[:-1:2], grid[-1]))
    return BayesError(fine, max(abs(fine - coarse), 1e-10), "integrated between the boundaries")


def _by_simulating(
    model: KnownDensities, precision: float, generator: np.random.Generator, run: Run
) -> BayesError:
    """Average the chance of being wrong over rows drawn from each class in its share."""
    n_classes, margin = len(model.priors), special.ndtri((1 + _COVERAGE) / 2)
    n_rows = max(1000, _CELLS_PER_DRAW // (model.width + n_classes) // n_classes)
    sizes = np.maximum(2, np.ceil(model.priors * n_rows * n_classes)).astype(int)
    counts, sums, squares = np.zeros((3, n_classes))
    while True:
        for label, size in enumerate(sizes):
            run.check()
            logs = model.log_joint(model.sample(label, size, generator))
            wrong = -np.expm1(logs.max(axis=1) - special.logsumexp(logs, axis=1))
            sums[label] += wrong.sum()
            squares[label] += wrong @ wrong
        counts += sizes
        variances = np.maximum(squares / counts - (sums / counts) ** 2, 0) / counts
        reached = margin * math.sqrt(model.priors**2 @ variances) + _UNSEEN_DRAWS / counts.sum()
        if reached <= precision and counts.sum() >= _FEWEST_DRAWS:
            method = f"simulated with {counts.sum():,.0f} rows, at {_COVERAGE:.1%} confidence"
            return BayesError(float(model.priors @ (sums / counts)), float(reached), method)
        needed = counts.sum() * model.priors**2 @ variances * (margin / precision) ** 2
        if max(needed, _UNSEEN_DRAWS / precision) > _MOST_DRAWS:
            raise InputError(
                f"precision={precision:g} would take over a billion draws. Ask for less."
            )
