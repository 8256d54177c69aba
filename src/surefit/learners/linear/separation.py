"""Naming the terms that tell classes apart without error, so that the likelihood has no peak."""

import numpy as np

from surefit.core.errors import listed
from surefit.learners.linear.problem import Problem
from surefit.learners.linear.terms import Terms
from surefit.runtime.kernel import Array
from surefit.runtime.parts import summed
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards

# A term is blamed if it has this share of the largest part in the separating direction.
_BLAMED_SHARE = 0.1


@summed(np.maximum, by_row=["classes"])
def _extremes(terms: Terms, classes: Array, n_classes: int, run: Run) -> Array:
    """(highest and minus lowest, classes, terms)"""
    dense, sparse = terms.design

    def answer(rows: slice) -> Array:
        found = np.full((2, n_classes, terms.count - 1), -np.inf)
        for label in np.unique(classes[rows]):
            members = rows.start + np.flatnonzero(classes[rows] == label)
            block, n_dense = dense[members], dense.shape[1]
            found[:, label, :n_dense] = block.max(axis=0), -block.min(axis=0)
            if sparse is not None:
                block = sparse[members]
                ends = block.max(axis=0).toarray().ravel(), -block.min(axis=0).toarray().ravel()
                found[:, label, n_dense:] = ends
        return found

    return merge_shards(run, terms.shards(), answer, np.maximum)


def lone_separators(problem: Problem, run: Run) -> Array:
    """The terms on which some class lies wholly to one side of the rest, ties allowed."""
    data = problem.data
    ends = _extremes(problem.terms.for_many_passes(), data.target, data.n_classes, run)
    ends = ends[:, np.flatnonzero(np.bincount(data.target))]
    separates = np.zeros(ends.shape[2], bool)
    for label in range(ends.shape[1] if ends.shape[1] > 1 else 0):
        of_others = np.delete(ends, label, axis=1).max(axis=1)
        separates |= (ends[:, label] <= -of_others[::-1]).any(axis=0)
    varies = ends[0].max(axis=0) > -ends[1].max(axis=0)
    return np.flatnonzero(separates & varies)


def separation_warning(problem: Problem, direction: Array, run: Run) -> str:
    """`direction` is one along which the loss falls for ever."""
    blamed, how = lone_separators(problem, run), ""
    if not len(blamed):
        sizes, how = np.abs(direction[:, 1:]).max(axis=0), "a combination of "
        order = np.argsort(-sizes, kind="stable")
        blamed = order[sizes[order] >= _BLAMED_SHARE * sizes.max(initial=0)]
    names = problem.encoder.term_names(problem.data.features.schema)
    return (
        f"Separation: {how}{listed(names[term] for term in blamed)} can rule a class in or out "
        "without error, so the best coefficients are infinite and have no standard errors. If that "
        "is a leak, drop the column. Otherwise merge rare levels, or give a finite C."
    )
