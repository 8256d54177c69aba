"""How the rows that are scored differ from the training rows, counted over all batches."""

from typing import Any, NamedTuple

import polars as pl

from surefit.core.errors import counted, listed, quoted
from surefit.decisions.drift import Census, census_of, drift_warnings
from surefit.learners.derived.words import keeping
from surefit.table import frames
from surefit.table.features import MISSING_CODE, encode, read_codes
from surefit.table.files.table import Table
from surefit.table.large.tally import Tally
from surefit.table.parsing.missing import blanked, missing_levels
from surefit.table.schema import Column


def unknown_cells(values: pl.Series, column: Column) -> pl.Series:
    """The text of each value that is none of the column's levels, and null for the others."""
    text = frames.as_text(values)
    return text.set(pl.Series(read_codes(text, column) != MISSING_CODE), None)


def without_missing_words(unknown: pl.Series) -> pl.Series:
    return blanked(unknown, missing_levels(unknown.drop_nulls().unique(), ()))


class Novelties(NamedTuple):
    unknown: dict[str, Tally]
    census: Census | None

    @classmethod
    def of(cls, model: Any, table: Table) -> "Novelties":
        unknown, names = {}, set(table.frame.columns)
        for column in (column for column in model.schema_.categories if column.name in names):
            if (cells := unknown_cells(table.frame[column.name], column)).count():
                places = table.places[cells.is_not_null().to_numpy()]
                unknown[column.name] = Tally.of(cells.drop_nulls(), places)
        if (background := getattr(model, "background_", None)) is None:
            return cls(unknown, None)
        # Texts take longest to read, and have no part in the census.
        features = encode(keeping(model.schema_, text=False), table.inputs)
        return cls(unknown, census_of(background, features, table.place_of))

    def plus(self, later: "Novelties") -> "Novelties":
        unknown = later.unknown | self.unknown
        for name in self.unknown.keys() & later.unknown.keys():
            unknown[name] = Tally.merged([self.unknown[name], later.unknown[name]])
        return Novelties(unknown, self.census and later.census and self.census.plus(later.census))

    def warnings(self, model: Any) -> list[str]:
        warnings = []
        for name in (c.name for c in model.schema_.categories if c.name in self.unknown):
            cells, counts = self.unknown[name].listing(name)
            if n_rows := counts.n_present(unseen := without_missing_words(cells)):
                warnings.append(
                    f"Column {quoted(name)} has a level that training did not, "
                    f"scored as missing, in {counted(n_rows, 'row')}: "
                    f"{listed(unseen.drop_nulls(), counts.n_unlisted)}."
                )
        if self.census is not None:
            warnings += drift_warnings(model.background_, model.schema_, self.census)
        return warnings
