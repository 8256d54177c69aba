"""The compiled loops of the kernel machines, each beside an obvious twin."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.metrics.pairwise import pairwise_kernels

from surefit.core.errors import ModelFileError
from surefit.learners.svm.exact import smo
from surefit.learners.svm.exact.row_cache import RowCache
from surefit.learners.svm.exact.solver import Limits, Solution, solve
from surefit.learners.svm.kernel.model import SparseRows
from surefit.learners.svm.matrices.functions import KernelFunction
from surefit.learners.svm.matrices.matrix import ComputedMatrix, StoredMatrix
from surefit.learners.svm.problem import Problem
from surefit.learners.svm.scaling import Scaling
from surefit.runtime.run import Run
from surefit.table.views.design import Design

pytestmark = pytest.mark.kernels
RUN = Run(1)


def matrix_and_truth(name, n_rows, n_dense, n_sparse):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(n_rows, n_dense + n_sparse))
    X[:, n_dense:] *= generator.random((n_rows, n_sparse)) < 0.3
    design = Design(X[:, :n_dense], scipy.sparse.csr_array(X[:, n_dense:]) if n_sparse else None)
    function = KernelFunction(name, 0.2, 3, 0.5, Scaling.none(n_dense), np.arange(n_sparse))
    truth = pairwise_kernels(X, metric=name, filter_params=True, gamma=0.2, degree=3, coef0=0.5)
    return ComputedMatrix(function.link, function.points(design, np.float32, RUN)), truth


@pytest.mark.parametrize("name", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("shape", [(1, 1, 0), (37, 7, 0), (210, 3, 9), (16, 0, 5)])
def test_blocks_and_sums_of_any_shape(name, shape):
    computed, truth = matrix_and_truth(name, *shape)
    generator = np.random.default_rng(1)
    rows, columns = (generator.integers(0, shape[0], count) for count in (13, 35))
    weights, expected = generator.normal(size=13), truth[np.ix_(rows, columns)]
    close = {"rtol": 1e-5, "atol": 2e-5}
    for matrix in (computed, computed.stored(RUN)):
        np.testing.assert_allclose(matrix.block(rows, columns, RUN), expected, **close)
        np.testing.assert_allclose(
            matrix.mixed(rows, weights, columns, RUN), weights @ expected, **close
        )


@pytest.mark.parametrize("n_bytes", [0, 2000, 10**6])
def test_the_cache_changes_no_sum(n_bytes):
    matrix, truth = matrix_and_truth("rbf", 90, 4, 0)
    members, generator = np.arange(10, 80), np.random.default_rng(0)
    cache = RowCache(matrix, members, n_bytes)
    for count in [*range(1, 30)] * 2:
        positions, weights = generator.permutation(70)[:count], generator.normal(size=count)
        cache.add_rows(positions, weights, weights > 0, sums := np.zeros(70), RUN)
        np.testing.assert_allclose(sums, weights @ truth[members[positions]][:, members], atol=1e-5)


@pytest.mark.parametrize("levels", [2, 10**6])
def test_the_working_set_holds_the_worst_pair_and_no_row_twice(levels):
    generator = np.random.default_rng(0)
    problem = Problem(np.zeros(900), -np.ones(900), np.ones(900), 0.0)
    coefficients = generator.choice([-1.0, 0.3, 1.0], 900)
    residuals, slopes = generator.integers(0, levels, 900) / levels, np.empty((2, 900))
    highest, lowest, _ = smo.survey(problem, coefficients, residuals, slopes)
    assert (highest, lowest) == (
        residuals[coefficients < 1].max(),
        residuals[coefficients > -1].min(),
    )
    scratch, chosen = (np.zeros(900, bool), np.empty(smo.N_LEVELS + 1, int)), np.empty(64, int)
    count = smo.choose_working_set(slopes, highest, lowest, 40, np.arange(99), *scratch, chosen)
    assert len(set(chosen[:count])) == count > 40
    assert slopes[:, chosen[:count]].max(axis=1).tolist() == [highest, -lowest]


@pytest.mark.parametrize("is_read_in_place", [False, True])
@pytest.mark.parametrize("n_rows", [2, 17, 700, 1300])
def test_the_solver_needs_only_a_matrix(n_rows, is_read_in_place):
    computed, gram = matrix_and_truth("rbf", n_rows, 3, 0)
    matrix = computed.stored(RUN) if is_read_in_place else StoredMatrix(gram.astype(np.float32))
    rows = np.arange(n_rows)
    assert (matrix.ready_block(rows) is not None) == is_read_in_place
    assert matrix.ready_block(rows[::-1]) is None
    gram = matrix.block(rows, rows, RUN)
    target = np.random.default_rng(0).normal(size=n_rows)
    problem = Problem(target, np.full(n_rows, -2.0), np.full(n_rows, 2.0), 0.1)
    start, limits = Solution.zero(problem), Limits(1e-6, 10**7, 10**6)
    found = solve(matrix, rows, problem, start, limits, RUN)
    errors, coefficients = target - gram @ found.coefficients - found.intercept, found.coefficients
    assert abs(coefficients.sum()) < 1e-10
    assert (np.abs(errors[np.abs(coefficients) < 2]) < 0.1 + 2e-6).all()
    assert ((errors * np.sign(coefficients))[coefficients != 0] > 0.1 - 2e-6).all()


@pytest.mark.parametrize(
    ("starts", "positions"), [([0, 3], [0, 1]), ([0, 2], [0, 5]), ([0, 3, 2], [0, 1]), ([], [])]
)
def test_weights_that_point_outside_their_arrays_are_refused(starts, positions):
    with pytest.raises(ModelFileError):
        SparseRows(np.array(starts, int), np.array(positions, int), np.ones(len(positions)), 5)


@pytest.mark.parametrize("name", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("n_rows", [1, 16, 37])
def test_a_lone_column(name, n_rows):
    matrix, truth = matrix_and_truth(name, n_rows, 7, 0)
    first = matrix_and_truth(name, 1, 7, 0)[0].points
    np.testing.assert_allclose(matrix.lone_column(first), truth[0], rtol=1e-5, atol=2e-5)
