import sys
from unittest.mock import Mock

import pytest

from surefit.auto import warmup
from surefit.auto.portfolio import PORTFOLIO
from surefit.runtime.kernel import kernel


@pytest.fixture
def started(monkeypatch):
    """Gives the families of each helper that a block with a new kernel in it would start."""
    monkeypatch.setattr(warmup, "_MOST_HELPERS", 4)
    monkeypatch.setattr(warmup.subprocess, "Popen", popen := Mock())

    def started(families, threads, compiles=True):
        candidates = [each for each in PORTFOLIO if each.family in families]
        with warmup.compiling_elsewhere(candidates, threads):
            if compiles:
                # A closure is never cached.
                assert kernel(lambda: threads)() == threads
        assert popen.return_value.kill.call_count == popen.call_count
        return [call.args[0][4:] for call in popen.call_args_list]

    return started


@pytest.mark.parametrize(
    ("families", "threads", "expected"),
    [
        (["linear", "boosting", "tree", "svm", "mlp"], 2, [["mlp", "svm", "tree"]]),
        (["linear", "boosting", "tree", "svm", "mlp"], 3, [["mlp", "tree"], ["svm"]]),
        (["linear", "boosting", "tree", "svm", "mlp"], 1, []),
        (["linear", "boosting"], 2, []),
        (["mlp"], 8, []),
    ],
)
def test_helpers_share_the_later_families(started, families, threads, expected):
    assert started(families, threads) == expected


def test_none_starts_without_need_or_without_an_interpreter(started, monkeypatch):
    assert started(["linear", "mlp"], 2, compiles=False) == []
    monkeypatch.setattr(sys, "executable", "/opt/frozen/app")
    assert started(["linear", "mlp"], 2) == []
