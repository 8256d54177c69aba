"""Discriminant analysis and naive Bayes, against each of scikit-learn's solvers."""

from functools import partial
from typing import Any

import scipy.sparse
from sklearn import discriminant_analysis, naive_bayes

import surefit
from benchmarks.data import Problem
from benchmarks.families.linear import Makers, correlated, real_cases, synthetic_case, word_counts
from benchmarks.harness import OURS, Options, run_cases

_MOST_WARM_UP_ROWS = 300


def _warmable(peer: type) -> type:
    """The few rows that warm a contender up give singular covariances, which these peers refuse."""

    class Warmable(peer):
        def fit(self, X: Any, y: Any) -> Any:
            if len(y) <= _MOST_WARM_UP_ROWS:
                self.set_params(solver="eigen", shrinkage=0.5)
            return super().fit(X, y)

    return Warmable


def _discriminant(name: str, solvers: tuple[str, ...], problem: Problem) -> Makers:
    peer = _warmable(getattr(discriminant_analysis, name))
    return {OURS: getattr(surefit, name)} | {each: partial(peer, solver=each) for each in solvers}


def naive_contenders(problem: Problem) -> Makers:
    peer = naive_bayes.MultinomialNB if scipy.sparse.issparse(problem.X) else naive_bayes.GaussianNB
    return {OURS: surefit.NaiveBayes, peer.__name__: peer}


def main(options: Options) -> None:
    families = {
        "LDA": partial(_discriminant, "LinearDiscriminantAnalysis", ("svd", "lsqr", "eigen")),
        "QDA": partial(_discriminant, "QuadraticDiscriminantAnalysis", ("svd", "eigen")),
        "naive Bayes": naive_contenders,
    }
    shapes = [(500_000, 28, 2), (50_000, 200, 5), (5000, 28, 2)]
    for name, contenders in families.items():
        cases = [synthetic_case(correlated, contenders, *shape) for shape in shapes]
        cases += real_cases(contenders, "letter", "satellite")
        if contenders is naive_contenders:
            cases += [synthetic_case(word_counts, contenders, 100_000, 20_000, n) for n in (2, 10)]
        run_cases(name, cases, options)
