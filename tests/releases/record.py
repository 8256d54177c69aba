"""python -m tests.releases.record

Saves a small model of every estimator, with its answers, in a folder named for this version.
Every later version must open those files, so a released version's folder is never remade.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
from sklearn.base import clone, is_classifier

import surefit
from tests.estimators.examples import EXAMPLES

RELEASES = Path(__file__).parent
ROWS, ANSWERS = "synthetic_rows.parquet", "answers.json"
_METHODS = ("predict", "predict_proba", "decision_function", "predict_interval")
_N_ROWS, _N_NEW_ROWS = 160, 8
_NUMBERS, _MIXED = ["size", "age"], ["size", "age", "grade", "branch", "opened"]
_SMALL = {"n_estimators": 4, "hidden_layer_sizes": (8,), "folds": 2, "models": "linear,tree"}


def synthetic_table():
    generator, n_rows = np.random.default_rng(0), _N_ROWS + _N_NEW_ROWS
    size, age = generator.normal(size=(2, n_rows))
    grade = generator.integers(0, 3, n_rows)
    signal = size + size * age + grade * (age > 0) + 0.3 * generator.normal(size=n_rows)
    words = generator.choice(["pay", "the", "bill", "by", "noon", "or", "call", "us"], (n_rows, 6))
    words[:, 0] = np.where(signal > 0.5, "good", "bad")
    return pl.DataFrame(
        {
            "size": pl.Series(size).scatter(range(0, n_rows, 20), None),
            "age": age,
            "grade": np.array(["A", "B", "C"])[grade],
            "branch": [f"b{row % 40}" for row in range(n_rows)],
            "opened": np.datetime64("2020-01-01") + generator.integers(0, 700, n_rows),
            "note": list(map(" ".join, words)),
            "amount": np.exp(signal / 2),
            "claim": np.maximum(signal, 0),
            "band": np.array(["low", "middle", "high"])[np.digitize(signal, [0, 1])],
            "is_high": signal > 0.5,
        }
    )


def cases():
    """Name, estimator, columns and target: each estimator, and then other kinds of stored part."""
    for example in EXAMPLES:
        small = {name: value for name, value in _SMALL.items() if name in example.get_params()}
        model = clone(example).set_params(**small)
        yield type(model).__name__, model, _MIXED, "band" if is_classifier(model) else "amount"
    for name, models, columns, target in (
        ("new_columns", "GradientBoosting (new columns)", [*_NUMBERS, "grade"], "amount"),
        ("straightened_target", "GradientBoosting (straightened target)", _NUMBERS, "amount"),
        ("word_scores", "GradientBoostingClassifier", ["age", "note"], "is_high"),
    ):
        auto = surefit.AutoRegressor if target == "amount" else surefit.AutoClassifier
        model = auto(models, folds=2, keep="best", parameters={"n_estimators": 20})
        yield name, model, columns, target
    yield "weighted_words", surefit.AutoClassifier("linear", threshold=0.3), ["note"], "is_high"
    yield "word_counts", surefit.NaiveBayes(), ["note"], "is_high"
    yield "word_splits", surefit.GradientBoostingClassifier(4), ["note"], "is_high"
    yield "baseline", surefit.AutoRegressor("baseline"), _NUMBERS, "amount"
    yield "floored", surefit.AutoRegressor("linear"), _NUMBERS, "claim"
    yield "updates", surefit.Perceptron(max_iter=2, record_updates=True), _NUMBERS, "is_high"
    densities = {False: stats.norm(-0.5), True: stats.norm(0.5, 2)}
    yield "known_densities", surefit.BayesClassifier(densities), ["age"], "is_high"
    yield "tuned_svm", surefit.SVC(C=[1, 10]), _NUMBERS, "is_high"
    yield "approximate_svm", surefit.SVC(rank=16), _NUMBERS, "is_high"
    yield "isotonic", surefit.CalibratedClassifier(surefit.SVC(), "isotonic"), _NUMBERS, "is_high"


def answers_of(model, rows):
    return {name: getattr(model, name)(rows).tolist() for name in _METHODS if hasattr(model, name)}


def record(folder):
    table, answers = synthetic_table(), {}
    known, new = table[:_N_ROWS], table[_N_ROWS:]
    new = new.with_columns(pl.col("branch").replace("b3", "unseen"))
    folder.mkdir()
    new.write_parquet(folder / ROWS)
    for name, model, columns, target in cases():
        surefit.save(model.fit(known[columns], known[target]), folder / f"{name}.surefit")
        answers[name] = answers_of(model, new)
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in answers.items())
    (folder / ANSWERS).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if (folder := RELEASES / surefit.__version__).exists():
        sys.exit(f"{folder} exists. Raise the version, or delete it if it was never released.")
    record(folder)
