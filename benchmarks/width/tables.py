"""Synthetic tables of shapes that no learner was tuned to, in each container that users pass."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.data import Problem
from benchmarks.families.linear import word_counts

_MISSING_SHARE = 0.8
_LEVEL_COUNTS = (2, 5, 12, 40)


class Table(NamedTuple):
    """`make` takes the number of classes. `traits` say what a peer must cope with."""

    name: str
    make: Callable[[int], Problem]
    traits: frozenset[str] = frozenset()
    n_classes: int = 2


def _numbers(n_rows: int, n_columns: int, n_classes: int) -> Problem:
    n_test = min(n_rows, 200_000)
    return data.synthetic(n_rows, n_columns, n_classes, n_test=n_test, dtype=np.float64)


def _clusters(n_rows: int, n_columns: int, n_classes: int) -> Problem:
    """Classes of one size, so that even the rarest has a covariance."""
    generator = np.random.default_rng(0)
    y = generator.permutation(n_rows + 1000) % n_classes
    X = generator.normal(size=(n_classes, n_columns))[y]
    X += generator.normal(size=X.shape) / 2
    return Problem(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], n_classes)


def _converted(
    convert: Callable[[Any], Any], make: Callable[[int], Problem], n_classes: int
) -> Problem:
    problem = make(n_classes)
    return problem._replace(X=convert(problem.X), X_test=convert(problem.X_test))


def _with_gaps(X: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(0).random(X.shape) < _MISSING_SHARE, np.nan, X)


def _with_words(X: np.ndarray) -> pl.DataFrame:
    """All but the last three columns, cut into levels whose names are in no useful order."""
    columns = dict(pl.DataFrame(X).to_dict())
    for position, name in enumerate(list(columns)[:-3]):
        n_levels = _LEVEL_COUNTS[position % len(_LEVEL_COUNTS)]
        levels = [f"level {at}" for at in np.random.default_rng(position).permutation(n_levels)]
        picks = np.digitize(X[:, position], np.linspace(-2, 2, n_levels + 1)[1:-1])
        columns[name] = pl.Series(levels).gather(picks).cast(pl.Enum(sorted(levels)))
    return pl.DataFrame(columns)


def _in_pandas(X: Any) -> Any:
    return pl.DataFrame(X).to_pandas()


def _words(n_rows: int, n_words: int, n_classes: int) -> Problem:
    problem = word_counts(n_rows, n_words, n_classes)
    return problem._replace(X_test=problem.X_test[:n_rows], y_test=problem.y_test[:n_rows])


def _table(name: str, make: Callable[[int], Problem], *traits: str, n_classes: int = 2) -> Table:
    return Table(name, cache(make), frozenset(traits), n_classes)


def _in_frames(name: str, make: Callable[[int], Problem], *traits: str) -> list[Table]:
    return [
        _table(f"{name}, {library}", partial(_converted, convert, make), library, *traits)
        for library, convert in (("pandas", _in_pandas), ("polars", pl.DataFrame))
    ]


_short, _wide = partial(_numbers, 200, 10), partial(_numbers, 200, 5000)
_plain = partial(_numbers, 2000, 30)
SHORT = _table("200 × 10", _short)
TABLES = [
    SHORT,
    *_in_frames("200 × 10", _short),
    _table("5,000 × 3", partial(_numbers, 5000, 3)),
    _table("200 × 5,000", _wide, "wide"),
    *_in_frames("200 × 5,000", _wide, "wide"),
    _table("3,000 × 5, 200 classes", partial(_clusters, 3000, 5), "classes", n_classes=200),
    _table("2,000 × 30, 80% missing", partial(_converted, _with_gaps, _plain), "missing"),
    *_in_frames("2,000 × 30, 27 categories", partial(_converted, _with_words, _plain), "words"),
    _table("1,000 × 5,000, sparse", partial(_words, 1000, 5000), "sparse"),
    _table("2,000,000 × 8", partial(_numbers, 2_000_000, 8), "tall"),
]


def small_file(folder: Path) -> Path:
    """A CSV file of 500 rows: five columns of words, three of numbers, and `label`."""
    problem, path = _numbers(500, 8, 2), folder / "rows.csv"
    _with_words(problem.X).with_columns(label=problem.y).write_csv(path)
    return path
