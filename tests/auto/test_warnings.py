import numpy as np
import polars as pl
import pytest

import surefit
from surefit.api.scoring import Extras, predict_batches

IS_DEFAULT = pl.col("default") == "yes"


def warnings_of(table, target="default", **options):
    return " ".join(
        surefit.train(table, target, models="linear", effort="fast", **options).warnings_
    )


def test_an_honest_table_gets_no_warning(loans):
    assert warnings_of(loans.drop("opened")) == ""


@pytest.mark.parametrize(
    ("leak", "message"),
    [
        (
            pl.when(IS_DEFAULT).then(pl.col("rate") + 50).otherwise(pl.col("rate")),
            "The column 'later'",
        ),
        (
            pl.when(IS_DEFAULT).then(pl.lit("written off")).otherwise(pl.col("grade")),
            "The column 'later'",
        ),
        (pl.when(IS_DEFAULT).then(pl.col("rate")), "Whether 'later' is missing"),
        ((IS_DEFAULT & (pl.col("grade") != "A")) * pl.col("rate") * 99, "Whether 'later' is zero"),
    ],
)
def test_a_column_that_gives_away_the_target_is_named(loans, leak, message):
    assert f"{message} nearly gives away the target" in warnings_of(loans.with_columns(later=leak))


@pytest.mark.parametrize(("n_rows", "rate"), [(1000, 0.14), (5000, 0.05)])
def test_an_amount_that_only_a_rare_class_has_is_a_leak(n_rows, rate):
    generator = np.random.default_rng(0)
    is_bad, amounts = generator.random(n_rows) < rate, generator.uniform(1, 900, n_rows)
    table = pl.DataFrame({"recovered": amounts * is_bad, "owed": amounts, "y": is_bad})
    said = warnings_of(table, "y")
    assert "'recovered' nearly gives away" in said
    assert "'owed'" not in said


def test_duplicate_rows_are_counted_unless_groups_keep_them_together(loans):
    doubled = pl.concat([loans, loans[:150]])
    assert "150 duplicate rows" in warnings_of(doubled)
    assert "duplicate" not in warnings_of(doubled, group="loan_id")


def test_a_trend_over_dates_is_measured_unless_the_folds_follow_it():
    day = np.arange(800)
    noise = np.random.default_rng(0).normal(size=800)
    table = pl.DataFrame({"day": np.datetime64("2020-01-01") + day, "y": 0.01 * day + noise})
    assert "On later dates of 'day'" in warnings_of(table, "y")
    assert "On later dates" not in warnings_of(table, "y", time="day")
    assert warnings_of(table.with_columns(y=pl.col("y") + day), "y", time="day") == ""


def test_drift_and_wild_values_are_reported_and_ordinary_rows_are_not(loans):
    model = surefit.train(loans[:400], "default", models="linear", effort="fast")

    def warnings(table):
        said = []
        list(predict_batches(model, table, Extras(), said.extend))
        return " ".join(said)

    assert "drifted" not in warnings(loans[400:]) + warnings(loans[400:440])
    assert "drifted from the training data in 'grade'" in warnings(loans.filter(grade="A"))
    in_cents = loans[1:2].with_columns(pl.col("income") * 100)
    assert "'income' is far outside its training range" in warnings(in_cents)
