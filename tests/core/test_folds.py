"""The forms that `cv` takes."""

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold

from surefit import InputError
from surefit.core.folds import splits_of
from surefit.core.splits import SplitRule

STRATA = np.arange(12) % 2


def as_lists(splits):
    return [(list(train), list(test)) for train, test in splits]


def test_a_splitter_is_given_the_groups():
    groups = np.arange(12) // 2
    found = splits_of(GroupKFold(3), SplitRule(groups=groups), STRATA)
    assert as_lists(found) == as_lists(GroupKFold(3).split(STRATA, groups=groups))


def test_pairs_count_the_users_rows_and_may_lose_a_side():
    pairs = [([0, 1, 2], [3, 4, 5]), ([1, 3], [0])]
    found = splits_of(pairs, SplitRule(), STRATA[:3], np.array([1, 3, 4]))
    assert as_lists(found) == [([0], [1, 2])]


@pytest.mark.parametrize(
    "cv", [None, 1, 2.5, "five", [], [3, 4], [([0], [12])], [([-1], [2])], [([0.5], [2])]]
)
def test_anything_else_is_refused(cv):
    with pytest.raises(InputError, match="cv"):
        splits_of(cv, SplitRule(), STRATA)
