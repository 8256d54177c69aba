import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from surefit import LogisticRegression, save, theory

WEATHER = """sky,air,wind,play
sunny,warm,strong,yes
rainy,cold,strong,no
sunny,warm,weak,yes
"""


@pytest.fixture
def run(command):
    Path("days.csv").write_text(WEATHER)
    return lambda words, *more: command("theory", *words.split(), *more)


def test_bounds_print_their_source_and_their_numbers(run):
    asked = "sample-complexity --epsilon 0.1 --delta 0.05 --hypotheses"
    assert run(asked, "1000").out.startswith("100 examples suffice")
    assert run(asked, "1e3", "--json").json["examples"] == 100
    assert run(asked, "10^3", "--json").json["unrounded"] == pytest.approx(99.03, abs=0.005)
    loose = run("bound --train-error 0.1 --n 50 --vc-dimension 20 --form textbook --json").json
    assert loose["vacuous"] and not loose["guarantee"]
    exact = run("holdout-bound --errors 0 --n 100 --json").json
    assert exact["bound"] == pytest.approx(1 - 0.05**0.01)


def test_a_bound_needs_no_heavy_import():
    script = (
        "import sys, surefit; surefit.theory.sample_complexity(epsilon=.1, delta=.1, hypotheses=9);"
        "print({'numpy', 'polars', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_points_come_as_text_or_as_a_file(run):
    Path("square.csv").write_text("x,y\n0,0\n1,0\n1,1\n0,1\n")
    for square in ("square.csv", "(0, 0), (1, 0), (1, 1), (0, 1)", "0,0 1,0 1,1 0,1"):
        result = run("shatter half-spaces --json --plot out.html", square).json
        assert (result["shattered"], result["witness"]) == (False, [False, True, False, True])
    assert "impossible" in Path("out.html").read_text()
    assert "every labelling" in run("shatter intervals --k 2", "1 2 3 4").out
    assert run("shatter intervals --json", "1, 2, 3").json["witness"] == [True, False, True]


def test_growth_and_vc_dimension(run):
    growth = run("growth half-spaces --n 5 --json").json["growth"]
    assert [(row["labellings"], row["sauer"]) for row in growth[2:]] == [(8, 8), (14, 15), (22, 26)]
    assert "at least 28" in run("growth rectangles --n 5").out
    assert "has VC dimension 4" in run("vc-dimension rectangles").out
    searched = run("vc-dimension LogisticRegression --set C=1e6 --tries 2 --json").json
    assert (searched["vc_dimension"], searched["lower_bound"]) == (None, 3)


def test_a_finite_class_is_a_table_of_labels(run):
    Path("class.csv").write_text("a,b,c\n0,0,0\n1,0,0\n0,1,0\n1,1,1\n")
    assert run("vc-dimension class.csv --json").json["vc_dimension"] == 2
    assert run("shatter class.csv a,b --json").json["shattered"]
    assert run("shatter class.csv a,c --json").json["witness"] == [False, True]


def test_a_version_space_is_traced_listed_and_asked(run):
    Path("new.csv").write_text("wind,air,sky\nweak,warm,sunny\nweak,cold,sunny\ncalm,cold,foggy\n")
    asked = "version-space days.csv --target play --trace --list --classify new.csv"
    result = run(asked, "--json").json
    assert result["specific"] == [{"sky": "sunny", "air": "warm"}]
    assert result["general"] == [{"sky": "sunny"}, {"air": "warm"}]
    assert [step["size"] for step in result["trace"]] == [8, 6, 3]
    assert len(result["hypotheses"]) == 3
    assert [row["verdict"] for row in result["classified"]] == ["positive", "undecided", "negative"]
    assert "After row 2, negative:\n  6 hypotheses" in run(asked).out
    assert run("find-s days.csv --target play").out == "sky = sunny and air = warm\n"
    assert "wind = strong" in run("find-s days.csv --target play --positive no").out


def test_a_collapse_is_a_result_and_noise_gets_past_it(run):
    Path("days.csv").write_text(WEATHER + "sunny,warm,weak,no\n" + "sunny,warm,weak,yes\n" * 2)
    collapsed = run("version-space days.csv --target play --json")
    assert collapsed.json["conflict"] == {"negative": 4, "positives": [3]}
    assert "negative row 4" in run("version-space days.csv --target play").out
    lenient = run("version-space days.csv --target play --noise mistakes --trace --json").json
    assert (lenient["mistakes"], lenient["size"], lenient["optimal"]) == ([4], 3, True)
    assert [step["row"] for step in lenient["trace"]] == [1, 2, 3, 5, 6]


def test_a_users_text_stays_text(run):
    Path("odd.csv").write_text("[red]a,b,y\n\x1b[2J,<i>p</i>,1\nq,r,0\n")
    printed = run("version-space odd.csv --target y --list").out
    assert "[red]a = \\x1b[2J" in printed and "\x1b" not in printed


def test_a_learning_curve_agrees_with_python(run, loans):
    loans.select("loan_id", "income", "grade", "default").write_csv("loans.csv")
    asked = "learning-curve loans.csv --target default --model LogisticRegression --sizes 30,300"
    result = run(asked, "--json", "--plot", "curve.html")
    X, y = loans.select("income", "grade"), loans["default"]
    expected = theory.learning_curve(LogisticRegression(), X, y, sizes=[30, 300])
    np.testing.assert_allclose(result.json["held_out"], expected.held_out)
    assert "Left out as IDs: 'loan_id'" in result.err
    assert "training rows" in Path("curve.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sample-complexity --epsilon 10 --hypotheses 5", "epsilon must be above 0 and below 1"),
        ("sample-complexity --epsilon 0.1", "either the number of hypotheses or the VC"),
        ("sample-complexity --epsilon 0.1 --hypotheses many", "1000, 1e6 or 3^20"),
        ("shatter rectangels 1,2", "Did you mean 'rectangles'"),
        ("shatter rectangles nowhere.csv", "nowhere.csv"),
        ("shatter rectangles days.csv", "Points must be numbers"),
        ("shatter rectangles 1,2 --plot days.csv", "must end in .html"),
        ("growth days.csv", "only 0 and 1"),
        ("growth rectangles --n 40", "Sauer's bound holds"),
        ("vc-dimension Ridge --set alfa=1", "Did you mean 'alpha'"),
        ("version-space days.csv --target sky", "Say which label"),
        ("version-space days.csv --target play --positive Yes", "Did you mean 'yes'"),
        ("version-space days.csv --target play --max-general 1", "more than 1 hypotheses"),
    ],
)
def test_bad_input_exits_with_2_and_says_why(run, words, message):
    refused = run(words)
    assert (refused.code, refused.out) == (2, "")
    assert message in refused.err
    assert pl.read_csv("days.csv").height == 3


