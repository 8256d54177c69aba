"""A binary heap in an array of (priority, item). Of equal priorities, the highest item is on top.

The caller keeps count of its entries.
"""

from surefit.runtime.kernel import Array, kernel

PRIORITY, _ITEM = range(2)


@kernel(inline=True)
def _is_below(heap: Array, place: int, priority: float, item: float) -> bool:
    is_tie = heap[place, PRIORITY] == priority
    return bool((heap[place, PRIORITY] < priority) | (is_tie & (heap[place, _ITEM] < item)))


@kernel
def push(heap: Array, size: int, priority: float, item: int) -> None:
    gap = size
    while gap and _is_below(heap, (gap - 1) >> 1, priority, float(item)):
        parent = (gap - 1) >> 1
        heap[gap, PRIORITY], heap[gap, _ITEM] = heap[parent, PRIORITY], heap[parent, _ITEM]
        gap = parent
    heap[gap, PRIORITY], heap[gap, _ITEM] = priority, item


@kernel
def pop(heap: Array, size: int) -> int:
    """Take the top item. Its gap sinks to the bottom, and the last entry rises from there."""
    top, gap, last = int(heap[0, _ITEM]), 0, size - 1
    while 2 * gap + 2 <= last:
        child = 2 * gap + 1
        child += _is_below(heap, child, heap[child + 1, PRIORITY], heap[child + 1, _ITEM])
        if child == last:
            break
        heap[gap, PRIORITY], heap[gap, _ITEM] = heap[child, PRIORITY], heap[child, _ITEM]
        gap = child
    push(heap, gap, heap[last, PRIORITY], int(heap[last, _ITEM]))
    return top
