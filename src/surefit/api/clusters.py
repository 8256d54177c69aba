"""Using a Dask cluster for the length of a job. Dask is imported only if one is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from surefit.cluster.connection import connected


@contextmanager
def workers_for(cluster: Any) -> Iterator[Any]:
    """The cluster's `Jobs`, or None for no cluster."""
    if cluster is None:
        yield None
        return
    with connected(cluster) as client:
        from surefit.cluster.jobs import Jobs

        yield Jobs(client)


@contextmanager
def mapper_for(cluster: Any) -> Iterator[Any]:
    """Like the built-in `map`, on the cluster if there is one."""
    with workers_for(cluster) as workers:
        yield map if workers is None else workers.map
