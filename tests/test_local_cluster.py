import multiprocessing
import os
import subprocess
import sys
from contextlib import nullcontext
from urllib.request import ProxyHandler, build_opener

import dask
import psutil
import pytest
from threadpoolctl import threadpool_info

from bigspace import BigspaceError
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


@pytest.mark.parametrize("deaths", [1, 3])
def test_a_worker_that_dies_as_it_starts_is_started_again_but_not_for_ever(tmp_path, deaths):
    (script := tmp_path / "die.py").write_text(
        "import os, tempfile\n"
        f"if len(os.listdir({str(tmp_path)!r})) <= {deaths}:\n"
        f"    tempfile.mkstemp(dir={str(tmp_path)!r})\n"
        "    os._exit(9)\n"
    )
    outcome = pytest.raises(BigspaceError, match="do not start") if deaths == 3 else nullcontext()
    preload = dask.config.set({"distributed.worker.preload": [script.read_text()]})
    with preload, outcome, local_client(ClusterConfig(workers=1)) as client:
        assert client.submit(abs, -1).result() == 1
    assert len(os.listdir(tmp_path)) == 1 + deaths
