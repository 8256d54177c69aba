import gc
import weakref

import numpy as np
import polars as pl
import pytest
import scipy.sparse

from surefit.runtime.paging import Pager
from surefit.runtime.parts import summed
from surefit.runtime.run import Run
from surefit.table.views.binned import ROW_PADDING, binned_view
from surefit.table.views.target_statistics import level_statistics
from tests.support import dataset_of, in_parts, wavy


@summed(by_row=["factors"])
def weighted_sums(data, run, factors):
    return (factors * data.target) @ data.features.numbers


def test_paged_arrays_keep_their_cells_order_and_changes():
    pager, matrix = Pager(allowance=0), np.random.default_rng(0).normal(size=(4000, 30))
    sparse = scipy.sparse.csr_array(matrix)
    by_row, by_column, held = pager.paged((matrix, np.asfortranarray(matrix), sparse))
    assert by_row.flags.c_contiguous
    assert by_column.flags.f_contiguous
    assert not any(each.flags.owndata for each in (by_row, by_column, held.data))
    by_row += 1
    pager.release()
    np.testing.assert_array_equal(by_row, matrix + 1)
    np.testing.assert_array_equal(by_column, matrix)
    np.testing.assert_array_equal(held.toarray(), matrix)


def test_paged_arrays_leave_memory_once_released():
    pager = Pager(allowance=1 << 20)
    cells = pager.paged(np.ones(1 << 23))
    pager.release()
    assert cells.sum() == len(cells)
    touched = pager.resident_bytes
    pager.release()
    assert touched - pager.resident_bytes > 0.9 * cells.nbytes


def test_a_sum_over_parts_is_the_sum_over_rows_even_of_rows_of_rows():
    X, y = wavy(3000)
    whole, factors = dataset_of(X, y), np.arange(3000.0)
    parted = in_parts(whole, 10, 10, 1700)
    np.testing.assert_allclose(weighted_sums(parted, Run(), factors), factors * y @ X)
    first, second = np.arange(20, 3000, 2), np.array([0, 5, 5, 1400])
    rows, taken = first[second], parted.take(first).take(second)
    np.testing.assert_allclose(weighted_sums(taken, Run(), np.ones(4)), y[rows] @ X[rows])
    np.testing.assert_array_equal(taken.gathered(Run()).features.numbers, X[rows])


def test_a_stand_in_has_no_cells_to_read_by_mistake():
    parted = in_parts(dataset_of(*wavy(100)), 50)
    assert parted.features.numbers.shape == (100, 5)
    with pytest.raises(TypeError):
        parted.features.numbers[0]
    with pytest.raises(ValueError, match="in order"):
        parted.take(np.array([60, 3]))


def test_kept_state_is_built_once_and_dropped_with_its_handle():
    parts, built = in_parts(dataset_of(*wavy(100)), 50).parts, []

    def build():
        state = np.zeros(1)
        built.append(weakref.ref(state))
        return state

    def count(state):
        state += 1
        return state[0]

    kept = parts.build(build, keep=True)
    assert [kept.ask(Run(), count, kept) for _ in range(3)] == [2, 4, 6]
    del kept
    gc.collect()
    parts.ask(Run(), int)
    assert [each() for each in built] == [None, None]


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("rule", ["groups", "times", None])
def test_statistics_and_bins_are_the_same_in_parts(n_classes, rule):
    generator = np.random.default_rng(0)
    level, key = generator.integers(60, size=(2, 2000))
    table = pl.DataFrame({"x": generator.normal(size=2000), "level": [f"l{n}" for n in level]})
    target = (level + generator.integers(9, size=2000)) % (n_classes or 100)
    whole = dataset_of(table, target, n_classes, **({rule: key} if rule else {}))
    parted = in_parts(whole, 3, 1200)
    tables = [level_statistics(data, Run(), 0)[0].values for data in (whole, parted)]
    np.testing.assert_array_equal(*tables)
    pieces = parted.parts.collect(Run(), lambda own: own, binned_view(parted, Run()))
    bins = np.hstack([piece.dense[:, :-ROW_PADDING] for piece in pieces])
    np.testing.assert_array_equal(bins, binned_view(whole, Run()).dense[:, :-ROW_PADDING])


def test_each_parts_pages_are_handed_back_before_the_next_is_read(monkeypatch):
    data, releases = in_parts(dataset_of(*wavy(100)), 20, 40, 60), []
    monkeypatch.setattr(Pager, "release", lambda _: releases.append(None))
    assert data.parts.collect(Run(1), lambda _: len(releases), data) == [0, 1, 2, 3]


def test_a_users_array_does_not_keep_the_parts_alive():
    X, y = wavy(100)
    data = in_parts(dataset_of(X, y), 50)
    weighted_sums(data, Run(), y)
    host = weakref.ref(data.parts.host)
    del data
    gc.collect()
    assert host() is None
