"""What `explain`, `importance` and `partial_dependence` return: frames that show themselves."""

import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse
from polars import selectors

from surefit.core.errors import InputError, counted, quoted, unknown_name
from surefit.core.metrics import METRICS
from surefit.core.text import printable
from surefit.explain.dependence import Dependence
from surefit.explain.importance import Importance
from surefit.explain.players import names_of, player_names
from surefit.explain.reasons import NO_REASON, top_reasons
from surefit.explain.result import Contributions
from surefit.figures.explanations import MOST_BARS, bar_figure, dependence_figure
from surefit.runtime.kernel import Array
from surefit.table.calendar import shows_clock
from surefit.table.schema import Schema
from surefit.table.target import label_text

_DIRECTIONS = ["lower", "higher"]
_MOST_ROWS_SHOWN = 25
_DIGITS = 4

# From row numbers and each one's outcome, to the words of their texts that push most toward it.
FindWords = Callable[[Array, Array], list[list[str]]]


class Outputs(NamedTuple):
    """What an estimator predicts. `classes` is None for amounts."""

    classes: Array | None
    positive: Any
    has_probabilities: bool

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def event(self) -> int:
        """Which of two classes to speak of."""
        return 1 if self.positive is None else self.number_of(self.positive)

    def names(self, n_outputs: int) -> list[str]:
        """Of the classes, or of several targets."""
        if self.classes is None:
            return [f"target_{position + 1}" for position in range(n_outputs)]
        return label_text(self.classes)

    def number_of(self, label: Any) -> int:
        names, name = self.names(0), label_text(np.array([label]))[0]
        if name not in names:
            raise unknown_name("class", name, names)
        return names.index(name)


class _Shown(ABC):
    """Shows as a caption over a table, in which the user's text stays text."""

    @abstractmethod
    def _caption_and_table(self) -> tuple[str, pl.DataFrame]: ...

    def __repr__(self) -> str:
        return "\n".join(self._rendered(str))

    def _repr_html_(self) -> str:
        caption, table = self._rendered(pl.DataFrame._repr_html_)
        return f"<p>{html.escape(caption)}</p>{table}"

    def _rendered(self, render: Callable[[pl.DataFrame], str]) -> tuple[str, str]:
        caption, table = self._caption_and_table()
        rounded = (selectors.float() - selectors.matches("^value$")).round_sig_figs(_DIGITS)
        with pl.Config(
            tbl_hide_column_data_types=True,
            tbl_hide_dataframe_shape=True,
            tbl_rows=_MOST_ROWS_SHOWN,
            tbl_cell_numeric_alignment="RIGHT",
        ):
            return caption, render(table.head(_MOST_ROWS_SHOWN).with_columns(rounded))


