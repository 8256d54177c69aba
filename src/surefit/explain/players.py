"""The players of the Shapley game are the table's columns, numbered by position.

A date's calendar parts, a category's indicators and a text's words all belong to their column.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surefit.runtime.kernel import Array
from surefit.table.frames import positional_names
from surefit.table.schema import Schema
from surefit.table.views.target_statistics import categories_behind


class Players(NamedTuple):
    """The player of each column of `Features.numbers`, row of `codes` and column of `sparse`."""

    of_numbers: Array
    of_categories: Array
    of_sparse: Array


def players_of(schema: Schema) -> Players:
    position = {column.name: at for at, column in enumerate(schema.columns)}
    numbers = np.array([position[number.column] for number in schema.numbers], np.int64)
    categories = np.array([position[column.name] for column in schema.categories], np.int64)
    words = [np.full(len(text.levels), position[text.name]) for text in schema.of_kind("text")]
    return Players(numbers, categories, np.concatenate([np.arange(schema.sparse_width), *words]))


def binned_players(
    binner: Any, sparse_columns: Any, schema: Schema, numbers: Array | slice = slice(None)
) -> Array:
    """The player of each feature of a `Binner`, or of anything that orders its features alike.

    It bins these `sparse_columns` and `numbers` of the table.
    """
    players = players_of(schema)
    summarised = categories_behind(binner.level_tables)
    categories = players.of_categories[[*summarised, *binner.native_categories]]
    sparse = players.of_sparse[sparse_columns]
    return np.concatenate([players.of_numbers[numbers], categories, sparse])


def player_names(schema: Schema) -> list[str]:
    return schema.names + positional_names(schema.sparse_width)


def names_of(schema: Schema, players: Array) -> pl.Series:
    """As `player_names` has them, without naming each of a sparse matrix's millions of columns."""
    if schema.sparse_width:
        return "column_" + pl.Series(players + 1).cast(pl.String)
    return pl.Series(schema.names, dtype=pl.String).gather(players)


def column_shares(schema: Schema, gains: Array) -> Array:
    """Each column's share of `gains`, which are by feature: numbers, categories, sparse columns."""
    totals = np.bincount(np.concatenate(players_of(schema))[: len(gains)], gains, schema.width)
    return totals / (totals.sum() or 1.0)
