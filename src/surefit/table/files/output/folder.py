"""Writing results as a folder of Parquet files, one for each batch."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surefit.core.errors import InputError

# Its dot hides it from whoever reads the folder meanwhile, and from whoever finds it after a crash.
_DRAFTS = ".partial"


def part_name(number: int) -> str:
    return f"part-{number:06}.parquet"


def require_vacant(folder: Path, *, but: str = "") -> None:
    if not folder.absolute().parent.is_dir() or (folder.exists() and not folder.is_dir()):
        raise InputError(f"{folder} is not a folder, and cannot be made one. Give another.")
    for held in folder.iterdir() if folder.exists() else ():
        if held.name != but:
            raise InputError(
                f"{folder} already holds {held.name}, and results are not mixed with other files. "
                "Give a folder that is new or empty."
            )


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield a place for files. They appear in `folder` only if the block succeeds."""
    require_vacant(folder)
    is_new, drafts = not folder.exists(), folder / _DRAFTS
    # This fails if another run has got there first.
    drafts.mkdir(parents=True)
    try:
        yield drafts
        require_vacant(folder, but=_DRAFTS)
        for draft in sorted(drafts.iterdir()):
            draft.rename(folder / draft.name)
    finally:
        shutil.rmtree(drafts)
        if is_new:
            with suppress(OSError):
                folder.rmdir()
