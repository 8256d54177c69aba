"""Each estimator with its peers, set to do the same small amount of work."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import sklearn.svm
from sklearn import (
    calibration,
    compose,
    discriminant_analysis,
    ensemble,
    impute,
    linear_model,
    multiclass,
    pipeline,
    preprocessing,
)

import surefit
from benchmarks.data import Problem
from benchmarks.families import bayes, boosting, linear, neural, svm, trees
from benchmarks.families.linear import Makers
from benchmarks.harness import OURS
from benchmarks.width.tables import Table

_TREES, _ROUNDS, _ALPHA = 10, 5, 0.05
_FEW_ROWS = 500


class Lineup(NamedTuple):
    """`name` holds {} where a class's name has "Classifier" or "Regressor".

    native: the traits of a table that the peers take without an imputer or an encoder.
    unsuited: the traits of the tables that the method is not for.
    """

    name: str
    contenders: Callable[[Problem], Makers]
    native: tuple[str, ...] = ()
    unsuited: tuple[str, ...] = ()
    in_float32: bool = False
    takes_sparse: bool = True


def _least_squares(name: str, problem: Problem) -> Makers:
    """intelex forms a square matrix of the columns, which on wide tables is hopeless."""
    entries = dict(linear.exact_contenders(name, problem))
    if problem.X.shape[1] > len(problem.y):
        entries.pop("intelex", None)
    return entries


def _penalised(name: str, problem: Problem) -> Makers:
    entries = _least_squares(name, problem)
    return {each: partial(make, alpha=_ALPHA) for each, make in entries.items()}


def _polynomial(problem: Problem) -> Makers:
    def peer(last: type) -> Any:
        return pipeline.make_pipeline(preprocessing.PolynomialFeatures(include_bias=False), last())

    name = "LogisticRegression" if problem.n_classes else "LinearRegression"
    peers = {
        each: partial(peer, last) for each, last in linear.exact_contenders(name, problem).items()
    }
    ours = surefit.PolynomialClassifier if problem.n_classes else surefit.PolynomialRegression
    return peers | {OURS: ours}


def _discriminant(name: str, problem: Problem) -> Makers:
    """The other solvers form a covariance matrix, which on wide tables is hopeless."""
    is_narrow = problem.X.shape[1] < len(problem.y)
    other = "lsqr" if name.startswith("Linear") else "eigen"
    peer, solvers = getattr(discriminant_analysis, name), ["svd"] + [other] * is_narrow
    return {OURS: getattr(surefit, name)} | {each: partial(peer, solver=each) for each in solvers}


def _forests(problem: Problem) -> Makers:
    entries = trees.forests("scikit-learn", ensemble, problem)
    if linear.intel:
        import sklearnex.ensemble

        entries |= trees.forests("intelex", sklearnex.ensemble, problem)
    return {name: partial(make, n_estimators=_TREES) for name, make in entries.items()}


def _kernel_machines(problem: Problem) -> Makers:
    """On small problems LIBSVM itself can be the fastest."""
    plain = sklearn.svm.SVC if problem.n_classes else sklearn.svm.SVR
    is_small = len(problem.y) <= _FEW_ROWS * max(1, problem.n_classes)
    return svm.kernel_contenders(1.0, problem) | ({"scikit-learn": plain} if is_small else {})


def _linear_machines(problem: Problem) -> Makers:
    loss = "squared_hinge" if problem.n_classes else "epsilon_insensitive"
    return svm.linear_contenders(loss, problem)


def _wrapped(name: str, peer: Callable[[Any], Any], problem: Problem) -> Makers:
    """Both sides wrap their own logistic regression."""
    inner = linear.exact_contenders("LogisticRegression", problem)
    return {
        OURS: lambda: getattr(surefit, name)(inner[OURS]()),
        "scikit-learn": lambda: peer(linear_model.LogisticRegression()),
    }


_NETWORKS = Lineup("MLP{}", partial(neural.contenders, (64, 64), 200), in_float32=True)
_FOR_BOTH = [
    Lineup("DecisionTree{}", trees.single_trees, ("missing",), ("tall",)),
    Lineup("RandomForest{}", _forests, ("missing",), ("tall",)),
    Lineup(
        "GradientBoosting{}", partial(boosting.contenders, rounds=_ROUNDS), ("missing", "words")
    ),
    _NETWORKS._replace(unsuited=("tall",)),
]
_NO_EXPANSION = ("wide", "sparse", "words", "missing", "classes", "tall")
_CLASSIFIERS = [
    Lineup("LogisticRegression", partial(linear.exact_contenders, "LogisticRegression")),
    Lineup("PolynomialClassifier", _polynomial, unsuited=_NO_EXPANSION),
    *(
        Lineup(name, partial(_discriminant, name), unsuited=unsuited, takes_sparse=False)
        for name, unsuited in (
            ("LinearDiscriminantAnalysis", ("sparse",)),
            ("QuadraticDiscriminantAnalysis", ("sparse", "wide", "words")),
        )
    ),
    Lineup("NaiveBayes", bayes.naive_contenders, takes_sparse=False),
    Lineup("SVC", _kernel_machines, unsuited=("tall",)),
    Lineup("LinearSVC", _linear_machines),
    Lineup("Perceptron", svm.perceptron_contenders),
    *(
        Lineup(name, partial(_wrapped, name, peer), unsuited=unsuited)
        for name, peer, unsuited in (
            ("OneVsRestClassifier", multiclass.OneVsRestClassifier, ("tall",)),
            ("OneVsOneClassifier", multiclass.OneVsOneClassifier, ("tall", "classes")),
            (
                "CalibratedClassifier",
                partial(calibration.CalibratedClassifierCV, ensemble=False),
                ("tall",),
            ),
        )
    ),
]
_REGRESSORS = [
    *(Lineup(name, partial(_least_squares, name)) for name in ("LinearRegression", "Ridge")),
    *(Lineup(name, partial(_penalised, name)) for name in ("Lasso", "ElasticNet")),
    Lineup("PolynomialRegression", _polynomial, unsuited=_NO_EXPANSION),
    Lineup("SVR", _kernel_machines, unsuited=("tall",)),
    Lineup("LinearSVR", _linear_machines, unsuited=("tall",)),
]
CLASSIFIERS, REGRESSORS = (
    [lineup._replace(name=lineup.name.format(task)) for lineup in (*own, *_FOR_BOTH)]
    for task, own in (("Classifier", _CLASSIFIERS), ("Regressor", _REGRESSORS))
)


def _behind(step: Callable[[], Any], make: Callable[[], Any]) -> Any:
    return pipeline.make_pipeline(step(), make())


def contenders_on(table: Table, lineup: Lineup, problem: Problem) -> Makers:
    """Peers that cannot take gaps or words get scikit-learn's imputer or encoder in front."""
    entries = dict(lineup.contenders(problem))
    # The bare PyTorch loop takes only complete arrays, and LightGBM no words from polars.
    if table.traits - {"wide", "classes", "tall"}:
        entries = {name: make for name, make in entries.items() if "PyTorch" not in name}
    if {"words", "polars"} <= table.traits:
        entries = {name: make for name, make in entries.items() if "LightGBM" not in name}
    needs = table.traits - set(lineup.native)
    if "missing" in needs:
        step: Callable[[], Any] = impute.SimpleImputer
    elif "words" in needs:
        # Trees are fastest on a column of codes; other learners need one column a level.
        encoder = (
            preprocessing.OrdinalEncoder()
            if lineup.native
            else preprocessing.OneHotEncoder(sparse_output=lineup.takes_sparse)
        )
        words = list(problem.X.columns[:-3])
        step = partial(compose.make_column_transformer, (encoder, words), remainder="passthrough")
    else:
        return entries
    return {
        name: make if name == OURS else partial(_behind, step, make)
        for name, make in entries.items()
    }
