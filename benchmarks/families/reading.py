"""Reading files: `surefit.read_table`, which also types and repairs, beside a bare parser."""

import itertools
import multiprocessing
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.datasets import load_svmlight_file

import surefit
from benchmarks.harness import Options, peak_resident_megabytes, timed, with_peak_memory
from surefit.api.evaluation import evaluate_table
from surefit.api.inspection import inspect_table
from surefit.api.labelled import Labelled, open_labelled
from surefit.api.scoring import Extras, predict_batches
from surefit.estimators.auto import Roles
from surefit.table.files.options import Purpose, ReadOptions
from surefit.table.files.output.writer import Output
from surefit.table.files.reader import read_file
from surefit.table.large.sizes import streaming


class FileCase(NamedTuple):
    """The file is a synthetic block of rows, written as often as its size needs."""

    name: str
    megabytes: float
    block: Callable[[], str]
    peer: Callable[[Path], Any] = pl.read_csv
    ours: Callable[[Path], Any] = surefit.read_table


def _numbers(n_rows: int, n_columns: int, seed: int = 0) -> pl.DataFrame:
    values = np.random.default_rng(seed).normal(size=(n_rows, n_columns)) * 10
    return pl.DataFrame(values.round(5))


def _counts() -> pl.DataFrame:
    return pl.DataFrame(np.random.default_rng(0).integers(0, 1000, (100_000, 30)))


def _answers() -> pl.DataFrame:
    answers = ["agree", "disagree", "strongly agree", "strongly disagree", "no opinion"]
    return pl.DataFrame(np.random.default_rng(0).choice(answers, (100_000, 20)))


def _orders(n_rows: int = 200_000) -> pl.DataFrame:
    generator = np.random.default_rng(0)
    whole = partial(generator.integers, 0, size=n_rows)
    table = pl.DataFrame(
        {
            "order_id": [f"A-{number:09}" for number in whole(10**9)],
            "day": np.datetime64("2020-01-01") + whole(1500),
            "town": [f"Town number {number}" for number in whole(500)],
            "channel": generator.choice(["web", "shop", "phone"], n_rows),
            "items": whole(20),
            "age": whole(80),
            "price": pl.Series(generator.lognormal(3, 1, n_rows).round(2)).scatter(
                whole(n_rows)[:999], None
            ),
            "returned": generator.choice(["yes", "no"], n_rows),
        }
    )
    return table.hstack(_numbers(n_rows, 6))


def _libsvm() -> str:
    indices = np.random.default_rng(0).integers(1, 3000, (20_000, 30)).cumsum(axis=1)
    return "".join(
        f"{row[0] % 2} {' '.join(f'{i}:0.25' for i in row)}\n" for row in indices.tolist()
    )


def _read_sparse(path: Path) -> Any:
    return read_file(path, ReadOptions(), Purpose())


_EUROPEAN: dict[str, Any] = {"separator": ";", "decimal_comma": True}
_CASES = [
    FileCase("orders, 14 mixed columns", 1000, lambda: _orders().write_csv()),
    FileCase("30 decimal columns", 1000, lambda: _numbers(50_000, 30).write_csv()),
    FileCase("30 integer columns", 1000, lambda: _counts().write_csv()),
    FileCase("20 columns of words", 1000, lambda: _answers().write_csv()),
    FileCase("orders", 100, lambda: _orders().write_csv()),
    FileCase("orders", 10, lambda: _orders(20_000).write_csv()),
    FileCase("orders", 0.1, lambda: _orders(900).write_csv()),
    FileCase("10,000 decimal columns", 100, lambda: _numbers(200, 10_000).write_csv()),
    FileCase(
        "orders with decimal commas",
        100,
        lambda: _orders().write_csv(**_EUROPEAN),
        partial(pl.read_csv, **_EUROPEAN),
    ),
    FileCase(
        "orders with NA",
        100,
        lambda: _orders().write_csv(null_value="NA"),
        partial(pl.read_csv, null_values="NA"),
    ),
    FileCase("LIBSVM, beside scikit-learn", 100, _libsvm, load_svmlight_file, _read_sparse),
]


def _write(case: FileCase, path: Path) -> None:
    header, _, rows = case.block().encode().partition(b"\n")
    with path.open("wb") as file:
        file.write(header + b"\n")
        for _ in range(max(1, round(case.megabytes * 1e6 / len(rows)))):
            file.write(rows)


def _peak_megabytes(read: Callable[[Path], Any], path: Path, small: Path) -> float:
    surefit.read_table(small)
    return with_peak_memory(lambda: read(path))[0]


