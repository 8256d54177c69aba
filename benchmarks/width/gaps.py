"""Timing one piece of work beside its peers, and listing the results from the worst down."""

import statistics
import timeit
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from benchmarks.harness import OURS, settle

Work = Callable[[], Any]
# A peer's first run counts if it takes this long, since warming up is then no part of it.
_LONG_SECONDS = 0.1
_ENOUGH_SECONDS, _MOST_TIMINGS = 0.003, 25


class Gap(NamedTuple):
    case: str
    seconds: float
    peer: str
    peer_seconds: float
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def _once(work: Work) -> float:
    """With the garbage collector off: one visit to all the peers' modules takes 0.2 s."""
    return timeit.timeit(work, number=1)


def typical_seconds(work: Work, repeats: int) -> float:
    """The median of `repeats` timings; of more if they are very short, and of fewer if long."""
    times = [_once(work)]
    while len(times) < _MOST_TIMINGS and (
        sum(times) < _ENOUGH_SECONDS or (len(times) < repeats and sum(times) < _LONG_SECONDS)
    ):
        times.append(_once(work))
    return statistics.median(times)


def measure(case: str, works: Mapping[str, Work], repeats: int) -> Gap:
    settle()
    works[OURS]()
    ours, peers = typical_seconds(works[OURS], repeats), {}
    for name, work in works.items():
        if name != OURS:
            settle()
            peers[name] = _once(work)
            if peers[name] < _LONG_SECONDS:
                peers[name] = typical_seconds(work, repeats)
    fastest = min(peers, key=peers.__getitem__)
    return Gap(case, ours, fastest, peers[fastest])


def print_gaps(title: str, gaps: Iterable[Gap]) -> None:
    if not (gaps := sorted(gaps, key=lambda gap: gap.ratio)):
        return
    print(
        f"\n{title}\n\n| case | ms | fastest peer | its ms | ratio | |\n|---|--:|---|--:|--:|---|"
    )
    for gap in gaps:
        print(
            f"| {gap.case} | {1000 * gap.seconds:,.3f} | {gap.peer} "
            f"| {1000 * gap.peer_seconds:,.3f} | {gap.ratio:.2f}× | {gap.note} |"
        )
    mean = statistics.geometric_mean(gap.ratio for gap in gaps)
    n_lost = sum(gap.ratio < 1 for gap in gaps)
    print(f"\nGeometric mean {mean:.1f}×; slower in {n_lost} of {len(gaps)}.", flush=True)
