"""The settings of random forests."""

from dataclasses import field
from typing import Literal

from surefit.core.settings import ClassWeightSettings, Count, NonNegative, Share, settings
from surefit.learners.trees.settings import SizeSettings


@settings
class ForestSettings(SizeSettings):
    """
    n_estimators : int, default=100
        Trees in the forest.
    max_features : {"sqrt", "log2"}, int, float or None, default=None
        The features that each split chooses from: a rule, a number or a share. None is "sqrt" for
        classes and all for amounts. Only those that vary in the node count.
    min_samples_leaf : int, default=1
        Distinct rows in each leaf, where a row counts in proportion to its weight in the bag.
    bootstrap : bool, default=True
        Grow each tree on rows drawn with replacement, rather than on all rows.
    max_samples : int, float or None, default=None
        The draws for each tree, as a number or a share of the rows. None is as many as rows.
    random_thresholds : bool, default=False
        Try one random threshold for each feature, rather than all of them. With `bootstrap=False`
        this gives extremely randomised trees.
    oob_score : bool, default=False
        Predict each training row with the trees that did not see it, and score those predictions.
    """

    n_estimators: Count = 100
    max_features: Count | Share | Literal["sqrt", "log2"] | None = field(default=None, kw_only=True)
    min_samples_leaf: Count = field(default=1, kw_only=True)
    bootstrap: bool = field(default=True, kw_only=True)
    max_samples: Count | Share | None = field(default=None, kw_only=True)
    random_thresholds: bool = field(default=False, kw_only=True)
    oob_score: bool = field(default=False, kw_only=True)


@settings
class ForestClassifierSettings(ForestSettings, ClassWeightSettings):
    """
    smoothing : float, default=0.5
        The overall class shares join the vote with the weight of this many trees, so that no
        probability is exactly 0.
    """

    smoothing: NonNegative = field(default=0.5, kw_only=True)
