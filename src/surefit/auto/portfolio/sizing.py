"""Keeping a candidate off the tables on which it would take too long."""

from dataclasses import replace

from surefit.auto.candidate import Candidate
from surefit.table.dataset import Dataset

TOO_SLOW = "too slow on a table this large; name it to try it"
# In numeric cells times outputs. At this, cross-validation takes a core up to about 20 seconds.
_MOST_REPEATED_WORK = 1e7


def objecting(candidate: Candidate, reason: str) -> Candidate:
    return replace(candidate, objection=lambda _: reason)


def size_many_passes(candidate: Candidate, data: Dataset, is_named: bool) -> Candidate:
    """For a linear model that passes over the numbers hundreds of times for each class."""
    work = data.features.numbers.size * max(1, data.n_classes - 1)
    return candidate if is_named or work <= _MOST_REPEATED_WORK else objecting(candidate, TOO_SLOW)
