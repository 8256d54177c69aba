import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import surefit
from surefit.cli import console
from tests.support import needs_recent_scikit_learn

QUICK = ("--models", "linear")


@pytest.fixture
def trained(command, loans):
    loans.write_csv("loans.csv")
    return command("train", "loans.csv", "--target", "default", "--out", "out", "--json", *QUICK)


def test_train_reports_its_decisions_and_its_result(trained):
    result = trained.json
    assert (result["task"], result["metric"], result["positive"]) == ("binary", "log_loss", "yes")
    assert result["leaderboard"][-1]["family"] == "baseline"
    assert result["winner"]["interval"][0] < result["winner"]["score"] < 0.55
    assert "id (not used): 'loan_id'" in trained.err
    assert "Leaderboard" in Path("out/report.html").read_text()


def test_predict_keeps_ids_and_order_and_agrees_with_python(command, trained, loans):
    new = loans.drop("default").reverse()
    new.select(new.columns[::-1]).write_csv("new.csv")
    printed = pl.read_csv(io.StringIO(command("predict", "out/model.surefit", "new.csv").out))
    assert printed.columns == ["loan_id", "prediction", "p_no", "p_yes"]
    assert printed["loan_id"].equals(new["loan_id"])
    np.testing.assert_allclose(printed[:, 2:], surefit.load("out/model.surefit").predict_proba(new))
    assert command("predict", "out", "new.csv", "-o", "new.parquet").code == 0
    assert pl.read_parquet("new.parquet").equals(printed)


def test_predict_counts_unseen_levels_and_names_a_missing_column(command, trained, loans):
    loans[:3].with_columns(grade=pl.lit("Z")).write_csv("unseen.csv")
    assert "in 3 rows: 'Z'" in command("predict", "out", "unseen.csv").err
    loans.drop("income").write_csv("lacking.csv")
    refused = command("predict", "out", "lacking.csv")
    assert (refused.code, refused.out) == (2, "")
    assert "lacks the column 'income'" in refused.err


def test_predict_never_overwrites_its_input(command, trained):
    before = Path("loans.csv").read_bytes()
    assert command("predict", "out", "loans.csv", "-o", "./loans.csv").code == 2
    assert Path("loans.csv").read_bytes() == before


def test_evaluate_and_show(command, trained, loans):
    chances = surefit.load("out/model.surefit").predict_proba(loans)
    result = command("evaluate", "out", "loans.csv", "--json").json
    assert result["rows"] == 600
    assert result["metrics"]["log_loss"] == pytest.approx(log_loss(loans["default"], chances))
    assert command("show", "out", "--json").json["winner"] == trained.json["winner"]
    assert "LogisticRegression" in command("show", "out").out


def test_inspect(command, loans):
    loans.write_csv("loans.csv")
    result = command("inspect", "loans.csv", "--json", "--kind", "branch=id").json
    columns = {column.pop("name"): column for column in result["columns"]}
    kinds = ["id", "number", "category", "id", "date", "number", "category"]
    assert [column["kind"] for column in columns.values()] == kinds
    assert columns["income"]["missing"] == 24
    assert columns["income"]["mean"] == pytest.approx(loans["income"].mean())
    assert columns["opened"]["min"] == str(loans["opened"].min())


def test_five_textbook_rows_train_as_a_regression(command):
    Path("t.csv").write_text("temperature,demand\n15,1200\n20,1300\n25,1450\n30,1600\n35,1750\n")
    result = command("train", "t.csv", "--target", "demand", "--json").json
    assert result["task"] == "regression"
    Path("new.csv").write_text("temperature\n28\n")
    predicted = float(command("predict", result["model"], "new.csv").out.split()[1])
    assert predicted == pytest.approx(1544, abs=20)


