"""One file, so that its tests share one cluster."""

import contextlib
import importlib
import itertools
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, r2_score

import surefit
from surefit.cluster.collections import DaskTable
from surefit.cluster.connection import connected
from surefit.cluster.host import ClusterHost
from surefit.cluster.jobs import Jobs
from surefit.core.errors import ClusterError, InputError
from surefit.estimators.partitions import computed, predicted_beside
from surefit.runtime.parts import StateLost
from surefit.runtime.run import Run, Stopped
from surefit.table.large.sizes import streaming
from tests.support import assert_same_trees, mixed_table, wavy


@pytest.fixture(scope="module")
def frame():
    table, signal = mixed_table(9000)
    labels = np.where(signal > 0.5, "yes", "no")
    # Sorted, so that each partition lacks most of the levels.
    frame = table.to_pandas().assign(amount=signal, label=labels).sort_values("many")
    return frame.reset_index(drop=True)


def inputs(frame):
    return frame.drop(columns=["amount", "label"])


def booster():
    return surefit.GradientBoostingClassifier(learning_rate=0.5, n_iter_no_change=2)


def kill_a_worker(client):
    os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)


def killing_at(monkeypatch, client, *question_numbers):
    ask, counter, killed = ClusterHost.ask, itertools.count(), []

    def ask_or_kill(*arguments):
        if (number := next(counter)) in question_numbers:
            kill_a_worker(client)
            killed.append(number)
        return ask(*arguments)

    monkeypatch.setattr(ClusterHost, "ask", ask_or_kill)
    return killed


@pytest.mark.parametrize("client", [3, 2, 1], indirect=True)
def test_any_number_of_workers_learns_what_one_machine_does(client, frame):
    lazy = dd.from_pandas(frame, npartitions=5)
    model, expected = (booster().fit(inputs(each), each["label"]) for each in (lazy, frame))
    assert_same_trees(model.model_, expected.model_)
    assert model.schema_.categories[1].levels == expected.schema_.categories[1].levels
    assert model.classes_.tolist() == ["no", "yes"]
    for linear, target in (
        (surefit.LinearRegression(), "amount"),
        (surefit.Lasso("cv"), "amount"),
        (surefit.LogisticRegression(), "label"),
        (surefit.LinearDiscriminantAnalysis(), "label"),
    ):
        model, expected = (clone(linear).fit(inputs(each), each[target]) for each in (lazy, frame))
        np.testing.assert_allclose(model.coef_, expected.coef_, rtol=0, atol=1e-8)
    for bayes in (surefit.NaiveBayes(), surefit.QuadraticDiscriminantAnalysis()):
        pair = (clone(bayes).fit(inputs(each), each["label"]) for each in (lazy, frame))
        np.testing.assert_allclose(*(each.predict_proba(frame) for each in pair), atol=1e-8)


def test_a_killed_worker_costs_time_and_not_the_trees(client, frame, monkeypatch):
    lazy, killed = dd.from_pandas(frame, npartitions=4), killing_at(monkeypatch, client, 1, 60)
    model = booster().fit(inputs(lazy), lazy["label"])
    assert killed == [1, 60]
    assert_same_trees(model.model_, booster().fit(inputs(frame), frame["label"]).model_)


@pytest.mark.parametrize("is_direct", [None, False])
def test_an_iterative_fit_starts_again_after_a_loss(client, frame, monkeypatch, is_direct):
    client.direct_to_workers = is_direct
    lazy, killed = dd.from_pandas(frame, npartitions=4), killing_at(monkeypatch, client, 7)
    model, expected = (
        surefit.LogisticRegression().fit(inputs(each), each["label"]) for each in (lazy, frame)
    )
    assert killed
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=0, atol=1e-8)


def test_no_rows_go_missing_when_a_recovery_is_cut_short(client, frame):
    table = DaskTable(dd.from_pandas(inputs(frame), npartitions=4), (), Run())
    features = table.features(table.schema(keep_numbers=True))
    host, load = features.parts.host, features.parts.host._load

    def out_of_time(*_):
        host._load = load
        raise Stopped

    host._load = out_of_time
    kill_a_worker(client)
    with pytest.raises(Stopped):
        features.gathered(Run())
    np.testing.assert_array_equal(features.gathered(Run()).numbers, frame[list("abcd")])


