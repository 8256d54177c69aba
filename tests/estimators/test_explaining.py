import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

import surefit
from surefit.storage.manifest import Reader, Writer
from surefit.table.background import summarise
from tests.support import wavy

HOSTILE = "<script>alert(1)</script>\x1b[2J"


@pytest.fixture
def fitted(loans):
    X, y = loans.drop("default"), loans["default"]
    return surefit.GradientBoostingClassifier(15).fit(X, y), X, y


def test_an_explanation_adds_up_and_says_what_it_is(fitted):
    model, X, _ = fitted
    found = model.explain(X.to_pandas().iloc[:, ::-1])
    assert found.contributions.columns == X.columns
    assert_allclose(found.values, found.contributions, rtol=0)
    total = found.base + found.contributions.sum_horizontal()
    assert_allclose(total, model.decision_function(X), atol=1e-13)
    assert repr(found).startswith("Exact contributions to the log-odds of 'yes', for 600 rows")


def test_reasons_point_toward_the_chosen_class(fitted):
    model, X, _ = fitted
    found = model.explain(X)
    for toward, sign in (("yes", 1), ("no", -1)):
        reasons = found.reasons(3, toward, wording={"grade": "Poor grade"})
        for row, listed in zip(found.contributions.to_dicts(), reasons.rows(), strict=True):
            names = sorted((n for n in row if sign * row[n] > 0), key=lambda n: -sign * row[n])
            names = [name.replace("grade", "Poor grade") for name in names]
            assert list(listed) == [toward, *names, None, None, None][:4]
    assert found.reasons()["toward"].to_list() == model.predict(X).tolist()
    model.positive_class_ = "no"
    assert set(model.explain(X).reasons()["toward"]) == {"no"}


def test_amounts_and_many_classes():
    X, y = wavy(300, 3)
    found = surefit.LinearRegression().fit(X, X @ [1, 2, 0]).explain([[1, -1, 0.0]])
    assert found.reasons(1).rows() == [("higher", "column_1")]
    assert found.reasons(1, "lower").rows() == [("lower", "column_2")]
    model = surefit.LogisticRegression().fit(X, 10 * np.digitize(y, [-0.5, 0.5]))
    found = model.explain(X)
    assert list(found.contributions) == list(found.base) == [0, 10, 20]
    assert found.reasons()["toward"].to_list() == model.predict(X).tolist()
    assert found.plot(0).layout.xaxis.title.text.endswith(f"of {model.predict(X[:1])[0]}")
    assert model.partial_dependence(X, 0).frame.columns == ["value", "share", "p_0", "p_10", "p_20"]


def test_a_users_text_stays_text(loans):
    X = loans.select(pl.col("grade").replace("A", HOSTILE).alias(HOSTILE), "opened", "income")
    y = loans["default"].replace("yes", "z" + HOSTILE)
    model = surefit.GradientBoostingClassifier(5).fit(X, y)
    results = [model.explain(X), model.importance(X, y)]
    for found in results + [model.partial_dependence(X, column) for column in X.columns]:
        assert "\x1b" not in repr(found) and "alert" in repr(found)
        assert "<script" not in found._repr_html_()
        assert "<script" not in str(found.plot().to_dict())


def test_a_missing_date_is_a_point_of_its_own(loans):
    X = loans.select(loans["opened"].scatter(range(0, 600, 10), None))
    model = surefit.GradientBoostingRegressor(3).fit(X, loans["rate"])
    found = model.partial_dependence(X, "opened")
    assert found.frame["value"].dtype == pl.Date
    assert found.frame.row(-1) == (None, pytest.approx(0.1), pytest.approx(model.predict(X)[0]))
    assert found.plot().layout.annotations[0].text == "if missing"


def test_what_the_report_keeps_survives_the_model_file(fitted):
    model, X, y = fitted
    background = summarise(model._features(X), np.ones(len(X)))
    kept = [model.importance(X, y)._found, model.partial_dependence(X, "grade")._found, background]
    writer = Writer({})
    written = writer.write(kept, "results")
    for before, after in zip(kept, Reader(writer.arrays, {}).read(written), strict=True):
        np.testing.assert_equal(vars(after), vars(before))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X, y: m.explain(X).reasons(0), "at least 1"),
        (lambda m, X, y: m.explain(X).reasons(toward="yess"), "Did you mean 'yes'"),
        (lambda m, X, y: m.explain(X).reasons(wording={"incme": ""}), "Did you mean 'income'"),
        (lambda m, X, y: m.explain(X).plot(600), "no row 600"),
        (lambda m, X, y: m.explain(X, reference=X.drop("rate")), "lacks the column 'rate'"),
        (lambda m, X, y: m.importance(X, y[:5]), "y has 5"),
        (lambda m, X, y: m.importance(X[:1], y[:1]), "at least two"),
        (lambda m, X, y: m.importance(X, y.replace("no", "maybe")), "maybe"),
        (lambda m, X, y: m.importance(X, y, metric="rmse"), "does not apply"),
        (lambda m, X, y: m.partial_dependence(X, "incme"), "Did you mean 'income'"),
        (lambda m, X, y: m.partial_dependence(X, 6), "from 0 to 5"),
        (lambda m, X, y: m.partial_dependence(X, "loan_id"), "not used by the model"),
        (lambda m, X, y: m.partial_dependence(X[:0], "rate"), "at least one"),
    ],
)
def test_bad_input_gets_a_clear_error(call, message, fitted):
    with pytest.raises(surefit.InputError, match=message):
        call(*fitted)


def test_an_unfitted_estimator_says_so():
    model, X = surefit.Ridge(), np.eye(3)
    for method, more in (("explain", ()), ("importance", (X[0],)), ("partial_dependence", (0,))):
        with pytest.raises(NotFittedError):
            getattr(model, method)(X, *more)
