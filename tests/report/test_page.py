import os
import shutil

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import surefit
from surefit.core.metrics import Outcomes
from surefit.figures.diagnostics import diagnose
from surefit.figures.performance import curve_figures

SCRIPT = "<script>alert(1)</script>"


def report_on(table, target, **options):
    return surefit.make_report(
        surefit.train(table, target, models="linear", effort="fast", **options)
    )


def test_the_sweep_counts_what_each_threshold_flags_and_traces_the_roc_curve():
    generator = np.random.default_rng(0)
    chances, weights = generator.beta(1, 6, 3000), generator.uniform(0.5, 2, 3000)
    truth = (generator.random(3000) < chances).astype(int)
    outcomes = Outcomes(truth, np.column_stack([1 - chances, chances]))
    (sweep,) = diagnose(outcomes, weights, np.arange(3000)).sweeps
    is_flagged = chances >= sweep.thresholds[:, None]
    np.testing.assert_allclose(sweep.found, is_flagged @ (weights * truth), atol=1e-9)
    np.testing.assert_allclose(sweep.alarms, is_flagged @ (weights * (1 - truth)), atol=1e-9)
    roc = curve_figures([sweep], ["no", "yes"])["roc"].data[0]
    area = roc_auc_score(truth, chances, sample_weight=weights)
    assert -np.trapezoid(roc.y, roc.x) == pytest.approx(area, abs=0.002)


@pytest.mark.parametrize(
    ("target", "figures"),
    [
        ("default", {"roc", "gains"}),
        ("grade", {"roc", "confusion"}),
        ("rate", {"residuals", "coverage"}),
    ],
)
def test_each_task_gets_its_figures_and_tables_for_a_notebook(loans, target, figures):
    report = report_on(loans, target)
    assert figures | {"scores", "agreement", "importance", "effect1"} <= set(report.figures)
    assert "Baseline" in report.tables["leaderboard"]["model"]
    assert report._repr_html_().startswith("<iframe sandbox")


def test_the_mistakes_get_their_own_cells_or_an_error(loans, tmp_path):
    loans.write_csv(path := tmp_path / "loans.csv")
    model = surefit.train(path, "default", models="linear", effort="fast")
    for mistake in surefit.make_report(model, path).tables["mistakes"].to_dicts():
        assert loans.filter(loan_id=mistake["loan_id"])["default"].item() == mistake["true"]
    loans[:20].write_csv(path)
    for other in (loans, path):
        with pytest.raises(surefit.InputError, match="the very file or frame"):
            surefit.make_report(model, other)


def test_the_recipe_repeats_the_run(loans):
    model = surefit.train(
        loans, "default", models=["linear"], drop=["rate"], seed=3, cost={"yes": 4}
    )
    again = surefit.train(loans, **model.recipe_)
    np.testing.assert_array_equal(again.predict_proba(loans), model.predict_proba(loans))


@pytest.mark.skipif(
    not (shutil.which("chromium") or os.environ.get("CI")), reason="needs chromium on PATH"
)
def test_in_a_browser_it_works_offline_and_shows_markup_as_text(loans, tmp_path):
    from playwright.sync_api import sync_playwright

    table = loans.rename({"rate": SCRIPT}).with_columns(pl.col("default", "grade") + "<img src=x>")
    report_on(table, "default").save(tmp_path / "report.html")
    faults, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("#figure-importance .ytick")
        assert SCRIPT in page.locator("#figure-importance .ytick").all_text_contents()
        assert page.get_by_role("cell", name=SCRIPT, exact=True).count() == 1
        assert page.inner_text("#threshold-value") == "0.5"
        page.locator("#threshold").fill("0")
        assert (page.inner_text("#recall"), page.inner_text("#missed")) == ("100.0%", "0")
        assert int(page.inner_text("#found")) == (loans["default"] == "yes").sum()
        browser.close()
    assert faults == []
    assert [url for url in requests if not url.startswith(("file:", "data:"))] == []
