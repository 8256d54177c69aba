"""What users do with a model besides predicting: keep it, summarise it, explain it, report it."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import statsmodels.api as sm
from sklearn import ensemble, inspection, model_selection, tree

import surefit
from benchmarks.data import Problem
from benchmarks.families.explain import peer_contributions
from benchmarks.harness import OURS, Options
from benchmarks.width.gaps import Gap, Work, measure
from benchmarks.width.lineups import CLASSIFIERS, contenders_on
from benchmarks.width.tables import TABLES, Table

Works = Mapping[str, Work]
_EXPLAINED_ROWS, _SHUFFLES = 200, 5
_BOOSTER = "GradientBoostingClassifier"


@cache
def _fitted(name: str, table: Table) -> tuple[Problem, dict[str, Any]]:
    lineup = next(each for each in CLASSIFIERS if each.name == name)
    problem = table.make(table.n_classes)
    makers = contenders_on(table, lineup, problem)
    return problem, {each: make().fit(problem.X, problem.y) for each, make in makers.items()}


def _pickle(model: Any, path: Path) -> None:
    path.write_bytes(pickle.dumps(model))


def _unpickle(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def _saving(name: str, folder: Path, table: Table) -> Works:
    return {
        each: partial(surefit.save if each == OURS else _pickle, model, folder / each)
        for each, model in _fitted(name, table)[1].items()
    }


def _loading(name: str, folder: Path, table: Table) -> Works:
    saving = _saving(name, folder, table)
    for save in saving.values():
        save()
    return {
        each: partial(surefit.load if each == OURS else _unpickle, folder / each) for each in saving
    }


def _contributions(form: str, table: Table) -> Works:
    """The peers give an array, which is our `values`."""
    problem, models = _fitted(_BOOSTER, table)
    rows = problem.X_test[:_EXPLAINED_ROWS]
    peers = {
        name: partial(peer_contributions, models[name], rows) for name in ("LightGBM", "XGBoost")
    }
    return peers | {OURS: lambda: getattr(models[OURS].explain(rows), form)}


def _importance(table: Table) -> Works:
    """Both functions shuffle the columns of our booster, which predicts fastest."""
    problem, models = _fitted(_BOOSTER, table)
    rows = problem.X_test[:_EXPLAINED_ROWS], problem.y_test[:_EXPLAINED_ROWS]
    peer = partial(inspection.permutation_importance, scoring="neg_log_loss", n_repeats=_SHUFFLES)
    return {
        OURS: partial(models[OURS].importance, *rows),
        "scikit-learn": partial(peer, models[OURS], *rows),
    }


def _dependence(table: Table) -> Works:
    problem, models = _fitted(_BOOSTER, table)
    X, last = problem.X_test, problem.X.shape[1] - 1
    ours = partial(models[OURS].partial_dependence, X, last)
    peer = partial(inspection.partial_dependence, method="brute", grid_resolution=len(ours().frame))
    return {OURS: ours, "scikit-learn": partial(peer, models[OURS], X, [last])}


def _summary(n_classes: int, errors: str, table: Table) -> Works:
    """From the rows to the text, fit included."""
    X, y = table.make(n_classes)[:2]
    ours = (
        partial(surefit.LogisticRegression, float("inf")) if n_classes else surefit.LinearRegression
    )
    peer, kind = sm.Logit if n_classes else sm.OLS, errors.replace("classical", "nonrobust")
    return {
        OURS: lambda: str(ours().fit(X, y).summary(X, y, errors=errors)),
        "statsmodels": lambda: str(
            peer(y, sm.add_constant(X)).fit(cov_type=kind, disp=0).summary()
        ),
    }


def _pruning(table: Table) -> Works:
    X, y = table.make(table.n_classes)[:2]
    return {
        name: partial(library.DecisionTreeClassifier().cost_complexity_pruning_path, X, y)
        for name, library in ((OURS, surefit), ("scikit-learn", tree))
    }


def _rules(table: Table) -> Works:
    models = _fitted("DecisionTreeClassifier", table)[1]
    peer = models["scikit-learn"]
    return {
        OURS: lambda: str(models[OURS].rules()),
        "scikit-learn": partial(tree.export_text, peer, max_depth=peer.get_depth()),
    }


def _threshold(table: Table) -> Works:
    """Both wrap our logistic regression."""
    X, y = table.make(2)[:2]
    inner = surefit.LogisticRegression()
    return {
        OURS: partial(surefit.CostSensitiveClassifier(inner, threshold={"recall": 0.8}).fit, X, y),
        "scikit-learn": partial(model_selection.TunedThresholdClassifierCV(inner).fit, X, y),
    }


def _intervals(table: Table) -> Works:
    """The nearest thing in scikit-learn is a booster for each end."""
    X, y, X_test = table.make(0)[:3]
    ours = surefit.ConformalRegressor(surefit.Ridge())
    booster = partial(ensemble.HistGradientBoostingRegressor, "quantile", max_iter=30)
    return {
        OURS: lambda: ours.fit(X, y).predict_interval(X_test),
        "scikit-learn": lambda: [
            booster(quantile=end).fit(X, y).predict(X_test) for end in (0.05, 0.95)
        ],
    }


def _search(table: Table) -> Works:
    """At most twelve settings of our logistic regression on each side."""
    X, y = table.make(table.n_classes)[:2]
    inner, space = surefit.LogisticRegression(), {"C": [2.0**power for power in range(-20, 5)]}
    return {
        OURS: partial(surefit.GeneticSearchCV(inner, space, population=4, generations=3).fit, X, y),
        "scikit-learn": partial(
            model_selection.RandomizedSearchCV(inner, space, n_iter=12, random_state=0).fit, X, y
        ),
    }


def job_gaps(options: Options) -> Iterator[Gap]:
    plain = ("tall",) * options.quick + ("polars", "pandas")
    complete = (*plain, "words", "missing", "sparse")
    with tempfile.TemporaryDirectory() as folder:
        # Each job, with the traits of the tables that it skips.
        jobs: dict[str, tuple[Callable[[Table], Works], tuple[str, ...]]] = {
            f"{verb} {name}": (partial(job, name, Path(folder)), (*plain, "tall"))
            for name in ("LogisticRegression", "RandomForestClassifier", _BOOSTER)
            for verb, job in (("save", _saving), ("load", _loading))
        }
        jobs |= {
            f"{model} summary, {errors}": (
                partial(_summary, n_classes, errors),
                (*complete, "wide", "classes"),
            )
            for model, n_classes in (("least-squares", 0), ("logistic", 2))
            for errors in ("classical", "HC0")
        }
        jobs |= {
            "contributions": (partial(_contributions, "contributions"), ("tall", "polars")),
            "contributions as an array": (partial(_contributions, "values"), (*plain, "tall")),
            "importance": (_importance, ("tall", "wide", "sparse", "classes", "polars")),
            "partial dependence": (_dependence, ("tall", "sparse", "missing", "polars", "wide")),
            "pruning path": (_pruning, (*complete, "tall")),
            "rules": (_rules, (*complete, "tall")),
            "threshold": (_threshold, (*complete, "tall", "classes", "wide")),
            "intervals": (_intervals, (*complete, "tall", "classes", "wide")),
            "search": (_search, (*complete, "tall", "classes", "wide")),
        }
        for name, (job, skipped) in jobs.items():
            for table in TABLES:
                case = f"{name}, {table.name}"
                if options.only in f"jobs, {case}" and table.traits.isdisjoint(skipped):
                    yield measure(case, job(table), options.repeats)
