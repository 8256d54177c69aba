"""Every estimator's methods on every table that suits it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import Problem
from benchmarks.families.neural import in_float32
from benchmarks.harness import OURS, Options, held_out_loss
from benchmarks.width.gaps import Gap, measure
from benchmarks.width.lineups import CLASSIFIERS, REGRESSORS, Lineup, contenders_on
from benchmarks.width.tables import SHORT, TABLES, Table

_WRAPPERS = ("CalibratedClassifier", "OneVsRestClassifier", "OneVsOneClassifier")


def _is_quick(table: Table, lineup: Lineup) -> bool:
    """Quick mode skips the slowest peers, and most cases whose code another one runs too."""
    name, traits = lineup.name, table.traits
    if name in _WRAPPERS or name.endswith("Regressor"):
        return table is SHORT
    if traits & {"pandas", "polars"}:
        is_plain = "wide" not in traits and ("words" in traits) == ("polars" in traits)
        return name == "LogisticRegression" or (is_plain and lineup in CLASSIFIERS)
    return "tall" not in traits and not (name == "SVC" and "classes" in traits)


def _problem(table: Table, lineup: Lineup) -> Problem:
    make = partial(table.make, table.n_classes if lineup in CLASSIFIERS else 0)
    return in_float32(make) if lineup.in_float32 and isinstance(make().X, np.ndarray) else make()


def _fit(make: Callable[[], Any], problem: Problem, name: str, models: dict[str, Any]) -> None:
    models[name] = make().fit(problem.X, problem.y)


def _loss(model: Any, problem: Problem) -> float:
    predict = getattr(model, "predict_proba", model.predict)
    return held_out_loss(problem, np.asarray(predict(problem.X_test)))


def _race(case: str, table: Table, lineup: Lineup, repeats: int) -> Iterator[Gap]:
    problem, models = _problem(table, lineup), {}
    makers = contenders_on(table, lineup, problem)
    fits = {name: partial(_fit, make, problem, name, models) for name, make in makers.items()}
    gap = measure(f"{case}: fit", fits, repeats)
    losses = [_loss(models[name], problem) for name in (OURS, gap.peer)]
    yield gap._replace(note="loss {:.3g} against {:.3g}".format(*losses))
    methods = [name for name in ("predict", "predict_proba") if hasattr(models[OURS], name)]
    calls = [(method, method, problem.X_test) for method in methods]
    for label, method, X in [*calls, ("one row", methods[-1], problem.X_test[:1])]:
        works = {
            name: partial(getattr(model, method, model.predict), X)
            for name, model in models.items()
        }
        yield measure(f"{case}: {label}", works, repeats)


def estimator_gaps(options: Options) -> Iterator[Gap]:
    for lineup in (*CLASSIFIERS, *REGRESSORS):
        tables = {
            case: table
            for table in TABLES
            if options.only in (case := f"estimators, {lineup.name}, {table.name}")
            and not table.traits & {*lineup.unsuited, *["classes"] * (lineup in REGRESSORS)}
            and (_is_quick(table, lineup) or not options.quick)
        }
        if tables:
            # A first fit pays for imports.
            rehearsal = _problem(SHORT, lineup)
            for make in lineup.contenders(rehearsal).values():
                make().fit(rehearsal.X, rehearsal.y).predict(rehearsal.X)
        for case, table in tables.items():
            yield from _race(case.removeprefix("estimators, "), table, lineup, options.repeats)
