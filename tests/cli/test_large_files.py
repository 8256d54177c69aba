"""The commands say the same of a file whether they read it whole or in batches."""

import datetime as dt
import io
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import surefit
from surefit.api.evaluation import evaluate_table
from surefit.api.scoring import Extras, predict_batches
from surefit.table.large.sizes import streaming


@pytest.fixture
def both(command):
    """The outcome of a command that reads the file whole, and of one that reads it in batches."""

    def both(*arguments):
        whole = command(*arguments)
        with streaming(batch_cells=500, large_cells=0):
            return whole, command(*arguments)

    return both


def train(table, target="default", **options):
    table.write_csv("train.csv")
    model = surefit.train("train.csv", target, models="LinearDiscriminantAnalysis", **options)
    surefit.save(model, "model")
    return model


@pytest.fixture
def new(command, loans):
    """Trains a model, and writes new rows that deserve every kind of warning."""
    row = pl.int_range(pl.len())
    train(loans.with_columns(rate=pl.when(row % 50 == 1).then(-999).otherwise("rate")))
    table = loans.sort("grade").with_columns(
        loan_id=pl.when(row % 200 == 0).then(pl.lit("=1+1")).otherwise("loan_id"),
        income=pl.when(row % 150 == 149).then(1e9).otherwise(pl.col("income") * 3),
        branch=pl.when(row % 40 == 0).then(pl.format("new{}", row % 9)).otherwise("branch"),
        rate=pl.when(row % 90 == 0).then(-999).otherwise("rate"),
        default=pl.when(row >= 100).then("default"),
    )
    Path("new.csv").write_text("Loans\n\n" + table.write_csv() + "Total,1,,,,2,\n")
    table.write_parquet("new.parquet")
    return table


def printed(outcome):
    assert outcome.code == 0, outcome.err
    return pl.read_csv(outcome.out.encode())


@pytest.mark.parametrize("data", ["new.csv", "new.parquet"])
def test_predict(both, new, data):
    whole, streamed = both("predict", "model", data, "--reasons", 2)
    assert_frame_equal(printed(streamed), printed(whole), rel_tol=1e-12)
    assert streamed.err == whole.err[whole.err.index("warning") :]
    for said in (
        "in 7 cells of 'rate'",
        "in 15 rows",
        "drifted",
        "far outside",
        "before 3 cells",
    ):
        assert said in streamed.err


def test_evaluate_and_inspect(both, new):
    whole, streamed = (each.json for each in both("evaluate", "model", "new.csv", "--json"))
    assert streamed.pop("metrics") == pytest.approx(whole.pop("metrics"), rel=1e-12)
    assert streamed == whole and whole["rows"] == 500
    for data in ("new.csv", "new.parquet"):
        whole, streamed = (each.json for each in both("inspect", data, "--json"))
        assert streamed.pop("columns") == [pytest.approx(c) for c in whole.pop("columns")]
        assert streamed == whole


@pytest.mark.parametrize("deciding", [{"cost": {"1": 4}}, {"review_cost": 0.1}])
def test_decisions_and_weights(both, loans, deciding):
    weight = pl.int_range(pl.len()) // 200
    table = loans.with_columns(default=(pl.col("default") == "yes").cast(int), w=weight)
    train(table, weight="w", **deciding)
    table.sort("w", "rate").write_csv("new.csv")
    whole, streamed = both("evaluate", "model", "new.csv", "--json")
    assert "cost" in whole.json["metrics"]
    assert streamed.json["metrics"] == pytest.approx(whole.json["metrics"], rel=1e-12)
    assert both("predict", "model", "new.csv", "-o", "out.parquet")[1].code == 0
    assert pl.read_parquet("out.parquet").height == len(table)


def test_the_report_finds_its_rows(command, loans):
    model = train(loans)
    whole = surefit.make_report(model, "train.csv").tables["mistakes"]
    with streaming(batch_cells=500, large_cells=0):
        assert surefit.make_report(model, "train.csv").tables["mistakes"].equals(whole)
    assert "loan_id" in whole.columns


def test_intervals(both, loans):
    loans.write_csv("new.csv")
    surefit.save(
        surefit.ConformalRegressor(surefit.Ridge()).fit(loans[:, 1:4], loans["rate"]), "model"
    )
    options = "--target", "rate", "--interval", 0.9, "--json"
    whole, streamed = (
        each.json["metrics"] for each in both("evaluate", "model", "new.csv", *options)
    )
    assert streamed == pytest.approx(whole, rel=1e-12) and 0.8 < whole["interval_coverage"] < 1


