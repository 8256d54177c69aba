"""The one decorator that turns a Python function into machine code."""

from collections.abc import Callable
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from surefit.runtime.dispatch import dispatcher

Array = NDArray[Any]
Kernel = Callable[..., Any]

# Indexing with an unsigned number skips Numba's test for negative indices.
unsigned: Any = np.uint64


@overload
def kernel(function: Kernel, /) -> Kernel: ...
@overload
def kernel(
    *, inline: bool = False, reorder: bool = False, allocates: bool = False
) -> Callable[[Kernel], Kernel]: ...
def kernel(
    function: Kernel | None = None,
    /,
    *,
    inline: bool = False,
    reorder: bool = False,
    allocates: bool = False,
) -> Any:
    """Compile a function on its first call, release the GIL while it runs, and cache it on disk.

    inline: merge it into its callers, for small helpers inside hot loops.
    reorder: let floating-point sums be regrouped and fused, so that they vectorise. NaN and
        infinity keep their meaning.
    allocates: it creates or returns arrays, or calls a kernel that does. Other kernels skip
        reference counting, which makes slicing and calls free.
    """

    def compile_lazily(function: Kernel) -> Kernel:
        options: dict[str, Any] = {
            "nopython": True,
            "nogil": True,
            "boundscheck": None,
            "fastmath": {"reassoc", "contract", "nsz"} if reorder else False,
            "error_model": "numpy",
            "no_cfunc_wrapper": True,
            "forceinline": inline,
            "_nrt": allocates,
        }
        return dispatcher(function, options)

    return compile_lazily if function is None else compile_lazily(function)


def read_only(array: Array) -> Array:
    """A contiguous, read-only view, so that a kernel compiles once for whatever a user passes."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def flat_cells(matrix: Array) -> Array:
    """As `read_only`, in one dimension: by column if the matrix lies so, or else by row."""
    cells = matrix.ravel("A")
    cells.setflags(write=False)
    return cells


class Strided(NamedTuple):
    """A matrix in either memory order, as one kernel type.

    The cell (row, column) is `cells[row * row_step + column * column_step]`.
    """

    cells: Array
    row_step: int
    column_step: int


def strided(matrix: Array) -> Strided:
    n_rows, n_columns = matrix.shape
    cells = flat_cells(matrix)
    return Strided(cells, 1, n_rows) if matrix.flags.f_contiguous else Strided(cells, n_columns, 1)