def test_each_fit_hears_that_what_it_kept_is_lost(client, frame):
    table = DaskTable(dd.from_pandas(inputs(frame), npartitions=4), (), Run())
    parts = table.features(table.schema(keep_numbers=True)).parts
    states = [parts.build(list, keep=True) for _ in range(2)]
    assert [parts.ask(Run(), len, state) for state in states] == [0, 0]
    kill_a_worker(client)
    for state in states:
        with pytest.raises(StateLost):
            parts.ask(Run(), len, state)


def test_a_failure_in_the_parts_is_not_raised_again_by_the_next_question(client, frame):
    table = DaskTable(dd.from_pandas(inputs(frame), npartitions=4), (), Run())
    features = table.features(table.schema(keep_numbers=True))
    with pytest.raises(ZeroDivisionError):
        features.parts.ask(Run(), lambda: 1 / 0)
    assert features.parts.ask(Run(), lambda part: part.n_rows, features) == len(frame)


def test_a_client_need_not_be_the_default_one(three_workers, frame):
    options = {"drop": "label", "models": "Ridge"}
    with streaming(large_cells=20_000):
        expected = surefit.train(frame, "amount", **options)
        with contextlib.closing(distributed.Client(three_workers, set_as_default=False)) as client:
            model = surefit.train(frame, "amount", cluster=client, **options)
    np.testing.assert_allclose(model.predict(frame), expected.predict(frame), atol=1e-8)


def test_a_time_limit_that_ends_while_rows_are_loaded_leaves_the_baseline(client, frame):
    for table in (frame, dd.from_pandas(frame, npartitions=3)):
        with streaming(large_cells=20_000):
            model = surefit.train(table, "label", time_limit=1e-6, cluster=client)
        assert model.leaderboard_.winner.name == "Baseline"


@pytest.mark.parametrize("client", [1], indirect=True)
def test_work_that_ran_out_of_time_frees_its_worker(client):
    def endless(started, run):
        started.set()
        for _ in range(3000):
            run.check()
            time.sleep(0.01)
        distributed.Event("ran to its end").set()

    jobs, started = Jobs(client), distributed.Event()
    abandoned = [jobs.start(endless, started)]
    assert started.wait(60)
    with pytest.raises(Stopped):
        jobs.results(abandoned, Run(deadline=0))
    assert jobs.results([jobs.start(lambda run: 7)], Run()) == [7]
    assert not distributed.Event("ran to its end").is_set()


def test_a_value_is_sent_again_if_a_worker_dies_as_it_arrives(client, monkeypatch):
    def fail_once(*_, **__):
        monkeypatch.undo()
        raise distributed.comm.CommClosedError

    monkeypatch.setattr(client, "scatter", fail_once)
    assert list(Jobs(client).map(abs, [-1, -2])) == [1, 2]


def test_a_lost_scheduler_is_not_blamed_on_a_learner(frame, tmp_path):
    def start(role):
        quiet = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
        line = f"-m dask {role} --scheduler-file address.json {quiet}"
        process = stack.enter_context(
            subprocess.Popen([sys.executable, *line.split()], cwd=tmp_path)
        )
        stack.callback(process.kill)
        return process

    with contextlib.ExitStack() as stack:
        scheduler, _ = start("scheduler --port 0"), start("worker --no-nanny")
        client = distributed.Client(scheduler_file=str(tmp_path / "address.json"))
        stack.enter_context(client).wait_for_workers(1, timeout=60)

        def kill_it(progress):
            if "Ridge" in progress:
                scheduler.kill()

        with pytest.raises(ClusterError, match="connection to the Dask scheduler was lost"):
            surefit.train(frame, "amount", models="Ridge", cluster=client, on_progress=kill_it)


def test_a_dask_frame_is_scored_like_any_other(frame):
    lazy = dd.from_pandas(frame, npartitions=2)
    for model, name in ((surefit.Ridge(), "amount"), (surefit.NaiveBayes(), "label")):
        metric = r2_score if name == "amount" else accuracy_score
        expected = metric(frame[name], model.fit(inputs(frame), frame[name]).predict(frame))
        assert model.score(lazy, lazy[name]) == pytest.approx(expected)


