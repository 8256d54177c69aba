"""Reaching a Dask scheduler, and making sure that its workers can do the work."""

import logging
import pkgutil
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any, NamedTuple

from surefit.core.errors import ClusterError, quoted
from surefit.runtime.run import Run
from surefit.version import __version__

_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 4, 8
POLL_SECONDS = 0.1


class Worker(NamedTuple):
    threads: int
    memory_limit: float


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """A client for "local", an address or a Dask cluster. One that is given is left open."""
    try:
        import distributed
    except ImportError:
        raise ClusterError(
            "A cluster needs Dask. Install surefit with the extra [cluster]."
        ) from None
    with ExitStack() as stack:
        if isinstance(cluster, str) and cluster == "local":
            cluster = _on_loopback(distributed, stack)
        if not isinstance(cluster, distributed.Client):
            cluster = _new_client(distributed, cluster)
            stack.callback(_close_quietly, cluster)
        sound_workers(cluster, Run())
        yield cluster


def current_client(run: Run) -> Any:
    """The run's client, or else the one that the user has open, if any."""
    # Dask frames work without `distributed`, and then there is no client.
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    try:
        client = getattr(run.workers, "client", None) or distributed.get_client()
    except ValueError:
        return None
    sound_workers(client, run)
    return client


def _on_loopback(distributed: Any, stack: ExitStack) -> Any:
    """A cluster that `stack` will close.

    Dask cannot close one that is half started, so Ctrl-C is kept from the thread that starts it.
    """
    here = "127.0.0.1"
    with ThreadPoolExecutor(1, initializer=_block_interrupts) as starter:
        starting = starter.submit(
            distributed.LocalCluster,
            host=here,
            dashboard_address=f"{here}:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
        stack.callback(lambda: starting.exception() or starting.result().close())
        return starting.result()


def _block_interrupts() -> None:
    """A terminal sends Ctrl-C to the workers too. They inherit this thread's deafness to it."""
    if hasattr(signal, "pthread_sigmask"):
        # Starting the tracker unblocks the signal, so that must not be left until later.
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _new_client(distributed: Any, cluster: Any) -> Any:
    is_address = isinstance(cluster, str) and ":" in cluster
    if not (is_address or hasattr(cluster, "scheduler_address")):
        raise ClusterError(
            f'The cluster {quoted(cluster)} is neither "local", an address such as '
            "tcp://127.0.0.1:8786, nor a distributed.Client."
        )
    try:
        return distributed.Client(cluster, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError, RuntimeError, TypeError) as failure:
        raise ClusterError(
            f"No Dask scheduler answers at {cluster} ({failure}). Check the address, that it is "
            "running and, for tls://, the certificates."
        ) from None


def _close_quietly(client: Any) -> None:
    """If its scheduler has gone, a client logs a traceback, which would bury our own message."""
    log = logging.getLogger("distributed.client")
    was_disabled, log.disabled = log.disabled, True
    try:
        client.close()
    finally:
        log.disabled = was_disabled


def this_worker() -> Any:
    import distributed

    return distributed.get_worker()


def require_connection(client: Any) -> None:
    if client.status != "running":
        raise ClusterError(
            "The connection to the Dask scheduler was lost. See that it is running, and try again."
        )


@contextmanager
def through_scheduler(client: Any) -> Iterator[None]:
    """Around calls to the scheduler, which fail in many ways if it has gone."""
    require_connection(client)
    try:
        yield
    except (OSError, CancelledError):
        # The client may hear of it a moment after the call does.
        time.sleep(POLL_SECONDS)
        require_connection(client)
        raise


def workers_of(client: Any) -> dict[str, Worker]:
    with through_scheduler(client):
        described = client.scheduler_info(n_workers=-1)["workers"]
    return {
        address: Worker(each["nthreads"], each["memory_limit"] or float("inf"))
        for address, each in sorted(described.items())
    }


def sound_workers(client: Any, run: Run) -> dict[str, Worker]:
    """The workers by address, once there is one. All have this version of surefit."""
    give_up_at = time.monotonic() + _SECONDS_FOR_A_WORKER
    while True:
        # Nothing of ours is sent for this, since it might not load there.
        name = "surefit.version:__version__"
        with through_scheduler(client):
            found = client.run(pkgutil.resolve_name, name, on_error="return")
        for address, version in found.items():
            if not isinstance(version, OSError):
                require_version(version, address)
        workers = {a: w for a, w in workers_of(client).items() if found.get(a) == __version__}
        if workers:
            return workers
        if time.monotonic() > give_up_at:
            command = f"dask worker {client.scheduler.address}"
            raise ClusterError(f"The Dask scheduler has no workers. Start some with: {command}")
        run.check()
        time.sleep(POLL_SECONDS)


def count_threads(client: Any, run: Run) -> int:
    return sum(each.threads for each in sound_workers(client, run).values())


def require_version(found: Any, address: str, wanted: str = __version__) -> None:
    if found != wanted:
        has = f"has surefit {found}" if isinstance(found, str) else "cannot import surefit"
        raise ClusterError(
            f"The worker {address} {has}, but this is surefit {wanted}. Install the same version "
            "on every worker."
        )
