import logging

import distributed
import pytest


@pytest.fixture(scope="module")
def three_workers():
    """A real scheduler and worker processes, on loopback."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "4GB"}
    with distributed.LocalCluster(
        n_workers=3, threads_per_worker=1, silence_logs=logging.CRITICAL, **options
    ) as cluster:
        yield cluster


@pytest.fixture
def client(three_workers, request):
    """A client of that cluster, scaled to the test's parameter or else to two workers."""
    n_workers = getattr(request, "param", 2)
    with distributed.Client(three_workers) as client:
        three_workers.scale(n_workers)
        three_workers.sync(three_workers._correct_state)
        client.wait_for_workers(n_workers, timeout=60)
        assert len(client.scheduler_info(n_workers=-1)["workers"]) == n_workers
        yield client
