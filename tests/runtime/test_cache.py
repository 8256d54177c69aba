import os
import subprocess
import sys

import pytest

CALLER = """
from surefit.runtime.kernel import kernel
from sample.callee import offset

@kernel
def shifted(x):
    return x + offset()
"""
CALLEE = """
from surefit.runtime.kernel import kernel
from sample.constants import OFFSET

@kernel
def offset():
    return OFFSET
"""
SCRIPT = """
from surefit.runtime.cache import at_first_compile
from sample.caller import shifted
compiled = []
with at_first_compile(lambda: compiled.append(1)):
    print(shifted({argument}), len(compiled))
"""


@pytest.fixture
def start(tmp_path):
    package = tmp_path / "sample"
    package.mkdir()
    sources = {"__init__": "", "caller": CALLER, "callee": CALLEE, "constants": "OFFSET = 1"}
    for name, source in sources.items():
        (package / f"{name}.py").write_text(source)

    def start(argument=1, cache=tmp_path / "cache", **variables):
        return subprocess.Popen(
            [sys.executable, "-B", "-c", SCRIPT.format(argument=argument)],
            cwd=tmp_path,
            env=os.environ | {"SUREFIT_CACHE_DIR": str(cache)} | variables,
            stdout=subprocess.PIPE,
            text=True,
        )

    return start


def output(process):
    return process.communicate()[0].split()


def test_racing_processes_leave_a_cache_from_which_the_next_compiles_nothing(start):
    racers = [start(1), start(1.5), start(1)]
    assert [output(racer)[0] for racer in racers] == ["2", "2.5", "2"]
    assert [output(start(1)), output(start(1.5))] == [["2", "0"], ["2.5", "0"]]


def test_a_constant_changed_two_imports_away_is_not_served_stale(start, tmp_path):
    assert output(start()) == ["2", "1"]
    (tmp_path / "sample" / "constants.py").write_text("OFFSET = 7")
    assert output(start()) == ["8", "1"]


def test_a_damaged_file_is_compiled_again(start, tmp_path):
    output(start())
    (stored,) = (tmp_path / "cache" / "kernels").iterdir()
    stored.write_bytes(stored.read_bytes()[:-9])
    assert output(start()) == ["2", "1"]


def test_kernels_run_where_no_folder_can_be_made(start, tmp_path):
    assert output(start(cache=tmp_path / "sample" / "caller.py" / "below a file")) == ["2", "1"]


@pytest.mark.skipif(os.name != "posix", reason="checks POSIX permissions")
def test_a_folder_that_others_can_write_is_not_used(start, tmp_path):
    folder = tmp_path / "cache" / "kernels"
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    assert output(start()) == ["2", "1"]
    assert not list(folder.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="sets where Linux keeps caches")
def test_without_a_home_a_temporary_folder_serves_unless_it_is_a_link(start, tmp_path):
    homeless = {"XDG_CACHE_HOME": "/dev/null/cache", "TMPDIR": str(tmp_path)}
    assert [output(start(cache="", **homeless))[1] for _ in range(2)] == ["1", "0"]
    folder = tmp_path / f"surefit-{os.geteuid()}"
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    assert output(start(cache="", **homeless)) == ["2", "1"]
