"""The settings, with every default resolved for the table in hand.

A fixed number of rounds is plain boosting. Where validation ends the fit, smaller and noisier steps
cost only more rounds and generalise better, so the defaults differ.
"""

from typing import NamedTuple

import numpy as np

from surefit.core.losses import Loss
from surefit.learners.boosting.objective import Objective, number_directions
from surefit.learners.boosting.settings import BoostingSettings
from surefit.runtime.kernel import Array
from surefit.table.dataset import Dataset
from surefit.table.views.binned import Binner

_MOST_ROUNDS = 3000
_ROUNDS_WITHOUT_VALIDATION = 100
# A fit that is still gaining after many rounds has little noise to fear. Longer steps then halve
# its trees, at no cost in loss.
_ROUNDS_TO_DOUBLE_RATE, _HIGHEST_RISEN_RATE = 500, 0.3


class Rules(NamedTuple):
    """The settings that kernels read."""

    loss: Loss
    # Tree number t takes min(learning_rate + t * rate_rise, highest_rate) of its step.
    learning_rate: float
    rate_rise: float
    highest_rate: float
    l2: float
    largest_step: float
    min_leaf_rows: int
    max_depth: int
    row_share: float
    features_per_split: int
    random_share: float  # of the trees, which try one random threshold for each feature
    is_constrained: bool
    seed: int
    # The share of a tree's leaves that one wave may split, up to a half. 0 is strict best-first.
    wave_share: float = 0.25


class Plan(NamedTuple):
    objective: Objective
    rules: Rules
    n_trees: int
    width: int  # the outputs that one tree scores
    n_leaves: int
    directions: Array  # of each binned feature's monotone constraint


def max_bins_for(data: Dataset, settings: BoostingSettings, validates: bool) -> int:
    """On a wide table with few rows, most of the time would go to scanning nearly empty bins."""
    n_rows, n_numbers = data.features.numbers.shape
    return settings.max_bins or (63 if validates and n_numbers > 100 and n_rows < 50_000 else 255)


def make_plan(
    data: Dataset, binner: Binner, objective: Objective, settings: BoostingSettings, validates: bool
) -> Plan:
    n_outputs, n_features = data.n_classes if data.n_classes > 2 else 1, binner.n_features
    wants_vectors = getattr(settings, "vector_leaves", "auto")
    width = n_outputs if (validates if wants_vectors == "auto" else wants_vectors) else 1
    n_rounds, rate, rise, leaf_rows = _ROUNDS_WITHOUT_VALIDATION, 0.1, 0.0, 20
    row_share, feature_share, random_share = 1.0, 1.0, 0.0
    if validates:
        n_rounds, leaf_rows, row_share, random_share = _MOST_ROUNDS, 5, 0.7, 0.5
        feature_share = max(0.5, 3 / max(3, n_features))
        rate = float(np.clip(0.04 * (data.n_rows / 5000) ** 0.3, 0.04, 0.1))
        # One tree shared by many classes advances each of them less.
        rate *= float(np.clip(np.sqrt(width / 4), 1, 3))
        rise = rate / _ROUNDS_TO_DOUBLE_RATE * width / n_outputs
    if settings.learning_rate is not None:
        rate, rise = float(settings.learning_rate), 0.0
    if settings.random_thresholds is not None:
        random_share = float(settings.random_thresholds)
    leaf_rows = int(np.clip(data.n_rows // 50, 1, objective.leaf_rows(leaf_rows)))
    directions = np.zeros(n_features, np.int64)
    directions[: len(binner.number_edges)] = number_directions(data, settings.monotonic_cst)
    rules = Rules(
        loss=objective.loss,
        learning_rate=rate,
        rate_rise=rise,
        highest_rate=max(rate, _HIGHEST_RISEN_RATE),
        l2=float(settings.l2_regularization),
        largest_step=objective.largest_step,
        min_leaf_rows=int(settings.min_samples_leaf or leaf_rows),
        max_depth=int(settings.max_depth or settings.max_leaf_nodes),
        row_share=float(settings.subsample or row_share),
        features_per_split=int(np.ceil((settings.max_features or feature_share) * n_features)),
        random_share=random_share,
        is_constrained=bool(directions.any()),
        seed=data.rule.seed,
    )
    n_trees = (settings.n_estimators or n_rounds) * n_outputs // width if n_features else 0
    n_leaves = max(2, min(settings.max_leaf_nodes, data.n_rows, 2 ** min(rules.max_depth, 12)))
    return Plan(objective, rules, int(n_trees), width, int(n_leaves), directions)
