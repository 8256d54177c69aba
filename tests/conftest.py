import json
import os
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from surefit.cli import main
from tests.support import synthetic_loans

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
    return synthetic_loans()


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
