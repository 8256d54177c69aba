"""Covariances that hold when errors have unequal variances, or move together within groups."""

from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse

from surefit.core.errors import InputError
from surefit.learners.linear.statistics.rows import TrainingRows
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards

Errors = Literal["classical", "robust", "clustered", "HC0", "HC1", "HC2", "HC3"]
_LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}


class Sandwich(NamedTuple):
    """For each target, the covariance is root @ filling @ root.T. Classes share one filling."""

    name: str
    fillings: list[Array]
    n_clusters: int = 0


def sandwich(rows: TrainingRows, errors: Errors, run: Run) -> Sandwich:
    data, n_estimates = rows.data, len(rows.inference.root)
    if errors == "robust":
        errors = "HC0" if data.n_classes else "HC1"
    if data.n_classes and errors in _LEVERAGE_POWERS:
        raise InputError(f'{errors} errors are for least squares. Use errors="robust".')
    each_residuals = [rows.residuals] if data.n_classes else rows.residuals.T[..., None]
    freedom = max(1, data.n_rows - n_estimates)
    if errors != "clustered":
        power = _LEVERAGE_POWERS.get(errors, 0)
        factor = data.n_rows / freedom if errors == "HC1" else 1
        fillings = [factor * _by_row(rows, each, power, run) for each in each_residuals]
        return Sandwich(f"robust ({errors})", fillings)
    if data.rule.groups is None:
        raise InputError("Clustered errors need each row's cluster: pass groups.")
    labels, groups = np.unique(data.rule.groups, return_inverse=True)
    if len(labels) < 2:
        raise InputError("Clustered errors need at least two groups.")
    factor = len(labels) / (len(labels) - 1) * (data.n_rows - 1) / freedom
    fillings = [factor * _by_group(rows, each, groups, run) for each in each_residuals]
    return Sandwich(f"clustered in {len(labels):,} groups", fillings, len(labels))


def _pulls(rows: TrainingRows, picked: Array, residuals: Array, leverage_power: float = 0) -> Array:
    """How hard each row pulls on the estimates, in units in which the curvature is 1."""
    terms, root = rows.estimated(picked), rows.inference.root
    residuals = residuals[picked] * np.sqrt(rows.data.weights[picked, None])
    if leverage_power:
        freedom = 1 - np.sum((terms @ root) ** 2, axis=1, keepdims=True)
        # A row that is fitted exactly has no residual to enlarge.
        residuals = residuals / np.where(freedom > 1e-10, freedom, np.inf) ** leverage_power
    return (residuals[:, :, None] * terms[:, None]).reshape(len(picked), -1) @ root


def _by_row(rows: TrainingRows, residuals: Array, leverage_power: float, run: Run) -> Array:
    def answer(shard: slice) -> Array:
        pulls = (_pulls(rows, each, residuals, leverage_power) for each in rows.tiles(shard, run))
        return np.asarray(sum(each.T @ each for each in pulls))

    return merge_shards(run, rows.shards(), answer)


def _by_group(rows: TrainingRows, residuals: Array, groups: Array, run: Run) -> Array:
    def totals(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        """The groups that occur, and the sum of each one's pulls."""
        present, places = np.unique(
            np.concatenate([part[0] for part in parts]), return_inverse=True
        )
        members = scipy.sparse.csr_array((np.ones(len(places)), (places, np.arange(len(places)))))
        return present, members @ np.vstack([part[1] for part in parts])

    def answer(shard: slice) -> list[tuple[Array, Array]]:
        tiles = rows.tiles(shard, run)
        return [totals([(groups[each], _pulls(rows, each, residuals))]) for each in tiles]

    sums = totals(merge_shards(run, rows.shards(), answer))[1]
    return np.asarray(sums.T @ sums)
