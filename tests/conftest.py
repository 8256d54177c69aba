import json
import os
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, settings

from surefit.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_compiling_elsewhere():
    """The other cores are running tests."""
    with mock.patch("surefit.auto.warmup._MOST_HELPERS", 0):
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which are not ours to ship."""
    folder = Path(os.environ.get("SUREFIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent; set SUREFIT_DATA to their folder")
    return folder


@pytest.fixture
def loans():
    """A synthetic table with every common kind of column."""
    generator, n_rows = np.random.default_rng(0), 600
    income = generator.lognormal(10, 0.5, n_rows).round(2)
    grade = generator.choice(["A", "B", "C", "D"], n_rows)
    risk = 2.0 * (grade == "D") + 1.0 * (grade == "C") - 2.5 * (np.log(income) - 10) - 1.5
    return pl.DataFrame(
        {
            "loan_id": [f"L{number:05}" for number in range(n_rows)],
            "income": pl.Series(income).scatter(range(0, n_rows, 25), None),
            "grade": grade,
            "branch": [f"b{number}" for number in generator.integers(0, 50, n_rows)],
            "opened": np.datetime64("2020-01-01") + generator.integers(0, 700, n_rows),
            "rate": (5 + risk + generator.normal(size=n_rows)).round(2),
            "default": np.where(risk + generator.logistic(size=n_rows) > 0, "yes", "no"),
        }
    )


class Outcome:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        return Outcome(stopped.value.code, *capsys.readouterr())

    return run