@pytest.fixture
def restless():
    """y = a - b, in a frame that has its rows in another order each time, as a merge leaves it."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
    lazy = dd.from_pandas(frame.assign(y=frame["a"] - frame["b"]), npartitions=4)
    lazy = lazy.map_partitions(lambda part: part.sample(frac=1, ignore_index=True))
    return lazy[["a", "b"]], lazy["y"]


def test_rows_stay_with_their_targets_in_a_frame_of_no_fixed_order(restless):
    X, y = restless
    wrapper = surefit.GeneticSearchCV(surefit.LinearRegression(), {"random_state": [0]}).fit(X, y)
    model = wrapper.best_estimator_
    np.testing.assert_allclose(model.coef_, [1, -1])
    assert wrapper.score(X, y) == pytest.approx(1)
    assert model.score(X, y) == pytest.approx(1)
    assert model.importance(X, y).frame["importance"].min() > 1
    rows, predicted, truth, weights = predicted_beside(model, X, y, None)
    np.testing.assert_allclose(predicted, truth, atol=1e-12)
    assert rows.index.equals(truth.index)
    assert weights is None
    stump = surefit.DecisionTreeRegressor(max_depth=1).fit(*computed(X, y))
    assert stump.candidate_splits(X, y)["variance_reduction"].max() > 0.5
    assert stump.cost_complexity_pruning_path(X, y).ccp_alphas[-1] > 0.5


def test_a_linear_summary_and_path_take_dask_frames(restless):
    X, y = restless
    lazy = X.assign(y=y + X["a"] ** 2)
    X, y, whole = lazy[["a", "b"]], lazy["y"], lazy.compute()
    here = whole[["a", "b"]], whole["y"]
    model = surefit.LinearRegression().fit(*here)
    found, expected = (model.summary(*rows, errors="robust").table for rows in ((X, y), here))
    np.testing.assert_allclose(found["std_error"], expected["std_error"], rtol=1e-9)
    assert model.diagnostics(X, y).vif == pytest.approx(model.diagnostics(*here).vif)
    lasso = surefit.Lasso([0.1, 0.01])
    np.testing.assert_allclose(lasso.path(X, y).coefficients, lasso.path(*here).coefficients)


def test_lazy_predictions_are_those_of_the_fit_at_the_time(frame):
    model = surefit.Ridge().fit(inputs(frame), frame["amount"])
    lazy, expected = model.predict(dd.from_pandas(frame, npartitions=2)), model.predict(frame)
    model.fit(inputs(frame), -frame["amount"])
    np.testing.assert_allclose(lazy.compute(), expected)


@pytest.mark.parametrize(
    "wrapper",
    [
        surefit.CalibratedClassifier(LogisticRegression()),
        surefit.OneVsRestClassifier(surefit.LogisticRegression()),
        surefit.GeneticSearchCV(LogisticRegression(), {"C": [1, 2]}),
    ],
)
def test_wrappers_predict_lazily_too(frame, wrapper):
    X, lazy = frame[["a", "c"]], dd.from_pandas(frame[["a", "c"]], npartitions=3)
    answer = wrapper.fit(X, frame["label"]).predict_proba(lazy[lazy.index.to_series() >= 4000])
    assert isinstance(answer, da.Array)
    np.testing.assert_allclose(answer.compute(), wrapper.predict_proba(X[4000:]))


def test_pandas_and_dask_are_not_paired_in_different_orders(frame):
    shuffled = frame.sample(frac=1, random_state=0)
    # Dask sorts the rows by their index.
    lazy = dd.from_pandas(shuffled, npartitions=3)
    for X, y in ((lazy, shuffled), (shuffled, lazy)):
        with pytest.raises(InputError, match="same index in different orders"):
            surefit.Ridge().fit(inputs(X), y["amount"])
    model, expected = (surefit.Ridge().fit(inputs(X), frame["amount"]) for X in (lazy, frame))
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-8)


def test_dask_collections_need_no_scheduler_library():
    script = (
        "import sys; sys.modules['distributed'] = None; import surefit, dask.array as da;"
        "x = da.arange(9.0, chunks=4); model = surefit.LinearRegression().fit(x[:, None], 2 * x);"
        "print(model.predict(x[:, None]).compute()[5])"
    )
    assert float(subprocess.check_output([sys.executable, "-c", script])) == pytest.approx(10)


def test_predictions_are_lazy_and_in_order(client, frame):
    model, lazy = booster().fit(inputs(frame), frame["label"]), dd.from_pandas(frame, npartitions=4)
    lazy, frame = (each[each["many"] > "m4"] for each in (lazy, frame))
    for method in (model.predict, model.predict_proba, model.decision_function):
        answer = method(lazy)
        assert isinstance(answer, da.Array)
        np.testing.assert_array_equal(answer.compute(), method(frame))


def test_dask_arrays_with_weights_held_here(client, monkeypatch):
    monkeypatch.setattr("surefit.cluster.host._MOST_BYTES_WITH_QUESTION", 0)
    (X, y), weights = wavy(5000), np.random.default_rng(0).integers(3, size=5000)
    model, expected = (
        surefit.GradientBoostingRegressor(n_estimators=5).fit(*pair, weights)
        for pair in ((da.from_array(X, (1700, 2)), da.from_array(y, 1700)), (X, y))
    )
    assert_same_trees(model.model_, expected.model_)
    np.testing.assert_array_equal(model.predict(da.from_array(X, (900, 5))), expected.predict(X))


def test_without_a_client_partitions_go_to_this_machines_disk(frame, tmp_path):
    # Dask would read these files for y in fewer partitions than for X.
    dd.from_pandas(frame, npartitions=6).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    model, expected = (booster().fit(inputs(each), each["label"]) for each in (lazy, frame))
    assert_same_trees(model.model_, expected.model_)


def test_rows_that_would_meet_the_wrong_targets_are_refused(client, frame):
    lazy = dd.from_pandas(frame, npartitions=3)
    with pytest.raises(InputError, match="same rows in each Dask partition"):
        booster().fit(inputs(lazy), lazy["label"].map_partitions(lambda part: part[::-1]))
    with pytest.raises(InputError, match="same rows in each Dask partition"):
        booster().fit(inputs(lazy), dd.from_pandas(frame["label"], npartitions=2))
    unstable = lazy.map_partitions(lambda part: part.sample(frac=1))
    with pytest.raises(InputError, match="persist the frame"):
        surefit.train(unstable, "label", drop="amount", models="boosting")


def test_an_error_names_the_row_of_the_whole_frame(client):
    frame = pd.DataFrame({"x": np.where(np.arange(100) == 77, np.inf, 1.0), "y": np.arange(100.0)})
    lazy = dd.from_pandas(frame, npartitions=4)
    with pytest.raises(InputError, match="infinity in row 78"):
        surefit.GradientBoostingRegressor().fit(lazy[["x"]], lazy["y"])


def scores(model):
    return [(entry.name, entry.status, entry.score) for entry in model.leaderboard_.entries]


def test_folds_on_workers_give_the_same_comparison_despite_a_loss(client, frame):
    options, killed = {"drop": "amount", "models": "linear,bayes,boosting", "effort": "fast"}, []

    def kill_once(progress):
        if "NaiveBayes" in progress and not killed:
            killed.append(kill_a_worker(client))

    with distributed.get_task_stream(client) as stream:
        model = surefit.train(frame, "label", cluster=client, on_progress=kill_once, **options)
    expected = surefit.train(frame, "label", **options)
    assert killed
    assert len({task["worker"] for task in stream.data}) >= 2
    np.testing.assert_equal(scores(model), scores(expected))
    np.testing.assert_array_equal(model.predict_proba(frame), expected.predict_proba(frame))


def test_a_large_file_a_dask_frame_and_one_machine_agree(client, frame, tmp_path, monkeypatch):
    frame = frame.assign(amount=frame["amount"].mask(frame.index % 1000 == 0))
    frame.to_parquet(path := tmp_path / "table.parquet")
    options = {"drop": "label", "models": "GradientBoostingRegressor", "set": {"n_estimators": 9}}
    with streaming(large_cells=20_000, batch_cells=8000):
        expected = surefit.train(path, "amount", **options)
        lazy = surefit.train(dd.from_pandas(frame, npartitions=3), "amount", **options)
        killed = killing_at(monkeypatch, client, 20)
        sent = surefit.train(path, "amount", cluster=client.scheduler.address, **options)
    assert killed
    for model in (lazy, sent):
        assert "Refitted on all 8,991 rows" in model.leaderboard_.winner.note
        assert "Left out 9 rows with no 'amount'." in model.warnings_
        np.testing.assert_array_equal(model.predict(frame), expected.predict(frame))
    surefit.save(sent, tmp_path / "model.surefit")
    script = (
        "import sys; sys.modules.update(dask=None, distributed=None); import surefit, polars;"
        "print(surefit.load('model.surefit').predict(polars.read_parquet('table.parquet'))[5])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert float(printed) == expected.predict(frame)[5]


def test_other_learners_say_that_they_took_a_sample(client, frame):
    lazy, forest = dd.from_pandas(frame, npartitions=3), surefit.RandomForestRegressor(10)
    with streaming(large_cells=18_000), pytest.warns(UserWarning, match="3,000 of the 9,000"):
        forest.fit(inputs(lazy), lazy["amount"])
    assert forest.score(frame, frame["amount"]) > 0.5


def test_a_worker_with_another_version_is_named(client, frame):
    address = next(iter(client.run(os.getpid)))

    def set_version(version):
        importlib.import_module("surefit.version").__version__ = version

    client.run(set_version, "0.0.1", workers=[address])
    try:
        with pytest.raises(InputError, match=f"{address} has surefit 0.0.1"):
            surefit.train(frame, "label", cluster=client)
    finally:
        client.run(set_version, surefit.version.__version__)


def test_a_scheduler_that_is_not_there_is_an_error_not_a_wait(command, frame):
    frame.to_csv("table.csv")
    # A port of our own, on which nothing listens.
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        outcome = command("train", "table.csv", "--target", "label", "--cluster", address)
    assert outcome.code == 2
    assert f"No Dask scheduler answers at {address}" in " ".join(outcome.err.split())
    assert "neither" in command("train", "table.csv", "--target", "label", "--cluster", "x").err


def test_commands_score_batches_on_the_workers(client, command, frame):
    frame.to_parquet("table.parquet")
    model = booster().fit(inputs(frame), frame["label"])
    surefit.save(model, "model.surefit")
    on_cluster = "model.surefit", "table.parquet", "--cluster", client.scheduler.address
    with streaming(large_cells=0, batch_cells=12_000):
        assert command("predict", *on_cluster, "-o", "out/").code == 0
        there = command("evaluate", *on_cluster, "--target", "label", "--json").json
        here = command("evaluate", *on_cluster[:2], "--target", "label", "--json").json
    files = sorted(Path("out").glob("*.parquet"))
    assert len(files) > 3
    written = pd.concat(map(pd.read_parquet, files))
    np.testing.assert_array_equal(written["p_yes"], model.predict_proba(frame)[:, 1])
    assert there == here


def test_a_local_cluster_listens_on_loopback_alone_ignores_ctrl_c_and_is_closed():
    def listening():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {c.laddr for p in family for c in p.net_connections() if c.status == "LISTEN"}

    before = listening()
    with connected("local") as client:
        assert {address.ip for address in listening() - before} == {"127.0.0.1"}
        workers = client.run(os.getpid)
        client.run(signal.raise_signal, signal.SIGINT)
        assert client.run(os.getpid) == workers
    assert listening() <= before


def test_a_stray_word_in_a_dask_frame_is_among_the_warnings_with_its_row():
    cells = [f"{row}.5" for row in range(99)] + ["oops"]
    frame = dd.from_pandas(pd.DataFrame({"x": cells, "y": [None, 1.5, 2, 3] * 25}), npartitions=3)
    model = surefit.train(frame, "y", models="Ridge", task="regression")
    assert sum("'oops' in row 100" in each for each in model.warnings_) == 1


def test_a_target_that_arrow_holds_as_nan_is_missing():
    x = np.arange(100.0)
    y = pd.arrays.ArrowExtensionArray(pa.array(np.where(x % 10 == 3, np.nan, 2 * x)))
    lazy = dd.from_pandas(pd.DataFrame({"x": x, "y": y}), npartitions=3)
    model = surefit.train(lazy, "y", models="LinearRegression")
    assert "Left out 10 rows with no 'y'." in model.warnings_
    np.testing.assert_allclose(model.predict(pd.DataFrame({"x": x})), 2 * x, atol=1e-9)


@pytest.mark.parametrize("levels", [["3.1", "3.10", "3.9"], [0.1, 0.2, 0.3]])
def test_a_category_of_decimals_is_a_category_in_every_kind_of_frame(levels):
    frame = pd.DataFrame({"version": pd.Categorical(levels * 40), "y": [0.5, 10, 3] * 40})
    frame["shop"] = pd.Categorical(np.arange(120) // 6)
    listed = pl.from_pandas(frame.astype({"version": str})).cast(
        {"version": pl.Enum(map(str, levels))}
    )
    options = {"models": "LinearRegression", "task": "regression", "group": "shop"}
    models = [
        surefit.train(each, "y", **options) for each in (frame, dd.from_pandas(frame, 2), listed)
    ]
    for model in (*models, surefit.LinearRegression().fit(frame[["version"]], frame["y"])):
        np.testing.assert_allclose(model.predict(frame[:3]), [0.5, 10, 3])