def test_rows_without_a_target_are_counted(command, loans):
    loans.write_csv("loans.csv")
    result = command("train", "loans.csv", "--target", "income", "--json", *QUICK).json
    assert "Left out 24 rows with no 'income'." in result["warnings"]
    assert result["rows"] == 576


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,churn\n", "no rows"),
        ("x,churn\n1,no\n2,no\n3,no\n", "only one class, 'no'"),
        ("x,churned\n1,no\n2,yes\n", "Did you mean 'churned'?"),
        ("x,churn\n1,\n2,\n", "no value in any row"),
        ("churn\nno\nyes\n", "no column to learn from"),
        (None, "No such file"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_earlier_model(
    command, trained, content, message
):
    if content is not None:
        Path("bad.csv").write_text(content)
    before = Path("out/model.surefit").read_bytes()
    refused = command("train", "bad.csv", "--target", "churn", "--out", "out")
    assert (refused.code, refused.out) == (2, "")
    assert message in refused.err
    assert Path("out/model.surefit").read_bytes() == before


def test_each_run_gets_a_new_folder(command):
    folders = {Path(command("demo", "--json").json["model"]).parent for _ in range(2)}
    assert folders == {Path("surefit-runs/demo-1"), Path("surefit-runs/demo-2")}


def test_users_text_stays_text_in_the_terminal_and_the_report(command, loans):
    name = "</script><script>alert(1)</script>[red]\x1b[2J"
    loans.rename({"grade": name}).with_columns(pl.col("default") + name).write_parquet(
        "odd.parquet"
    )
    trained = command("train", "odd.parquet", "--target", "default", "--out", "out", *QUICK)
    shown = command("show", "out")
    assert "[red]\\x1b[2J" in shown.out
    assert "\x1b" not in trained.out + trained.err + shown.out
    assert "<script>alert" not in Path("out/report.html").read_text()


def test_help_imports_nothing_heavy():
    script = "import sys, surefit.cli; print({'numpy', 'polars', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_a_real_ctrl_c_still_saves_a_model(loans, tmp_path):
    loans.write_csv(tmp_path / "loans.csv")
    endless = ["--models", "GradientBoosting", "--set", "n_estimators=400000"]
    arguments = ["train", "loans.csv", "--target", "rate", "--out", "out", *endless]
    with subprocess.Popen(
        [sys.executable, "-m", "surefit", *arguments],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        # A shell leaves SIGINT ignored in what it runs in the background.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        next(line for line in process.stderr if "GradientBoosting" in line)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.stderr.read()
    assert process.returncode == 0
    assert surefit.load(tmp_path / "out" / "model.surefit").leaderboard_.winner.name == "Baseline"


def test_after_warmup_the_demo_compiles_nothing(tmp_path):
    for name in ("warmup", "warmup", "demo"):
        arguments = [sys.executable, "-m", "surefit", name]
        finished = subprocess.run(
            arguments, cwd=tmp_path, capture_output=True, text=True, check=True
        )
    assert "Compiling" not in finished.stderr


@needs_recent_scikit_learn
def test_predicting_leaves_the_slowest_libraries_unloaded_and_usable(loans, tmp_path):
    surefit.save(surefit.Ridge().fit(loans["income", "grade"], loans["rate"]), tmp_path / "model")
    loans.write_csv(tmp_path / "loans.csv")
    program = """
import atexit, sys
from surefit.cli import main

@atexit.register
def afterwards():
    loaded = {"pandas", "scipy.stats", "scipy.optimize"} & sys.modules.keys()
    from scipy.stats import norm
    print(sorted(loaded), norm.cdf(0))

main(["predict", "model", "loans.csv"])
"""
    ran = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert ran.stdout.splitlines()[-1] == b"[] 0.5", ran.stderr


def test_progress_names_a_candidate_whole(capsys):
    with console.progress() as show:
        show("GradientBoosting (new columns, random cuts), fold 1")
        show("GradientBoosting (new columns, random cuts), fold 2, round 9")
    assert capsys.readouterr().err == "Working on GradientBoosting (new columns, random cuts)\n"
