"""surefit warmup"""

from surefit.cli import console
from surefit.core.errors import InputError


def warmup() -> None:
    """Compile everything now, as in an image build."""
    from surefit.api.warmup import warm_up_the_rest
    from surefit.auto.portfolio import PORTFOLIO
    from surefit.auto.warmup import compiling_elsewhere, warm_up
    from surefit.runtime.cache import cache_folder
    from surefit.runtime.pool import usable_cores

    if cache_folder() is None:
        raise InputError("There is no private folder for compiled code. Set SUREFIT_CACHE_DIR.")
    with compiling_elsewhere(PORTFOLIO, usable_cores(), finish=True), console.progress() as show:
        warm_up(on_progress=show)
        warm_up_the_rest()
    console.say(f"Compiled code is in {cache_folder()}")
