"""The tables that benchmarks run on: synthetic ones, and real ones where they are at hand."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse

DATA = Path(os.environ.get("SUREFIT_DATA", Path(__file__).parents[2] / "shared" / "data"))


class Problem(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    n_classes: int  # 0 for regression


def synthetic(
    n_rows: int,
    n_columns: int,
    n_classes: int,
    *,
    n_test: int = 50_000,
    dtype: Any = np.float32,
    part: int = 0,
) -> Problem:
    """Gaussian columns, and a noisy target made of slopes, bends, steps and interactions.

    Each `part` has other rows of the same problem.
    """
    generator = np.random.default_rng(n_columns)
    directions = generator.normal(size=(n_columns, 3 + n_classes)) / np.sqrt(n_columns)
    generator = np.random.default_rng([n_columns, part]) if part else generator
    X = generator.standard_normal((n_rows + n_test, n_columns), dtype=dtype)
    a, b, c, d, e = (X[:, column % n_columns] for column in range(5))
    mixed = X @ directions.astype(dtype)
    signal = np.cos(2 * a) * b + np.abs(c) - d * (e > 0.3) + mixed[:, 0] + mixed[:, 1] * mixed[:, 2]
    y = signal + 0.5 * generator.normal(size=len(X))
    if n_classes == 2:
        y = (y > np.median(y)).astype(int)
    elif n_classes:
        bends = np.sin(2 * X[:, np.arange(n_classes) % n_columns])
        y = (2 * mixed[:, 3:] + bends + 0.3 * generator.gumbel(size=bends.shape)).argmax(axis=1)
    return Problem(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], n_classes)


def sparse_words() -> Problem:
    """Synthetic counts of 5,000 words, about 30 to a row."""
    generator, n_rows, n_words = np.random.default_rng(0), 40_000, 5000
    words = (n_words ** generator.random((n_rows, 30))).astype(int) - 1
    cells = (np.ones(words.size), (np.repeat(np.arange(n_rows), 30), words.ravel()))
    X = scipy.sparse.csr_matrix(cells, shape=(n_rows, n_words))
    score = X @ generator.normal(size=n_words)
    y = (score + 2 * generator.logistic(size=n_rows) > np.median(score)).astype(int)
    return Problem(X[:30_000], y[:30_000], X[30_000:], y[30_000:], 2)


def real_tables() -> dict[str, dict[str, Any]]:
    """The index of the real tables by name; empty if their folder is absent."""
    index = DATA / "tables" / "index.json"
    return (
        {entry["name"]: entry for entry in json.loads(index.read_text())} if index.exists() else {}
    )


def raw(name: str, seed: int = 0) -> Problem:
    """A real table as it is, in polars, with a random quarter held out."""
    entry = real_tables()[name]
    frame = pl.read_parquet(DATA / "tables" / entry["file"])
    X, y = frame.drop(entry["target"]), frame[entry["target"]].to_numpy()
    y = np.unique(y, return_inverse=True)[1] if entry["n_classes"] else y.astype(float)
    order = np.random.default_rng(seed).permutation(len(y))
    test, train = order[: len(y) // 4], order[len(y) // 4 :]
    return Problem(X[train], y[train], X[test], y[test], entry["n_classes"] or 0)


def for_trees(name: str, seed: int = 0, *, whole_dates: bool = False) -> Problem:
    """A real table as tree libraries take it fastest: an array, or pandas categoricals."""
    problem = raw(name, seed)
    frame = pl.concat([problem.X, problem.X_test])
    for column in frame.select(pl.col(pl.Datetime)):
        parts = {
            "day": column.dt.ordinal_day(),
            "weekday": column.dt.weekday(),
            "hour": column.dt.hour(),
        }
        if whole_dates:
            parts |= {"moment": column.dt.epoch("s"), "minute": column.dt.minute()}
        frame = frame.drop(column.name).with_columns(**parts)
    frame.columns = [f"x{position}" for position in range(frame.width)]
    if pl.String in frame.dtypes:
        words = frame.select(pl.col(pl.String)).columns
        table = frame.to_pandas().astype(dict.fromkeys(words, "category"))
    else:
        table = frame.to_numpy(order="c").astype(np.float64)
    return problem._replace(X=table[: len(problem.y)], X_test=table[len(problem.y) :])


def as_numbers(name: str) -> Problem:
    """A real table as a standardised array, with categories one-hot and gaps filled."""
    problem = raw(name)
    frame = pl.concat([problem.X, problem.X_test])
    frame = frame.with_columns(pl.col(pl.Datetime).dt.epoch("d"))
    words = frame.select(pl.col(pl.String)).columns
    table = (frame.to_dummies(words) if words else frame).to_numpy(order="c").astype(np.float64)
    train = table[: len(problem.y)]
    spread = np.nanstd(train, axis=0)
    table = np.nan_to_num((table - np.nanmean(train, axis=0)) / np.where(spread > 0, spread, 1))
    return problem._replace(X=table[: len(problem.y)], X_test=table[len(problem.y) :])
