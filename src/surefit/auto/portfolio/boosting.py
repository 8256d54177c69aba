"""Gradient boosting in the comparison."""

from dataclasses import replace
from functools import partial
from typing import Any

from surefit.auto.candidate import (
    BEST,
    FAST,
    LARGE,
    MEDIUM,
    SMALL,
    USUAL,
    Candidate,
    for_both_tasks,
)
from surefit.learners.boosting.fit import fit_boosting
from surefit.learners.boosting.settings import BoostingClassifierSettings, BoostingRegressorSettings
from surefit.learners.derived.interactions import lacks_interactions, with_interactions
from surefit.learners.derived.skewed_target import is_not_skewed, on_straightened_target
from surefit.table.dataset import Dataset


def _grown_once_if_bagged(candidate: Candidate, data: Dataset, _: bool) -> Candidate:
    """Between them the fold models have seen every row, so growing each twice would gain little.

    Under times one model stands alone, and the rows that it held out are the latest.
    """
    settings: Any = candidate.settings
    if data.rule.times is not None or settings.refit != "auto":
        return candidate
    return replace(candidate, settings=replace(settings, refit="leaves"))


_pairs = partial(
    for_both_tasks,
    "GradientBoosting",
    "boosting",
    for_classes=BoostingClassifierSettings,
    for_amounts=BoostingRegressorSettings,
    sized=_grown_once_if_bagged,
    is_bagged=True,
)
_plain = _pairs(fit_boosting, honours_monotone=True)
_varied = _pairs(fit_boosting, honours_monotone=True, is_costly=True)
_combining = _pairs(with_interactions(fit_boosting), objection=lacks_interactions, is_costly=True)
_straightened = _pairs(
    on_straightened_target(fit_boosting),
    objection=is_not_skewed,
    honours_monotone=True,
    is_costly=True,
)
_QUICK = {"learning_rate": 0.2, "n_iter_no_change": 20}
_RANDOM = {"random_thresholds": True}
_, _straightened_regressor = _straightened(
    USUAL, "straightened target", up_to=MEDIUM, max_leaf_nodes=20, max_features=0.35
)

CANDIDATES = [
    *_plain(USUAL, up_to=MEDIUM),
    *_plain(USUAL, "quick", over=MEDIUM, **_QUICK),
    *_plain(FAST, "quick", up_to=MEDIUM, learning_rate=0.1, n_iter_no_change=20),
    *_plain(FAST, "quick", over=MEDIUM, learning_rate=0.3, n_iter_no_change=10),
    *_combining(
        FAST, "new columns", up_to=MEDIUM, learning_rate=0.12, n_iter_no_change=20, max_features=0.3
    ),
    *_combining(USUAL, "new columns", up_to=MEDIUM, max_features=0.3),
    *_combining(USUAL, "new columns", over=MEDIUM, up_to=LARGE, max_features=0.3, **_QUICK),
    *_combining(USUAL, "new columns, random cuts", up_to=MEDIUM, max_features=0.3, **_RANDOM),
    *_varied(USUAL, "random cuts", up_to=SMALL, max_leaf_nodes=63, **_RANDOM),
    *_varied(USUAL, "shallow", up_to=SMALL / 2, max_leaf_nodes=6, max_features=0.3, subsample=0.6),
    _straightened_regressor,
    *_varied(BEST, "deep", up_to=MEDIUM, max_leaf_nodes=127),
]