def test_description_length_and_boundary(run):
    x = np.linspace(-2, 2, 60)
    noise = np.random.default_rng(0).normal(0, 0.1, 60)
    pl.DataFrame({"x": x, "y": x**2 + noise, "above": noise > 0}).write_csv("curve.csv")
    found = run("description-length curve.csv --target y --drop above --json").json
    assert found["best"] == "polynomial of degree 2"
    assert run("boundary curve.csv --target above --plot b.html --json").json["columns"] == [
        "x",
        "y",
    ]
    assert "support vector" in Path("b.html").read_text()


def test_the_holdout_bound_counts_a_saved_models_errors(run, loans):
    X, y = loans.select("income", "grade"), loans["default"]
    model = LogisticRegression().fit(X[:400], y[:400])
    save(model, "model.surefit")
    loans[400:].write_csv("test.csv")
    result = run("holdout-bound model.surefit test.csv --target default --json").json
    errors = int((model.predict(X[400:]) != y[400:].to_numpy()).sum())
    assert (result["errors"], result["n"]) == (errors, 200)
    assert result["bound"] == theory.holdout_bound(errors=errors, n=200, delta=0.05)
    loans[400:].write_csv("test.csv", separator="!")
    marked = run("holdout-bound model.surefit test.csv --target default --json --separator !")
    assert marked.json == result
    assert run("holdout-bound model.surefit --errors 3 --n 9").code == 2
