import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefit
from tests.support import synthetic_loans

QUICK = ("--models", "linear", "--effort", "fast", "--out", "out")


@pytest.fixture(autouse=True)
def _loans_file(command, loans):
    loans.write_csv("loans.csv")


def predicted(command, *options):
    outcome = command("predict", "out", "loans.csv", *options)
    assert outcome.code == 0, outcome.err
    return pl.read_csv(io.StringIO(outcome.out))


def test_a_lender_declines_by_cost_and_gets_reasons(command, loans):
    options = ("--target", "default", "--drop", "rate", "--cost", "yes as no = 5", "--json")
    assert command("train", "loans.csv", *options, *QUICK).json["threshold"] == pytest.approx(1 / 6)
    decided = predicted(command, "--reasons", 2)
    assert (decided["prediction"] == "yes").equals(decided["p_yes"] >= 1 / 6)
    assert decided.filter(loans["grade"] == "D")["reason_1"].mode()[0] == "grade"
    assert "grade" not in decided.filter(loans["grade"] == "A")["reason_1"]
    loans.filter(grade="D").write_csv("worst.csv")
    assert "grade" not in predicted(command, "--reasons", 2, "--reference", "worst.csv")["reason_1"]
    evaluation = command("evaluate", "out", "loans.csv", "--json").json
    measured, decision = evaluation["metrics"], surefit.load("out/model.surefit").decision_
    assert evaluation["cross_validated"].keys() == measured.keys()
    assert evaluation["cross_validated"]["cost"] == decision.mean_cost
    is_wrong = (decided["prediction"] != loans["default"]).to_numpy()
    assert measured["cost"] == pytest.approx(
        (is_wrong * (1 + 4 * (loans["default"] == "yes").to_numpy())).mean()
    )


def test_review_and_a_threshold_by_goal(command):
    assert (
        command("train", "loans.csv", "--target", "default", "--cost", "review=0.2", *QUICK).code
        == 0
    )
    assert set(predicted(command)["prediction"]) == {"yes", "no", "review"}
    trained = command(
        "train", "loans.csv", "--target", "default", "--threshold", "recall=0.9", *QUICK
    )
    assert "recall 90." in trained.out


def test_a_planner_gets_intervals(command, loans):
    assert "90% intervals held" in command("train", "loans.csv", "--target", "rate", *QUICK).out
    ends = predicted(command, "--interval", 0.9)
    assert loans["rate"].is_between(ends["lower"], ends["upper"]).mean() == pytest.approx(
        0.91, abs=0.04
    )
    measured = command("evaluate", "out", "loans.csv", "--interval", 0.9, "--json").json["metrics"]
    assert (measured["interval_coverage"], measured["interval_width"]) == pytest.approx(
        (
            loans["rate"].is_between(ends["lower"], ends["upper"]).mean(),
            (ends["upper"] - ends["lower"]).mean(),
        )
    )
    assert "between 0 and 1" in command("predict", "out", "loans.csv", "--interval", 90).err


def test_a_demand_is_never_negative_and_its_intervals_are_as_wide_as_was_said(command, loans):
    loans.with_columns((pl.col("rate") - 4).clip(0)).write_csv("loans.csv")
    command("train", "loans.csv", "--target", "rate", *QUICK)
    assert predicted(command, "--interval", 0.9)["prediction", "lower"].min().row(0) == (0, 0)
    model = surefit.load("out/model.surefit")
    np.testing.assert_allclose(model.explain(loans).score, model.predict(loans), atol=1e-12)
    synthetic_loans(5000, seed=1).with_columns((pl.col("rate") - 4).clip(0)).write_csv("new.csv")
    found = command("evaluate", "out", "new.csv", "--interval", 0.9, "--json").json
    for name in ("interval_coverage", "interval_width"):
        assert found["cross_validated"][name] == pytest.approx(found["metrics"][name], rel=0.05)


@pytest.mark.parametrize("dropped", [(), ("--drop", "opened")])
def test_a_forecast_stands_beside_its_time_and_the_columns_asked_for(command, loans, dropped):
    command("train", "loans.csv", "--target", "rate", "--time", "opened", *dropped, *QUICK)
    found = predicted(command, "--copy", "Grade", "--copy", "rate", "--copy", "loan_id")
    copies = pl.read_csv("loans.csv")["loan_id", "opened", "grade", "rate"]
    assert found.drop("prediction").equals(copies)
    assert "Did you mean 'grade'" in command("predict", "out", "loans.csv", "--copy", "grde").err


def test_evaluating_without_the_weights_says_so(command, loans):
    loans.with_columns(pl.col("rate").abs()).write_csv("weighted.csv")
    loans.drop("rate").write_csv("loans.csv")
    command("train", "weighted.csv", "--target", "default", "--weight", "rate", *QUICK)
    assert "not weighted" in command("evaluate", "out", "loans.csv").err
    assert "not weighted" not in command("evaluate", "out", "weighted.csv").err


def test_a_saved_rule_keeps_its_positive_class(command, loans):
    inner = surefit.LogisticRegression()
    model = surefit.CostSensitiveClassifier(inner, positive="no", threshold=0.7)
    surefit.save(model.fit(loans["grade", "rate"], loans["default"]), "out")
    decided = predicted(command, "--reasons", 1)
    assert set(decided["toward"]) == {"no"}
    found = command("evaluate", "out", "loans.csv", "--target", "default", "--json").json
    flagged = loans.filter(decided["prediction"] == "no")
    assert found["metrics"]["precision"] == pytest.approx((flagged["default"] == "no").mean())


def test_show_prints_both_reference_models(command):
    command("train", "loans.csv", "--target", "default", *QUICK)
    shown = command("show", "out").out
    assert "rate" in shown.partition("a small tree")[2].partition("Reference model: linear")[0]
    assert "grade = D" in shown.partition("Reference model: linear")[2]


def test_a_saved_wrapper_predicts_from_the_command_line(command, loans):
    model = surefit.ConformalRegressor(surefit.Ridge()).fit(loans[:, 1:3], loans["rate"])
    surefit.save(model, "out")
    ends = predicted(command, "--interval", 0.8, "--reasons", 1, "--reference", "loans.csv")
    np.testing.assert_allclose(ends["lower", "upper"], model.predict_interval(loans, 0.8))


def test_the_report_shows_cells_only_when_asked(command, loans):
    command("train", "loans.csv", "--target", "default", *QUICK)
    worst = surefit.load("out/model.surefit").dossier_.diagnostics.mistakes[0]
    # The file's first line is its header.
    loan_id = loans["loan_id"][worst.row - 2]
    assert loan_id not in Path("out/report.html").read_text()
    command("train", "loans.csv", "--target", "default", "--show-rows", *QUICK)
    assert loan_id in Path("out/report.html").read_text()
