"""Every release's model files still open, and still give the answers that they gave then."""

import json

import numpy as np
import polars as pl
import pytest

import surefit
from surefit.estimators.registry import all_estimators
from tests.releases.record import ANSWERS, RELEASES, ROWS, answers_of


@pytest.mark.parametrize(
    "path", sorted(RELEASES.glob("*/*.surefit")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_released_model_answers_as_it_did(path):
    expected = json.loads(path.with_name(ANSWERS).read_text())[path.stem]
    model = surefit.load(path)
    found = answers_of(model, pl.read_parquet(path.with_name(ROWS)))
    for method, answers in expected.items():
        if np.asarray(answers).dtype.kind == "f":
            # Single-precision sums differ a little between processors.
            np.testing.assert_allclose(found[method], answers, rtol=1e-4, atol=1e-5)
        else:
            assert found[method] == answers
    if hasattr(model, "leaderboard_"):
        assert model.leaderboard_.winner.name in surefit.make_report(model).html


def test_this_version_has_saved_every_estimator():
    saved = {path.stem for path in (RELEASES / surefit.__version__).glob("*.surefit")}
    assert saved >= set(all_estimators()), "Run python -m tests.releases.record"