READERS = {
    "out.tsv": lambda path: pl.read_csv(path, separator="\t"),
    "out.parquet": pl.read_parquet,
    "out.arrow": lambda path: pl.read_ipc(io.BytesIO(Path(path).read_bytes())),
    "out.jsonl": pl.read_ndjson,
    "out.json": pl.read_json,
    "out.xlsx": surefit.read_table,
    "out/": surefit.read_table,
}


@pytest.mark.parametrize("name", READERS)
def test_each_output_is_whole_or_absent(command, new, name):
    expected = printed(command("predict", "model", "new.csv", "--verbatim"))
    Path("bad.csv").write_text(new.write_csv() + "L1,oops,A,b1,2020-01-01,5,no\n")
    before = set(Path().iterdir())
    with streaming(batch_cells=500, large_cells=0):
        assert "line 602 has 'oops'" in command("predict", "model", "bad.csv", "-o", name).err
        assert set(Path().iterdir()) == before
        assert command("predict", "model", "new.csv", "--verbatim", "-o", name).code == 0
    assert set(Path().iterdir()) == before | {Path(name)}
    assert_frame_equal(READERS[name](name), expected, rel_tol=1e-12)


def test_a_folder_is_never_mixed_with_other_files(command, new):
    Path("out").mkdir()
    with streaming(batch_cells=700, large_cells=0):
        assert command("predict", "model", "new.parquet", "-o", "out").code == 0
    written = {path.name: path.read_bytes() for path in Path("out").iterdir()}
    assert sorted(written) == [f"part-00000{number}.parquet" for number in range(6)]
    assert "new or empty" in command("predict", "model", "new.csv", "-o", "out/").err
    assert "also an input" in command("predict", "model", "out", "-o", "out/more/").err
    assert "not a folder" in command("predict", "model", "new.csv", "-o", "train.csv/").err
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == written


def test_a_mapper_may_send_the_work_elsewhere(new):
    sent, model, warnings = [], surefit.load("model"), []

    def mapper(function, batches):
        for batch in batches:
            sent.append(batch)
            work, argument = pickle.loads(pickle.dumps((function, batch)))
            yield pickle.loads(pickle.dumps(work(argument)))

    said, scores = [], evaluate_table(model, new).scores
    [whole] = predict_batches(model, "new.csv", Extras(), said.extend)
    with streaming(batch_cells=500, large_cells=0):
        parts = list(predict_batches(model, "new.csv", Extras(), warnings.extend, mapper=mapper))
        assert len(parts) == len(sent) > 5
        assert evaluate_table(model, new, mapper=mapper).scores == pytest.approx(scores)
    assert_frame_equal(pl.concat(parts), whole, rel_tol=1e-12)
    assert warnings == said


def spelt(early, late):
    """A file of 600 rows with the first amount and day, then 600 with the second."""
    rows = [f"{amount};{day}\n" for amount, day in (early, late) for _ in range(600)]
    Path("new.csv").write_text("amount;day\n" + "".join(rows))


@pytest.fixture
def spelling_model(command):
    amounts = np.random.default_rng(0).uniform(0, 2000, 100)
    days = [dt.date(2021, 1, 1) + dt.timedelta(3 * row) for row in range(100)]
    table = pl.DataFrame({"amount": amounts, "day": days, "y": amounts + np.arange(100)})
    surefit.save(surefit.Ridge().fit(table.drop("y"), table["y"]), "model")


@pytest.mark.parametrize(
    ("early", "late"),
    [
        (("1.234", "2021-01-01"), ("2,5", "2021-01-01")),
        (("1,234", "2021-01-01"), ("2.5", "2021-01-01")),
        (("2,5", "2021-01-01"), ("1.234", "2021-01-01")),
        (("1", "03/04/2021"), ("1", "04/25/2021")),
        (("1", "25/04/2021"), ("1", "03/04/2021")),
    ],
)
def test_other_batches_settle_what_one_leaves_open(both, spelling_model, early, late):
    spelt(early, late)
    whole, streamed = both("predict", "model", "new.csv")
    assert_frame_equal(printed(streamed), printed(whole), rel_tol=1e-12)


def test_batches_that_disagree_are_refused(both, spelling_model):
    spelt(("1", "25/04/2021"), ("1", "04/25/2021"))
    for outcome in both("predict", "model", "new.csv"):
        assert outcome.code == 2 and "line" in outcome.err and "--dates" in outcome.err
