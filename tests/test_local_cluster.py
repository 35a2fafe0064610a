import multiprocessing
import os
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from threadpoolctl import threadpool_info

from bigspace.cluster.local import local_client
from bigspace.config import ClusterConfig
from bigspace.forking import DASK_ENVIRONMENT


def test_workers_have_one_thread_the_dashboard_answers_and_nothing_is_left(monkeypatch):
    for name in DASK_ENVIRONMENT:
        monkeypatch.delenv(name, raising=False)
    multiprocessing.resource_tracker.ensure_running()
    environment, children = dict(os.environ), set(psutil.Process().children(recursive=True))
    with local_client(ClusterConfig(workers=1)) as client:
        assert {pool["num_threads"] for pool in client.submit(threadpool_info).result()} == {1}
        with build_opener(ProxyHandler({})).open(client.dashboard_link) as page:
            assert b"Bokeh.embed" in page.read()
    assert {name for name, _ in os.environ.items() ^ environment.items()} <= {"__DASK_PARENT_PID"}
    assert set(psutil.Process().children(recursive=True)) <= children


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere workers are never forked")
def test_a_fork_server_of_the_callers_own_is_left_alone():
    script = """
from multiprocessing import forkserver
from bigspace.forking import fork_server
with fork_server() as outer, fork_server() as inner:
    print(outer, inner)
forkserver.ensure_running()
with fork_server() as method:
    print(method)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.split() == ["forkserver", "forkserver", "spawn"], result.stderr