class Explanation(_Shown):
    """For each row, `base` plus its `contributions` is the model's `score`.

    With more than two classes or several targets, each has its own of all these, in a dict.
    """

    def __init__(
        self,
        found: Contributions,
        schema: Schema,
        outputs: Outputs,
        texts: Mapping[int, FindWords],
    ) -> None:
        self._found, self._schema, self._outputs, self._texts = found, schema, outputs, texts
        self._n_rows = found.values[0].shape[0]

    @property
    def is_exact(self) -> bool:
        """Whether these are exact Shapley values. Approximate ones add up just the same."""
        return self._found.is_exact

    @property
    def scale(self) -> str:
        """What the contributions add up to, in words."""
        outputs, found = self._outputs, self._found
        if outputs.classes is None:
            return "logarithm of the prediction" if found.scale == "logarithm" else "prediction"
        is_odds = outputs.has_probabilities and outputs.n_classes == 2
        unit = "log-odds" if is_odds and found.scale == "score" else found.scale
        return f"{unit} of {quoted(outputs.classes[1]) if outputs.n_classes == 2 else 'each class'}"

    @property
    def base(self) -> Any:
        """The average score of the reference group."""
        return self._by_output(self._found.base.tolist())

    @property
    def score(self) -> Any:
        """Each row's total, on `scale`."""
        return self._by_output(list(self._found.totals.T))

    @property
    def values(self) -> Any:
        """The contributions as a (rows, columns) array, which is sparse for sparse input."""
        return self._by_output(self._found.values)

    @cached_property
    def contributions(self) -> Any:
        """A polars frame with a column for each of X's.

        For sparse input it has a row for each contribution that is not zero: `row`, `column` and
        `contribution`.
        """
        return self._by_output([self._frame(values) for values in self._found.values])

    def _by_output(self, items: Sequence[Any]) -> Any:
        classes = self._outputs.classes
        keys = range(len(items)) if classes is None else classes.tolist()
        return items[0] if len(items) == 1 else dict(zip(keys, items, strict=True))

    def _frame(self, values: Any) -> pl.DataFrame:
        if not scipy.sparse.issparse(values):
            # On a wide table, polars cuts one series up three times as fast as it reads a matrix.
            cut, n_rows = pl.Series(values.T.ravel()).slice, self._n_rows
            named = enumerate(self._schema.names)
            return pl.DataFrame([cut(at * n_rows, n_rows).alias(name) for at, name in named])
        cells = values.sorted_indices().tocoo()
        columns = names_of(self._schema, cells.col)
        return pl.DataFrame({"row": cells.row, "column": columns, "contribution": cells.data})

    def reasons(
        self, n: int = 4, toward: Any = None, *, wording: Mapping[str, str] | None = None
    ) -> pl.DataFrame:
        """For each row, the `n` columns that push it furthest `toward` an outcome.

        A column that pushes the other way is never listed, so a row may have fewer. Where a text
        is among a row's reasons, `<column>_words` has the `n` words of it that push most.

        toward : a class, or "higher" or "lower" for an amount
            By default the positive class if the model has one, else each row's predicted class,
            or "higher".
        wording : dict, optional
            The text to give in place of a column's name.
        """
        if not isinstance(n, Integral) or n < 1:
            raise InputError(f"n should be a whole number of at least 1, not {quoted(n)}.")
        known = set(player_names(self._schema) if wording else ())
        if unknown := [name for name in wording or () if name not in known]:
            raise unknown_name("column", unknown[0], player_names(self._schema))
        numbers, outcomes = self._directions(toward)
        players = top_reasons(self._found, min(int(n), self._schema.width), numbers).players
        named, places = np.unique(players.T, return_inverse=True)
        names = names_of(self._schema, named[named != NO_REASON]).to_list()
        texts = [None] * (NO_REASON in named) + [(wording or {}).get(name, name) for name in names]
        picked = map(pl.Series(texts, dtype=pl.String).gather, places)
        listed = {f"reason_{number}": each for number, each in enumerate(picked, 1)}
        for player, find_words in self._texts.items():
            rows = np.flatnonzero((players == player).any(axis=1))
            found = (", ".join(words[:n]) or None for words in find_words(rows, numbers[rows]))
            blank = pl.repeat(None, self._n_rows, dtype=pl.String, eager=True)
            listed[f"{self._schema.names[player]}_words"] = blank.scatter(
                rows, pl.Series(found, dtype=pl.String)
            )
        return pl.DataFrame({"toward": outcomes.gather(numbers), **listed})

    def _directions(self, toward: Any) -> tuple[Array, pl.Series]:
        """Each row's outcome, as a position among the outcomes, and those."""
        outputs, totals = self._outputs, self._found.totals
        if outputs.classes is None:
            if totals.shape[1] > 1:
                raise InputError("Reasons need one target. Fit a model for each.")
            if toward is not None and toward not in _DIRECTIONS:
                raise unknown_name("direction", toward, _DIRECTIONS)
            return np.full(self._n_rows, int(toward != "lower")), pl.Series(_DIRECTIONS)
        toward, labels = outputs.positive if toward is None else toward, outputs.classes.tolist()
        if toward is not None:
            return np.full(self._n_rows, outputs.number_of(toward)), pl.Series(labels, strict=False)
        if totals.shape[1] == 1:
            totals = np.hstack([(self._found.scale == "probability") - totals, totals])
        return totals.argmax(axis=1), pl.Series(labels, strict=False)

    def plot(self, row: int | None = None) -> Any:
        """A Plotly figure of one row's largest contributions, or of their mean size in all rows.

        With more than two classes, one row's are those to its likeliest class.
        """
        if row is None:
            sizes, title = self._mean_sizes(), f"mean size of contribution to the {self.scale}"
        else:
            if row not in range(-self._n_rows, self._n_rows):
                raise InputError(f"There is no row {quoted(row)} among {self._n_rows:,}.")
            output, scale = self._leading_output(row)
            sizes, title = self._row(output, row), f"contribution to the {scale}"
        order = np.argsort(-np.abs(sizes), kind="stable")[:MOST_BARS]
        return bar_figure(names_of(self._schema, order).to_list(), sizes[order], title)

    def _mean_sizes(self) -> Array:
        sums = [abs(values).sum(axis=0) for values in self._found.values]
        return np.asarray(np.mean(sums, axis=0) / max(1, self._n_rows))

    def _leading_output(self, row: int) -> tuple[int, str]:
        """The output to show for a row, and its scale in words."""
        if len(self._found.base) == 1:
            return 0, self.scale
        if self._outputs.classes is None:
            return 0, f"{self.scale} of the first target"
        output = int(self._found.totals[row].argmax())
        return output, f"{self._found.scale} of {quoted(self._outputs.classes[output])}"

    def _row(self, output: int, row: int) -> Array:
        values = self._found.values[output][[row]]
        return np.asarray(values.toarray()[0] if scipy.sparse.issparse(values) else values[0])

    def _caption_and_table(self) -> tuple[str, pl.DataFrame]:
        found, sizes = self._found, self._mean_sizes()
        order = np.argsort(-sizes, kind="stable")[:_MOST_ROWS_SHOWN]
        columns: dict[str, Any] = {"column": list(map(printable, names_of(self._schema, order)))}
        if self._n_rows > 1:
            columns["mean size"] = sizes[order]
        for row in range(min(self._n_rows, 5)):
            output, scale = self._leading_output(row)
            title = f"row {row}" + f": {scale}" * (len(found.base) > 1)
            columns[title] = self._row(output, row)[order]
        caption = (
            f"{'Exact' if found.is_exact else 'Approximate'} contributions to the {self.scale}, "
            f"for {counted(self._n_rows, 'row')}, against {found.against}."
        )
        base = f" The base value is {found.base[0]:.5g}." * (len(found.base) == 1)
        return caption + base, pl.DataFrame(columns)