def _race(case: FileCase, path: Path, small: Path, repeats: int) -> None:
    rounds = [
        [timed(partial(read, path))[0] for read in (case.ours, case.peer)] for _ in range(repeats)
    ]
    ours, peer = np.median(rounds, axis=0)
    # In a new process, because polars keeps the memory that it has once used.
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        peak = fresh.apply(_peak_megabytes, (case.ours, path, small))
    print(
        f"| {case.name} | {path.stat().st_size / 1e6:,.4g} | {ours:.3g} | {peer:.3g} "
        f"| {ours / peer:.2f}× | {peak:,.0f} |",
        flush=True,
    )


def _in_batches(job: str, data: Path, model: Path) -> list[tuple[float, float]]:
    """In a new process: the seconds of each step, and the process's peak memory in MB after it."""
    steps: dict[str, list[Callable[[], Any]]] = {
        "passes": [
            lambda: opened.append(open_labelled(data, Roles("y"), (), {}, {})),
            lambda: sum(len(batch.frame) for batch in opened[0].batches()),
        ],
        "inspect": [lambda: inspect_table(data, None, {}, {})],
        "predict": [
            lambda: Output(model.with_name("predicted.parquet")).write(
                predict_batches(surefit.load(model), data, Extras(), lambda _: None)
            )
        ],
        "evaluate": [lambda: evaluate_table(surefit.load(model), data)],
    }
    opened: list[Labelled] = []
    return [(timed(step)[0], peak_resident_megabytes()) for step in steps[job]]


def _labelled(seed: int) -> pl.DataFrame:
    return _numbers(200_000, 30, seed).with_columns(
        y=(pl.nth(0) + pl.nth(1) * pl.nth(2) / 10 > 0).cast(int)
    )


def _write_large(path: Path, millions: int) -> None:
    types = _labelled(0).schema
    blocks = [pl.defer(partial(_labelled, seed), schema=types) for seed in range(5 * millions)]
    getattr(pl.concat(blocks, parallel=False), f"sink_{path.suffix[1:]}")(path)


def _write_model(path: Path) -> None:
    """A quick one, so that the times are those of streaming and not of the model."""
    rows = _labelled(0)[:20_000]
    surefit.save(surefit.train(rows, "y", models="LinearDiscriminantAnalysis", keep="best"), path)
    evaluate_table(surefit.load(path), _labelled(1))


def _time_batches(folder: Path, options: Options) -> None:
    _write_model(model := folder / "model.surefit")
    print("\nIn batches: seconds, and the peak resident MB of the whole process\n")
    print("| file | first pass | second pass | inspect | predict | evaluate |\n|---|" + "--:|" * 5)
    for kind, millions in itertools.product(("parquet", "csv"), (2,) if options.quick else (2, 20)):
        if options.only not in (name := f"batches, {kind}, {millions} million rows"):
            continue
        _write_large(data := folder / f"data.{kind}", millions)
        found = []
        for job in ("passes", "inspect", "predict", "evaluate"):
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                found += fresh.apply(_in_batches, (job, data, model))
        cells = " | ".join(f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in found)
        print(f"| {name.removeprefix('batches, ')} | {cells} |", flush=True)
        data.unlink()


def _time_wide(path: Path, options: Options) -> None:
    _numbers(1000 if options.quick else 4000, 5000).write_csv(path)
    jobs = {
        "first pass": lambda: open_labelled(path, Roles("column_0"), (), {}, {}),
        "inspect": lambda: inspect_table(path, None, {}, {}),
    }
    print(f"\nA CSV of 5,000 decimal columns, {path.stat().st_size / 1e6:.0f} MB\n")
    print("| job | whole s | in batches s |\n|---|--:|--:|")
    for name, job in jobs.items():
        seconds = []
        for large_cells in (None, 0):
            with streaming(large_cells=large_cells):
                seconds.append(np.median([timed(job)[0] for _ in range(options.repeats)]))
        print(f"| {name} | {seconds[0]:.2f} | {seconds[1]:.2f} |", flush=True)


def main(options: Options) -> None:
    print("\nReading synthetic files; a ratio above 1 is a loss\n")
    print("| file | MB | surefit s | peer s | ratio | peak MB |\n|---|" + "--:|" * 5)
    with tempfile.TemporaryDirectory() as folder:
        path, small = Path(folder, "data.csv"), Path(folder, "small.csv")
        _orders(100).write_csv(small)
        surefit.read_table(small)
        for case in _CASES:
            is_wanted = options.only in f"{case.name}, {case.megabytes} MB"
            if is_wanted and not (options.quick and case.megabytes > 100):
                _write(case, path)
                _race(case, path, small, options.repeats)
        if options.only in "wide":
            _time_wide(path, options)
        if options.only in "batches" or options.only.startswith("batches"):
            _time_batches(Path(folder), options)
