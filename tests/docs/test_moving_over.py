"""The page on moving over, against both sides' real parameters."""

import inspect

import numpy as np
import pytest
import sklearn.utils
from sklearn.base import is_classifier

import surefit
from surefit.estimators.registry import all_estimators
from tests.docs.pages import ROOT, table_of
from tests.support import wavy

PAGE = ROOT / "docs" / "moving-over.md"
THEIRS = dict(sklearn.utils.all_estimators())
# Each supported release of scikit-learn has one of these, and the page says which.
IN_SOME_RELEASES = {"LogisticRegression": {"penalty", "alpha"}}


def parameters_of(cls):
    return set(inspect.signature(cls).parameters)


def assert_learns(model):
    X, signal = wavy(120)
    X, y = np.abs(X), signal > 0 if is_classifier(model) else signal
    assert model.fit(X, y).predict(X).shape == y.shape


@pytest.mark.parametrize(("theirs", "ours"), table_of(PAGE, "In scikit-learn"), ids=lambda c: c[0])
def test_each_stand_in_fits(theirs, ours):
    assert set(theirs) <= set(THEIRS)
    assert_learns(eval(ours[0], dict(all_estimators())))


def test_what_is_said_to_be_lacking_is_theirs_and_not_ours():
    for names, lacking, remedies in table_of(PAGE, "Estimator"):
        for name in names:
            theirs = parameters_of(THEIRS[name]) | IN_SOME_RELEASES.get(name, set())
            assert set(lacking) <= theirs - parameters_of(getattr(surefit, name))
            for remedy in remedies:
                assert_learns(eval(f"{name}({remedy})", dict(all_estimators())))


def test_our_side_of_the_lightgbm_table_is_real():
    named = {name for _, ours, _ in table_of(PAGE, "In LightGBM") for name in ours}
    assert named <= parameters_of(surefit.GradientBoostingRegressor)


def test_lightgbm_knows_its_side_of_the_table():
    lightgbm = pytest.importorskip("lightgbm")
    aliases = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    known = parameters_of(lightgbm.LGBMRegressor).union(*aliases.values())
    assert {name for theirs, _, _ in table_of(PAGE, "In LightGBM") for name in theirs} <= known
