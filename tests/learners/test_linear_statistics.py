"""Summaries and diagnostics against statsmodels, and the reference model."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
import statsmodels.api as sm
from statsmodels.stats import diagnostic, outliers_influence, stattools

import surefit
from surefit import InputError, Lasso, LinearRegression, LogisticRegression, PolynomialRegression
from surefit.learners.linear.reference import fit_reference_linear, reference_summary_lines
from surefit.runtime.run import Run
from tests.support import dataset_of, wavy


@pytest.fixture
def frames(loans):
    """Our X, the same as statsmodels takes it, and the whole table."""
    table = loans.drop_nulls()
    levels = [table["grade"] == level for level in "BCD"]
    spelt_out = np.column_stack([np.ones(len(table)), table["income"], *levels])
    return table["income", "grade"], spelt_out, table


def assert_same(summary, expected, **measures):
    ours = summary.table.select("coefficient", "std_error", "p_value", "low", "high").to_numpy()
    ends = np.reshape(expected.conf_int(1 - summary.level), (-1, 2))
    theirs = [np.ravel(each, "F") for each in (expected.params, expected.bse, expected.pvalues)]
    np.testing.assert_allclose(ours, np.column_stack([*theirs, ends]), rtol=1e-6, atol=1e-200)
    for name, other in {"log_likelihood": "llf", "aic": "aic", "bic": "bic", **measures}.items():
        assert summary.statistics[name] == pytest.approx(getattr(expected, other), rel=1e-6, abs=0)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("errors", ["classical", "HC0", "robust", "HC2", "HC3", "clustered"])
def test_least_squares_summaries(frames, errors, is_weighted):
    X, spelt_out, table = frames
    y, weights = table["rate"].to_numpy(), np.linspace(1, 1 + 5 * is_weighted, len(X))
    groups = table["branch"] if errors == "clustered" else None
    summary = (
        LinearRegression()
        .fit(X, y, weights)
        .summary(X, y, weights, errors=errors, groups=groups, level=0.9)
    )
    kind = {"classical": "nonrobust", "robust": "HC1", "clustered": "cluster"}.get(errors, errors)
    more = None if groups is None else {"groups": groups.rank("dense").cast(int).to_numpy()}
    expected = sm.WLS(y, spelt_out, weights).fit(cov_type=kind, cov_kwds=more, use_t=True)
    measures = {"r_squared": "rsquared", "adjusted_r_squared": "rsquared_adj", "f": "fvalue"}
    # In this order: statsmodels counts clusters in the p-value of F only once F has been read.
    assert_same(summary, expected, **measures, f_p_value="f_pvalue")
    assert summary.table["term"].to_list()[:3] == ["intercept", "income", "grade = B"]
    assert "Reference levels: grade = A." in repr(summary)


def test_single_precision_input_loses_no_digit():
    """Products in single precision would fail this: on few distinct values their errors add up."""
    X, y = wavy(20_000, 12)
    X = np.round(X).astype(np.float32)
    summary = LinearRegression().fit(X, y).summary()
    expected = sm.OLS(y, sm.add_constant(X.astype(np.float64))).fit()
    assert_same(summary, expected, r_squared="rsquared", f="fvalue")
    np.testing.assert_allclose(summary.table["std_error"], expected.bse, rtol=1e-12)


def test_summaries_without_an_intercept_and_for_each_of_several_targets():
    X, signal = wavy(100, 3)
    y = np.column_stack([signal + 1, X[:, 0] - signal])
    summary = LinearRegression(fit_intercept=False).fit(X, y).summary(X, y, errors="HC3")
    for target in range(2):
        expected = sm.OLS(y[:, target], X).fit(cov_type="HC3", use_t=True)
        own = summary.table.filter(target=str(target + 1))
        np.testing.assert_allclose(own["p_value"], expected.pvalues)
        assert summary.statistics["r_squared"][target] == pytest.approx(expected.rsquared)
        assert summary.statistics["f"][target] == pytest.approx(expected.fvalue)


@pytest.mark.parametrize("errors", ["classical", "robust", "clustered"])
def test_logistic_summaries(frames, errors):
    X, spelt_out, table = frames
    y, groups = table["default"], table["branch"] if errors == "clustered" else None
    summary = LogisticRegression(np.inf).fit(X, y).summary(X, y, errors=errors, groups=groups)
    kind = {"classical": "nonrobust", "robust": "HC0", "clustered": "cluster"}[errors]
    more = None if groups is None else {"groups": groups.rank("dense").cast(int).to_numpy()}
    expected = sm.Logit((y == "yes").to_numpy(), spelt_out).fit(
        cov_type=kind, cov_kwds=more, disp=0
    )
    assert_same(summary, expected, pseudo_r_squared="prsquared", likelihood_ratio="llr")
    np.testing.assert_allclose(summary.table["odds_ratio"], np.exp(expected.params))
    assert "the odds of 'yes' against 'no'" in summary.title


@pytest.mark.parametrize("errors", ["classical", "HC0"])
def test_multinomial_summaries_compare_each_class_with_the_first(errors):
    X, signal = wavy(5000, 3)
    y = np.digitize(signal + X[:, 0], [-0.5, 0.7])
    summary = LogisticRegression(np.inf).fit(X + 2, y).summary(X + 2, y, errors=errors)
    kind = "nonrobust" if errors == "classical" else errors
    assert_same(summary, sm.MNLogit(y, sm.add_constant(X + 2)).fit(cov_type=kind, disp=0))
    assert summary.table["class"].to_list() == ["1"] * 4 + ["2"] * 4


def test_a_saved_model_has_its_summary_and_no_rows(frames, tmp_path):
    X, _, table = frames
    model = PolynomialRegression().fit(X, table["rate"])
    surefit.save(model, tmp_path / "model")
    assert repr(surefit.load(tmp_path / "model").summary()) == repr(model.summary())
    assert (tmp_path / "model").stat().st_size < 8 * len(X) * 2


def test_a_penalised_summary_has_no_p_values_and_says_why():
    X, y = wavy(200, 60)
    model = Lasso("cv").fit(X, y + 3 * X[:, 50])
    summary = model.summary()
    assert summary.table.columns == ["term", "coefficient"]
    assert "L1 penalty" in summary.title
    assert summary.lines()[3].startswith("column_51")
    with pytest.raises(InputError, match="has a penalty"):
        model.summary(X, y, errors="robust")


def test_other_rows_than_the_training_ones_are_refused():
    X, y = wavy(50, 3)
    model = LinearRegression().fit(X, y)
    with pytest.raises(InputError, match="pass the X and y"):
        model.summary(errors="robust")
    for rows in ((X[1:], y[1:]), (X, y[::-1]), (X, y, np.arange(1, 51))):
        with pytest.raises(InputError, match="not the rows"):
            model.diagnostics(*rows)


def test_names_stay_text_in_a_terminal_and_in_a_page():
    X, y = wavy(30, 3)
    summary = LinearRegression().fit(pl.DataFrame(X, schema=["\x1b[2J", "<b>", "c"]), y).summary()
    assert "\x1b" not in repr(summary)
    assert "<b>" not in summary._repr_html_()


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_diagnostics(form):
    X, y = wavy(300, 4)
    X[:, 3] += 2 * X[:, 0] + 3
    found = LinearRegression().fit(form(X), y).diagnostics(form(X), y)
    spelt_out = sm.add_constant(X)
    fit = sm.OLS(y, spelt_out).fit()
    reset = diagnostic.linear_reset(fit, power=3, use_f=True)
    tests = {
        "reset": (reset.fvalue, reset.pvalue),
        "ljung_box": diagnostic.acorr_ljungbox(fit.resid, [10]).iloc[0],
        "breusch_pagan": diagnostic.het_breuschpagan(fit.resid, spelt_out)[:2],
        "jarque_bera": stattools.jarque_bera(fit.resid)[:2],
    }
    for name, expected in tests.items():
        ours = found.statistics[name], found.statistics[f"{name}_p_value"]
        np.testing.assert_allclose(ours, expected, rtol=1e-6)
    assert found.statistics["durbin_watson"] == pytest.approx(stattools.durbin_watson(fit.resid))
    assert found.statistics["condition_number"] == pytest.approx(fit.condition_number)
    factors = [outliers_influence.variance_inflation_factor(spelt_out, at) for at in range(1, 5)]
    np.testing.assert_allclose(list(found.vif.values()), factors)
    influence = fit.get_influence()
    np.testing.assert_allclose(found.rows["leverage"], influence.hat_matrix_diag)
    np.testing.assert_allclose(found.rows["cooks_distance"], influence.cooks_distance[0])
    np.testing.assert_allclose(
        found.rows["studentised_residual"], influence.resid_studentized_internal
    )


@pytest.mark.parametrize(
    "broken",
    [
        None,
        "linearity",
        "independence",
        "constant variance",
        "no collinearity",
        "normality",
        "no influential rows",
    ],
)
def test_each_broken_assumption_is_found_and_explained(broken):
    generator = np.random.default_rng(0)
    X, noise = generator.normal(size=(400, 2)), generator.normal(size=400)
    noise = {
        "linearity": noise + 2 * np.cos(X[:, 0]),
        "independence": np.convolve(noise, np.ones(5), "same"),
        "constant variance": noise * np.exp(X[:, 0] / 2),
        "normality": noise**2,
    }.get(broken, noise)
    if broken == "no collinearity":
        X[:, 1] = X[:, 0] + X[:, 1] / 20
    y = 3 * X[:, 0] + noise
    if broken == "no influential rows":
        X[7, 0] = 15
    found = LinearRegression().fit(X, y).diagnostics(X, y)
    if broken is None:
        assert all(check.holds for check in found.checks.values())
    else:
        assert not found.checks[broken].holds
        assert found.checks[broken].meaning[:40] in repr(found)
    assert found.influential_rows == [7] * (broken == "no influential rows")


def test_times_set_the_order_for_autocorrelation():
    generator = np.random.default_rng(0)
    day, X = generator.permutation(300), generator.normal(size=(300, 1))
    model = LinearRegression().fit(X, y := np.sin(day / 10))
    assert model.diagnostics(X, y, times=day).statistics["durbin_watson"] < 0.1
    assert model.diagnostics(X, y).statistics["durbin_watson"] > 1.5


def test_plots_thin_a_long_table_but_keep_its_outlier():
    X, y = wavy(9000, 3)
    y[123] = 50
    found = LinearRegression().fit(X, y).diagnostics(X, y)
    for kind in ("residuals", "qq", "scale_location", "leverage"):
        points = found.plot(kind).data[0]
        assert len(points.x) < 4500
        assert points.customdata[np.argmax(points.y)] == 123


def test_the_reference_model_is_the_plain_fit_without_the_widest_categories(loans):
    data = dataset_of(loans["income", "grade", "branch"], loans["default"] == "yes", 2)
    model = fit_reference_linear(data, Run())
    expected = LogisticRegression(np.inf).fit(loans["income", "grade"], loans["default"])
    lines = reference_summary_lines(model, data.features.schema, ["no", "yes"])
    assert lines[:-1] == expected.summary().lines()
    assert "'branch'" in lines[-1]
    np.testing.assert_allclose(
        model.probabilities(data.features, Run()), expected.predict_proba(loans)
    )
    flipped = reference_summary_lines(model, data.features.schema, ["no", "yes"], positive=0)
    assert "'no' against 'yes'" in flipped[0]
    assert float(flipped[3].split()[1]) == -float(lines[3].split()[1])


@pytest.mark.parametrize(("shape", "n_classes"), [((40, 100), 0), ((40, 100), 2), ((100, 3), 2)])
def test_the_reference_model_is_penalised_if_the_table_is_wide_or_separable(shape, n_classes):
    X, _ = wavy(*shape)
    data = dataset_of(X, X[:, 0] > 0, n_classes)
    lines = reference_summary_lines(
        fit_reference_linear(data, Run()), data.features.schema, "ab"[:n_classes]
    )
    assert "L2 penalty" in lines[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("errors", ["classical", "HC3"])
@pytest.mark.parametrize(
    ("of_columns", "of_target"), [(1e200, 1), (1, 1e200), (1e200, 1e200), (1e-200, 1e-200)]
)
def test_extreme_units_change_no_statistic(of_columns, of_target, errors):
    X, y = wavy(200, 3)
    X += 2
    expected = sm.OLS(y, sm.add_constant(X)).fit(cov_type=errors.replace("classical", "nonrobust"))
    rows = X * of_columns, y * of_target
    model = LinearRegression().fit(*rows)
    summary, units = (
        model.summary(*rows, errors=errors),
        of_target / np.array([1, *[of_columns] * 3]),
    )
    np.testing.assert_allclose(summary.table["std_error"].to_numpy() / units, expected.bse)
    found = [summary.statistics[name] for name in ("r_squared", "f", "log_likelihood")]
    shift = len(y) * np.log(of_target)
    np.testing.assert_allclose(found, [expected.rsquared, expected.fvalue, expected.llf - shift])
    found, plain = model.diagnostics(*rows), LinearRegression().fit(X, y).diagnostics(X, y)
    for name in plain.statistics.keys() - {"condition_number"}:
        assert found.statistics[name] == pytest.approx(plain.statistics[name])
    assert found.vif == pytest.approx(plain.vif)
    np.testing.assert_allclose(found.rows["residual"].to_numpy() / of_target, expected.resid)


@pytest.mark.parametrize("errors", ["classical", "robust"])
def test_extreme_units_change_no_logistic_test(errors):
    X, y = wavy(200, 3)
    y = y > np.median(y)
    found, plain = (
        LogisticRegression(np.inf).fit(rows, y).summary(rows, y, errors=errors).table["z"]
        for rows in (X * [1e200, 1e-200, 1], X)
    )
    np.testing.assert_allclose(found, plain)