class ImportanceTable(_Shown):
    """`frame` has each column's `importance`, its standard `error`, and a 95% interval."""

    def __init__(self, found: Importance) -> None:
        self._found, metric = found, METRICS[found.metric]
        self._title = f"{'fall' if metric.higher_is_better else 'rise'} in {metric.title}"
        self.frame = pl.DataFrame(
            {
                "column": pl.Series(found.columns, dtype=pl.String),
                "importance": found.rises,
                "error": found.errors,
                "low": found.rises - found.margins,
                "high": found.rises + found.margins,
            }
        )

    def plot(self) -> Any:
        """A Plotly figure of the most important columns, with their intervals."""
        found = self._found
        return bar_figure(found.columns, found.rises, f"{self._title} when shuffled", found.margins)

    def _caption_and_table(self) -> tuple[str, pl.DataFrame]:
        found = self._found
        caption = f"The {self._title} when a column is shuffled, on {counted(found.n_rows, 'row')}."
        if n_more := found.n_left_out + max(0, len(found.columns) - _MOST_ROWS_SHOWN):
            caption += f" Not shown: {counted(n_more, 'weaker column')}."
        names = pl.Series("column", list(map(printable, found.columns)), pl.String)
        return caption, self.frame.with_columns(names)


class DependenceTable(_Shown):
    """`frame` has each `value` (null if missing), its `share` of rows, and mean predictions."""

    def __init__(self, found: Dependence, outputs: Outputs) -> None:
        self._found, self._outputs = found, outputs
        names, n_outputs = outputs.names(found.means.shape[1]), found.means.shape[1]
        shown = [outputs.event] if outputs.n_classes == 2 else range(n_outputs)
        self._curves = {names[output]: found.means[:, output] for output in shown}
        self._title = "mean prediction"
        titles = names if n_outputs > 1 else ["prediction"]
        if outputs.classes is not None:
            unit, prefix = ("probability", "p") if outputs.has_probabilities else ("score", "score")
            titles = [f"{prefix}_{name}" for name in names]
            whose = f" of {quoted(outputs.classes[shown[0]])}" if len(shown) == 1 else ""
            self._title = f"mean {unit}{whose}"
        self._points = found.points
        if found.kind == "date":
            self._points = (found.points * 86_400_000).round().astype("M8[ms]")
            if not shows_clock(self._points):
                self._points = self._points.astype("M8[D]")
        values = pl.Series(self._points, nan_to_null=True)
        if found.kind == "category":
            values = pl.Series([*found.levels, None][: len(values)], dtype=pl.String)
        means = dict(zip(titles, found.means.T, strict=True))
        self.frame = pl.DataFrame({"value": values, "share": found.shares, **means})

    def plot(self) -> Any:
        """A Plotly figure of the mean prediction against the column."""
        found = self._found
        return dependence_figure(
            found.column, self._points, found.levels, self._curves, self._title
        )

    def _caption_and_table(self) -> tuple[str, pl.DataFrame]:
        found, table = self._found, self.frame.rename(printable)
        if found.kind == "category":
            levels = [*map(printable, found.levels), None][: len(table)]
            table = table.with_columns(value=pl.Series(levels, dtype=pl.String))
        rows = counted(found.n_rows, "row")
        return f"The {self._title} for {rows}, as {quoted(found.column)} varies.", table
