"""The settings of gradient boosting."""

from dataclasses import field
from typing import Annotated, Any, Literal

from msgspec import Meta

from surefit.core.settings import (
    Count,
    NonNegative,
    Positive,
    ProperShare,
    Settings,
    Share,
    settings,
)


@settings
class BoostingSettings(Settings):
    """
    n_estimators : int or None, default=None
        Rounds of boosting. None lets early stopping decide, up to 3,000.
    learning_rate : float or None, default=None
        The share of each tree's step that is taken. None is 0.1 for a fixed number of rounds.
        Under early stopping it starts from 0.04 on small tables to 0.1 on large ones, or up to
        three times that for vector leaves of many classes, and gains as much again every 500
        rounds, up to 0.3.
    max_leaf_nodes : int, default=31
        Leaves in each tree, up to 4,096.
    max_depth : int or None, default=None
        Splits between the root and any leaf.
    min_samples_leaf : int or None, default=None
        Rows in each leaf, where a row counts in proportion to its weight and the curvature of its
        loss. None is 20, or 5 under early stopping; more for an outer quantile; and at most a
        fiftieth of the rows.
    l2_regularization : float, default=1.0
        Shrinks leaf values, as if each leaf had this much more curvature. Weights are scaled to
        average 1 first.
    subsample : float or None, default=None
        The share of rows that choose each tree's splits; leaf values use all rows. None is 1 for a
        fixed number of rounds, and 0.7 under early stopping.
    max_features : float or None, default=None
        The share of features that each split may choose from. None is 1 for a fixed number of
        rounds, and a half (at least three features) under early stopping.
    max_bins : int or None, default=None
        Bins for each numeric column, up to 255. None is 255, or 63 under early stopping on more
        than 100 columns and fewer than 50,000 rows.
    random_thresholds : bool or None, default=None
        Try one random threshold for each feature, rather than all of them. None does so in half of
        the trees under early stopping, and otherwise in none.
    monotonic_cst : dict, sequence or None, default=None
        1 where the prediction may only rise with a numeric column and -1 where it may only fall,
        by column name or one for each column. For regression, and for the chance of the second of
        two classes.
    early_stopping : bool or "auto", default="auto"
        Hold out rows by the split rule, find the number of rounds that scores best on them, and
        then `refit`. "auto" does so if `n_estimators` is None and there are at least
        50 rows; fewer rows get 100 rounds.
    validation_fraction : float, default=0.2
        The share of rows that early stopping holds out, up to about 50,000 rows.
    n_iter_no_change : int, default=50
        Stop after this many rounds without a better validation loss.
    refit : {"auto", "trees", "leaves"}, default="auto"
        What is learned again from all rows after early stopping: the whole trees, or only their
        leaf values, which takes a third less time in all. "auto" is "trees" if the held-out rows
        were the latest, or at least a tenth of all.
    """

    n_estimators: Count | None = None
    learning_rate: Positive | None = None
    max_leaf_nodes: Annotated[int, Meta(ge=2, le=4096)] = 31
    max_depth: Count | None = None
    min_samples_leaf: Count | None = None
    l2_regularization: NonNegative = 1.0
    subsample: Share | None = None
    max_features: Share | None = None
    max_bins: Annotated[int, Meta(ge=2, le=255)] | None = None
    random_thresholds: bool | None = None
    monotonic_cst: Any = None
    early_stopping: bool | Literal["auto"] = "auto"
    validation_fraction: ProperShare = 0.2
    n_iter_no_change: Count = 50
    refit: Literal["auto", "trees", "leaves"] = "auto"


@settings
class BoostingClassifierSettings(BoostingSettings):
    """
    vector_leaves : bool or "auto", default="auto"
        With more than two classes, grow one tree a round whose leaves score every class, rather
        than a tree for each class. "auto" does so under early stopping.
    """

    vector_leaves: bool | Literal["auto"] = field(default="auto", kw_only=True)


@settings
class BoostingRegressorSettings(BoostingSettings):
    """
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson"}
        Squared error, the default, predicts the mean and absolute error the median. Huber's loss
        is squared for small errors and absolute for large ones. Poisson is for counts.
    quantile : float, default=0.5
        The quantile that the quantile loss predicts.
    huber_delta : float or None, default=None
        The error, in the target's units, at which Huber's loss turns linear. None is the target's
        median distance from its median.
    """

    loss: Literal["squared_error", "absolute_error", "huber", "quantile", "poisson"] = field(
        default="squared_error", kw_only=True
    )
    quantile: ProperShare = field(default=0.5, kw_only=True)
    huber_delta: Positive | None = field(default=None, kw_only=True)
