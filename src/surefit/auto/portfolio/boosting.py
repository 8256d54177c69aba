"""Gradient boosting in the comparison."""

from functools import partial

from surefit.auto.candidate import BEST, FAST, LARGE, MEDIUM, SMALL, USUAL, for_both_tasks
from surefit.learners.boosting.fit import fit_boosting
from surefit.learners.boosting.settings import BoostingClassifierSettings, BoostingRegressorSettings
from surefit.learners.derived.interactions import lacks_interactions, with_interactions
from surefit.learners.derived.skewed_target import is_not_skewed, on_straightened_target

_pairs = partial(
    for_both_tasks,
    "GradientBoosting",
    "boosting",
    # Between them the fold models have seen every row, so growing each twice would gain little.
    for_classes=partial(BoostingClassifierSettings, refit="leaves"),
    for_amounts=partial(BoostingRegressorSettings, refit="leaves"),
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
    _straightened(USUAL, "straightened target", up_to=MEDIUM, max_leaf_nodes=20, max_features=0.35)[
        1
    ],
    *_varied(BEST, "deep", up_to=MEDIUM, max_leaf_nodes=127),
]
