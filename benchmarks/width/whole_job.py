"""`train` and what follows it, on each table. No one library does the same, so there is no peer."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import surefit
from benchmarks.harness import Options, timed
from benchmarks.width.gaps import typical_seconds
from benchmarks.width.tables import SHORT, TABLES, Table

_EXPLAINED_ROWS = 20


def _steps(table: Table, path: Path, repeats: int) -> Iterator[float]:
    X, y, X_test = table.make(table.n_classes)[:3]
    seconds, model = timed(lambda: surefit.AutoClassifier(effort="fast").fit(X, y))
    yield seconds
    for work in (
        lambda: model.predict_proba(X_test),
        lambda: model.predict_proba(X_test[:1]),
        lambda: surefit.save(model, path),
        lambda: surefit.load(path),
        lambda: model.explain(X_test[:_EXPLAINED_ROWS]).reasons(4),
        lambda: surefit.make_report(model).html,
    ):
        yield typical_seconds(work, repeats)


def time_whole_job(options: Options) -> None:
    tables = [
        table
        for table in TABLES
        if options.only in f"whole job, {table.name}"
        and "pandas" not in table.traits
        and (not options.quick or table.traits <= {"missing"})
    ]
    if not tables:
        return
    print("\nAutoClassifier at effort fast, in ms\n")
    print(f"| table | fit | predict | one row | save | load | {_EXPLAINED_ROWS} reasons | report |")
    print("|---" + "|--:" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.surefit")
        list(_steps(SHORT, path, 1))
        for table in tables:
            cells = (f"{1000 * each:,.1f}" for each in _steps(table, path, options.repeats))
            print(f"| {table.name} | {' | '.join(cells)} |", flush=True)
