"""A schema from surveys of batches is the schema of the whole frame. The tables are synthetic."""

import datetime as dt
import functools
import pickle

import numpy as np
import polars as pl
import pytest

from surefit import InputError
from surefit.table.kinds import infer_schema
from surefit.table.large import tally
from surefit.table.large.survey import merged, schema_from, survey

N = 600


def mixed_frame():
    generator, rows = np.random.default_rng(0), range(N)
    words = ["win", "cash", "now", "lunch", "at", "noon", "call", "me", "free", "home"]
    days = [dt.datetime(2024, 1, 1) + dt.timedelta(days=row) for row in rows]
    last = lambda usual, final: [usual] * (N - 1) + [final]  # noqa: E731
    return pl.DataFrame(
        {
            "amount": generator.normal(size=N),
            "one": last(1, 1),
            "late change": last(1, 2),
            "late value": last(None, 2.5),
            "late gap": last(3.0, float("nan")),
            "nothing": pl.Series(last(None, None), dtype=pl.String),
            "late level": last("a", "b"),
            "late word": last(None, "b"),
            "sorted": [f"level {row // 50}" for row in rows],
            "truth": last(True, False),
            "marked": pl.Series([str(row % 3) for row in rows], dtype=pl.Categorical),
            "listed": pl.Series(last("x", "y"), dtype=pl.Enum(["x", "y", "z"])),
            "order_id": list(rows),
            "shop_id": [row % 7 for row in rows],
            "key": [*map(float, range(N - 1)), 0.5],
            "token": [f"t{row}" for row in rows],
            "message": [" ".join(generator.choice(words, 6)) for _ in rows],
            "day": [day.date() for day in days],
            "late clock": [*days[:300], days[300].replace(hour=5), *days[301:]],
            "zoned": pl.Series(days).dt.replace_time_zone("Asia/Tokyo"),
            "wait": [dt.timedelta(seconds=row) for row in rows],
            "hour": [dt.time(row % 24, 5) for row in rows],
            "price": [f"${row}.50" for row in rows],
            "digits": [str(row % 30) for row in rows],
            "day first": [day.strftime("%d/%m/%Y") for day in days],
            "iso": [day.isoformat() for day in days],
        }
    )


def surveyed(frame, n_rows, kinds=None):
    parts = (survey(part, kinds or {}) for part in frame.iter_slices(n_rows))
    return functools.reduce(merged, (pickle.loads(pickle.dumps(part)) for part in parts))


@pytest.mark.parametrize("n_rows", [37, 299, N - 1, N])
@pytest.mark.parametrize("keep_numbers", [False, True])
def test_the_cut_makes_no_difference(n_rows, keep_numbers):
    frame = mixed_frame()
    found = schema_from(surveyed(frame, n_rows), keep_numbers=keep_numbers)
    assert list(map(repr, found.columns)) == list(
        map(repr, infer_schema(frame, keep_numbers=keep_numbers).columns)
    )


def test_chosen_kinds():
    frame = mixed_frame()
    kinds = {"late change": "category", "token": "text", "digits": "number", "amount": "id"}
    assert repr(schema_from(surveyed(frame, 250, kinds))) == repr(infer_schema(frame, kinds=kinds))


def test_a_stray_word_is_placed_among_all_the_rows():
    frame = pl.DataFrame({"x": [f"{row}.5" for row in range(99)] + ["oops"]})
    with pytest.warns(UserWarning, match="'oops' in row 100"):
        assert schema_from(surveyed(frame, 30)).columns[0].missing == ("oops",)


def test_batches_of_different_types():
    def both(*columns):
        return functools.reduce(merged, (survey(pl.DataFrame({"x": each}), {}) for each in columns))

    assert schema_from(both([float("nan")], ["a", "b"], [None])).columns[0].levels == ("a", "b")
    assert schema_from(both([1], [1.0])).columns[0].kind == "constant"
    with pytest.raises(InputError, match=r"'x' holds Int64 .* String"):
        both([1], ["a"])


def test_the_size_is_bounded(monkeypatch):
    monkeypatch.setattr(tally, "MOST_LISTED", 2000)
    generator, rows = np.random.default_rng(0), range(40_000)
    frame = pl.DataFrame(
        {
            "token": [f"t{row}" for row in rows],
            "user_id": [row // 2 for row in rows],
            "shop_id": [row % 10_000 for row in rows],
            "message": [f"call me at {row} or {row % 9}" for row in rows],
            "price": [f"{row}.5" if row != 39_000 else "oops" for row in rows],
            "page": [f"p{page}" for page in generator.zipf(1.2, len(rows))],
        }
    )
    whole = surveyed(frame, 5000)
    assert len(pickle.dumps(whole)) < 1.5 * len(pickle.dumps(surveyed(frame[:10_000], 5000)))
    with pytest.warns(UserWarning, match="'page' has too many levels|'oops' in row 39001") as said:
        *columns, price, page = schema_from(whole).columns
    assert len(said) == 2
    assert [column.kind for column in columns] == ["id", "id", "number", "text"]
    assert (price.kind, price.missing, page.kind) == ("number", ("oops",), "category")
    assert {f"p{number}" for number in range(1, 30)} <= set(page.levels)
