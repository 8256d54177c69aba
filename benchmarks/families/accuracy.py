"""The whole job on the real tables, against other systems on the same split.

Without `--seed`, the split is number 0 and the peers' losses are the recorded ones.
"""

import json
import statistics
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

import surefit
from benchmarks import data, rivals
from benchmarks.harness import Options, held_out_loss, timed
from surefit.auto.warmup import warm_up
from surefit.decisions.conformal import REPORTED_COVERAGES

_BOOSTER = "booster alone"
_OURS = (_BOOSTER, "fast", "default", "best")
_RECORDED_PEERS = ("autogluon", "catboost", "chimeraboost", "flaml", "lightgbm")
_LARGE = ("nyc_flights", "mnist_5k", "letter")
# Log losses below this on both sides are a tie.
_NEGLIGIBLE = 0.02
# A longer fit is timed once.
_SHORT_SECONDS = 1.0
_WARM_UP_ROWS = 500


class _Fit(NamedTuple):
    loss: float
    seconds: float
    promise: str = ""


class _Results:
    """Fits each contender once on each table. With `--resume`, that holds across runs too."""

    def __init__(self, options: Options) -> None:
        self._options, path = options, options.resume
        self._known = json.loads(path.read_text()) if path and path.exists() else {}

    def of(self, contender: str, table: str) -> _Fit:
        seed, repeats, path = self._options.seed, self._options.repeats, self._options.resume
        if seed is None and contender in _RECORDED_PEERS:
            recorded = json.loads((data.DATA / "tables" / "peers.json").read_text())
            return _Fit(**recorded[table][contender])
        key = f"{contender}, {table}, seed {seed or 0}"
        if key not in self._known:
            prepare = _prepare if contender in _OURS else rivals.prepare
            self._known[key] = _measure(*prepare(contender, table, seed or 0), repeats)
            if path:
                path.write_text(json.dumps(self._known, indent=1))
        return _Fit(*self._known[key])


_warm_up_once = cache(warm_up)


def _prepare(contender: str, table: str, seed: int) -> tuple[Any, data.Problem]:
    problem = data.raw(table, seed)
    task = "Classifier" if problem.n_classes else "Regressor"
    if contender != _BOOSTER:
        _warm_up_once()
        return getattr(surefit, f"Auto{task}")(effort=contender), problem
    model = getattr(surefit, f"GradientBoosting{task}")()
    clone(model).fit(problem.X[:_WARM_UP_ROWS], problem.y[:_WARM_UP_ROWS])
    return model, problem


def _measure(model: Any, problem: data.Problem, repeats: int) -> _Fit:
    fit = partial(model.fit, problem.X, problem.y)
    seconds = [timed(fit)[0]]
    seconds += [timed(fit)[0] for _ in range(repeats - 1) if seconds[0] < _SHORT_SECONDS]
    loss = held_out_loss(problem, getattr(model, "predict_proba", model.predict)(problem.X_test))
    makes_promises = hasattr(model, "leaderboard_") and problem.n_classes <= 2
    return _Fit(
        loss, statistics.median(seconds), _promise(model, problem) if makes_promises else ""
    )


def _promise(model: Any, problem: data.Problem) -> str:
    """The mean chance against the event rate, or the coverage of 90% intervals."""
    y, width = problem.y_test, ""
    if problem.n_classes:
        promised, found = model.predict_proba(problem.X_test)[:, 1].mean(), y.mean()
    else:
        lower, upper = model.predict_interval(problem.X_test, 0.9).T
        promised, found = 0.9, np.mean((lower <= y) & (y <= upper))
        constant = model.intervals_.constant_widths[REPORTED_COVERAGES.index(0.9)]
        width = f"{np.mean(upper - lower) / constant:.2f}"
    error = np.sqrt(promised * (1 - promised) / len(y))
    return f"{promised:.1%} | {found:.1%} | {error:.1%} | {width}"


def _print_row(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _print_header(*titles: str) -> None:
    _print_row("table", *titles)
    print("|---|" + "--:|" * len(titles))


def _print_losses(results: _Results, title: str, peers: list[str], tables: list[str]) -> None:
    print(f"\nAccuracy, {title}: our held-out loss over each peer's\n")
    _print_header("loss", "fit s", *peers, "best peer")
    ratios = []
    for table in tables:
        loss, seconds, _ = results.of(title, table)
        theirs = np.array([results.of(peer, table).loss for peer in peers])
        theirs = np.append(theirs, theirs.min())
        negligible = _NEGLIGIBLE if data.real_tables()[table]["n_classes"] else 0
        ratios.append(np.where(np.maximum(loss, theirs) < negligible, 1, loss / theirs))
        _print_row(table, f"{loss:.5g}", f"{seconds:.1f}", *map("{:.3f}".format, ratios[-1]))
    seconds = statistics.geometric_mean(results.of(title, table).seconds for table in tables)
    medians = map("{:.3f}".format, np.median(ratios, axis=0))
    _print_row("median; seconds by geometric mean", "", f"{seconds:.1f}", *medians)
    _print_row(f"tables won, of {len(tables)}", "", "", *(np.array(ratios) < 1).sum(axis=0))


def _print_times(results: _Results, title: str, peers: list[str], tables: list[str]) -> None:
    print(f"\nFit time, {title}: each peer's over ours\n")
    _print_header("fit s", *peers)
    rows = []
    for table in tables:
        seconds = results.of(title, table).seconds
        rows.append([seconds, *(results.of(peer, table).seconds / seconds for peer in peers)])
    means = np.exp(np.log(rows).mean(axis=0))
    for name, (seconds, *ratios) in zip([*tables, "geometric mean"], [*rows, means], strict=True):
        _print_row(name, f"{seconds:.2g}", *map("{:.1f}×".format, ratios))


def _print_promises(results: _Results, title: str, tables: list[str]) -> None:
    if promising := [table for table in tables if results.of(title, table).promise]:
        print()
        _print_header("promised", "held out", "standard error", "width over a constant one")
        for table in promising:
            _print_row(table, results.of(title, table).promise)


def main(options: Options) -> None:
    """`--only` names any efforts, "booster alone", peers and tables, as in "fast,lightgbm,ames"."""

    def named(names: Any) -> list[str]:
        return [name for name in names if name in options.only] or list(names)

    tables = [name for name in named(data.real_tables()) if not (options.quick and name in _LARGE)]
    peers = named(_RECORDED_PEERS if options.seed is None else rivals.RIVALS)
    results = _Results(options)
    for title in named(_OURS) if tables else ():
        _print_losses(results, title, peers, tables)
        # Recorded times are from another machine.
        if options.seed is not None:
            _print_times(results, title, peers, tables)
        _print_promises(results, title, tables)
