from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from surefit.core.errors import ModelFileError
from surefit.runtime.run import Run
from surefit.table.features import encode
from surefit.table.views.binned import binned_view
from surefit.table.views.design import design_view
from surefit.table.views.moments import column_moments
from surefit.table.views.target_statistics import level_statistics
from tests.support import dataset_of

pytestmark = pytest.mark.kernels


def binned(X, max_bins=255):
    return binned_view(dataset_of(X, np.zeros(X.shape[0])), Run(), max_bins)


@given(st.integers(0, 999), st.integers(2, 255), st.sampled_from("CF"), st.sampled_from("fd"))
def test_bins_match_searchsorted(seed, max_bins, order, dtype):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(generator.integers(1, 700), 4)) * [1, 3, 1e30, 1e-30]
    X[:, 1] = X[:, 1].round()
    X[generator.random(X.shape) < 0.1] = np.nan
    X = np.array(X, dtype, order=order)
    view = binned(X, max_bins)
    for values, edges, bins in zip(X.T, view.binner.number_edges, view.dense, strict=True):
        expected = np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))
        np.testing.assert_array_equal(bins[: len(X)], expected)
    assert (view.n_bins <= max_bins + 1).all()


def test_few_distinct_values_each_get_a_bin_however_close():
    values = np.array([1.0, np.nextafter(1, 2), 2, 1.7e9, 1.7e9 + 1, 1.7e308])
    assert binned(values[:, None]).dense[0, :6].tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("origin", "unit"), [(1.7e9, 1), (0, 1e200), (0, 1e-200)])
def test_bins_are_exact_where_float32_cannot_tell_the_edges_apart(origin, unit):
    values = origin + unit * np.arange(-100, 100)
    assert binned(values[:, None]).dense[0, :200].tolist() == list(range(1, 201))


def test_edges_without_an_end_are_refused():
    binner = binned(np.eye(3)).binner
    with pytest.raises(ModelFileError):
        replace(binner, number_edges=np.zeros_like(binner.number_edges))


def test_a_much_repeated_value_leaves_the_bins_to_the_rest():
    values = np.where(np.arange(50_000) % 50, 0, np.arange(50_000.0))
    assert binned(values[:, None]).n_bins[0] > 240


@given(st.integers(0, 999), st.integers(2, 255))
def test_sparse_bins_keep_the_order_of_values_and_give_zero_its_own(seed, max_bins):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(600, 4)) * (generator.random((600, 4)) < [0.02, 0.5, 0.9, 2])
    view = binned(scipy.sparse.csr_array(X), max_bins)
    cut = view.binner.sparse
    bins = np.where(X[:, cut.columns] == 0, cut.zero_bins, view.sparse.toarray())
    for values, found, zero_bin in zip(X.T[cut.columns], bins.T, cut.zero_bins, strict=True):
        assert (np.diff(found[np.argsort(values)].astype(int)) >= 0).all()
        assert values.all() or ((found == zero_bin) == (values == 0)).all()
    assert (bins < view.n_bins).all()


def test_a_view_is_built_once():
    data = dataset_of(np.eye(3), np.zeros(3))
    assert binned_view(data, Run(), 255) is binned_view(data, Run(), 255)


@pytest.mark.parametrize("rule", ["shuffled", "groups", "times"])
def test_target_statistics_cannot_see_the_rows_that_the_split_rule_hides(rule):
    # A level's rows share a target, a group and a time. Other levels say nothing about them.
    level = np.arange(4000) // (1 if rule == "shuffled" else 4)
    target = np.random.default_rng(0).normal(size=4000)[level]
    table = pl.DataFrame({"level": pl.Series(level).cast(pl.String).cast(pl.Categorical)})
    data = dataset_of(table, target, **({} if rule == "shuffled" else {rule: level}))
    for_new_rows, out_of_fold = level_statistics(data, Run(), 0)
    np.testing.assert_allclose(out_of_fold[0], 0, atol=1e-12)
    assert np.corrcoef(for_new_rows.look_up(data.features)[0], target)[0, 1] > 0.99


def test_moments_match_numpy_far_from_zero_and_across_shards():
    generator = np.random.default_rng(0)
    X, weights = generator.normal(size=(3000, 400)), generator.uniform(0.1, 2, 3000)
    X[:, 0] += 1e9
    X[:, 1], X[::3, 2] = 0.1, np.nan
    moments = column_moments(X, weights, Run())
    masked = np.ma.masked_invalid(X - np.nan_to_num(X[1]))
    mean = np.ma.average(masked, axis=0, weights=weights)
    spread = np.sqrt(np.ma.average((masked - mean) ** 2, axis=0, weights=weights))
    np.testing.assert_allclose(moments.mean, mean + X[1], rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(moments.spread, spread, rtol=1e-7)
    assert moments.spread[1] == 0
    assert np.flatnonzero(moments.has_missing).tolist() == [2]


def test_the_design_fills_gaps_flags_them_and_averages_an_unseen_level():
    table = pl.DataFrame({"x": [1.0, None, 3.0, 8.0], "c": ["a", "b", "a", "a"]})
    data = dataset_of(table, np.zeros(4))
    encoder, design = design_view(data, Run())
    schema = data.features.schema
    assert encoder.term_names(schema) == ["x", "x is missing", "c = a", "c = b"]
    assert design.dense[:2].tolist() == [[1, 0, 1, 0], [4, 1, 0, 1]]
    new_row = encode(schema, pl.DataFrame({"x": [2.0], "c": ["z"]}))
    assert encoder.encode(new_row).dense.tolist() == [[2, 0, 0.75, 0.25]]


def test_complete_numbers_are_not_copied():
    X = np.random.default_rng(0).normal(size=(10, 3))
    assert np.shares_memory(design_view(dataset_of(X, X[:, 0]), Run()).design.dense, X)


def test_each_level_of_several_categories_gets_its_own_term():
    generator = np.random.default_rng(0)
    table = pl.DataFrame(
        {name: generator.choice([*name, ""], 200) for name in ("ab", "cde", "fghi")}
    ).with_columns(pl.all().replace("", None))
    data = dataset_of(table, np.zeros(200))
    encoder, design = design_view(data, Run())
    expected = [
        table[name].eq_missing(level).to_numpy()
        for name in table.columns
        for level in (None, *name)
    ]
    np.testing.assert_array_equal(design.dense.T, expected)
    np.testing.assert_array_equal(
        encoder.encode(data.features.take(slice(5, 9))).dense, design.dense[5:9]
    )
