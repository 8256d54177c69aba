import numpy as np
import pytest

from surefit.runtime import team
from surefit.runtime.kernel import kernel

pytestmark = pytest.mark.kernels


@kernel
def count_tasks(board, member, sizes, counts, counted_by_then):
    n_posted = 0
    while True:
        step, task = team.next_task(board, member)
        if task != team.NO_TASK:
            counts[step, task] += 1
            continue
        if member != team.LEADER:
            return
        for count in counts.flat:
            counted_by_then[n_posted] += count
        if n_posted == len(sizes):
            return
        team.post(board, n_posted % 16, sizes[n_posted])
        n_posted += 1


@pytest.mark.parametrize("size", [1, 2, 5])
def test_each_task_is_done_once_and_before_the_next_step(size):
    sizes = np.random.default_rng(size).integers(0, 12, 3000)
    counts, counted_by_then = np.zeros((16, 11), int), np.zeros(len(sizes) + 1, int)

    def take_part(board, member):
        count_tasks(board, member, sizes, counts, counted_by_then)

    with team.team(size, 11, take_part) as board:
        take_part(board, team.LEADER)

    assert counted_by_then.tolist() == [0, *np.cumsum(sizes)]
    expected = [(sizes[step::16, None] > np.arange(11)).sum(axis=0) for step in range(16)]
    np.testing.assert_array_equal(counts, expected)
