"""submit, status and cancel, and workers from a batch system."""

import json
import os
import shlex
import sys

import psutil
import pytest
from servers import Processes, as_options, is_running, until
from support import EXACT, cells, topical_text

import bigspace
from bigspace import BigspaceError
from bigspace.cluster.batch import CLASSES, cluster_options
from bigspace.config import ClusterConfig
from bigspace.operation.submitting import driver_script

SETTINGS = EXACT | {"reduce.dim": 7}
# A measure that waits on a worker for as long as a file exists, so that a build is sure to be under way.
HELD = """
import os, threading, time

def held(o, r, c, n):
    while os.path.exists({hold!r}) and threading.current_thread() is not threading.main_thread():
        time.sleep(0.05)
    return o / r
"""
# Stand-ins for a batch system's commands, in which a job is a process and its id the process id.
QSUB = '#!/bin/sh\ncp "$1" "$1.kept"; cd "{folder}"; bash "$1.kept" >job.log 2>&1 </dev/null & echo $! | tee -a jobs\n'
QSTAT = '#!/bin/sh\nfor job in $(cat "{folder}/jobs"); do ps -o pid=,stat= -p $job | grep -v Z; done; true\n'
QDEL = '#!/bin/sh\ngrep -qx "$1" "{folder}/jobs" && kill $(ps -o pid= --ppid "$1") "$1"\n'


@pytest.fixture(scope="module")
def clean(build):
    return build({"a.txt": topical_text(300)}, SETTINGS)


def facts(result):
    return {row["key"]: row["value"] for row in json.loads(result.stdout)}


def test_a_submitted_build_is_watched_cancelled_and_resumed(build, clean, tmp_path):
    space, hold = tmp_path / "my space.zarr", tmp_path / "hold"
    hold.touch()
    (tmp_path / "measure.py").write_text(HELD.format(hold=str(hold)))
    (tmp_path / "my space.log").write_text("the user's own")
    settings, corpus = SETTINGS | {"score.measure": f"{tmp_path}/measure.py:held"}, clean.parent / "corpus"
    shell = Processes(tmp_path)
    submitted = facts(shell.run("submit", corpus, "-o", space, "--workers=1", "--format=json", *as_options(settings)))
    driver = psutil.Process(submitted["pid"])
    try:
        assert os.getsid(driver.pid) == driver.pid  # no terminal's hang-up reaches it
        until(lambda: (bigspace.status(space).get("progress") or "").startswith("score: 0 of"), pause=0.2)
        assert bigspace.status(space).items() >= {"state": "running", "stage": "score", "workers": 1}.items()
        with pytest.raises(BigspaceError, match="is running"):
            bigspace.submit(corpus, space, settings)
        processes = [driver, *driver.children(recursive=True)]
        assert bigspace.cancel(space)["state"] == "cancelled"
        until(lambda: not any(map(is_running, processes)), 30)
    finally:
        hold.unlink()
    assert shell.run("status", space, "--wait").returncode == 1
    with pytest.raises(BigspaceError, match="its state is cancelled"):
        bigspace.cancel(space)

    assert bigspace.submit(corpus, space, settings, workers=1)["log"] == str(tmp_path / "my space.2.log")
    assert bigspace.status(space, wait=True)["state"] == "finished"
    assert cells(space) == cells(clean)
    until(lambda: "count      reused" in (tmp_path / "my space.2.log").read_text())
    assert (tmp_path / "my space.log").read_text() == "the user's own"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"corpus.paths": "absent"}, "does not exist"),
        ({"context.kind": "dependency"}, "needs the corpus's head column"),
        ({"cluster.kind": "slurm"}, "needs cluster.workers"),
        ({"cluster.queue": "long"}, "set kind to slurm"),
        ({"cluster.timeout": "soon"}, "a time such as"),
    ],
)
def test_submit_reports_mistakes_itself(clean, tmp_path, settings, message):
    with pytest.raises(BigspaceError, match=message):
        bigspace.submit(None, tmp_path / "s.zarr", {"corpus.paths": clean.parent / "corpus"} | SETTINGS | settings)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("slurm", ["#SBATCH -p long", "#SBATCH -A lab", "#SBATCH --cpus-per-task=4", "#SBATCH --mem=8G"]),
        ("pbs", ["#PBS -q long", "#PBS -A lab", "#PBS -l select=1:ncpus=4:mem=7630MB", "#PBS -o '/my logs/'"]),
        ("sge", ["#$ -q long", "#$ -P lab", "#$ -l h_rt=04:00:00", "#$ -l m_mem_free=2000000000"]),
    ],
)
def test_the_settings_reach_the_job_script(kind, lines):
    jobqueue = pytest.importorskip("dask_jobqueue")
    settings = ClusterConfig(kind=kind, workers=8, cores=4, memory="2GB", queue="long", account="lab", prologue="ml py")
    options = cluster_options(settings, "/my logs")
    assert options.pop("scheduler_options")["dashboard_address"].startswith("127.0.0.1:")
    script = getattr(jobqueue, CLASSES[kind]).job_cls("tls://head:1", "name", **options).job_script()
    assert {*lines, "ml py"} <= set(script.splitlines())
    assert "--nthreads 1 --memory-limit 1.86GiB --nworkers 4" in script


def test_the_drivers_script_passes_any_text_on_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr("bigspace.operation.submitting.DRIVER", ["cat"])
    order = json.dumps({"path": 'it\'s $(a) `b` \\ "c"\nEND\n'})
    (tmp_path / "job.sh").write_text(driver_script(ClusterConfig(kind="slurm", queue="long"), order, "/my logs/5%.log"))
    assert {"#SBATCH --partition=long", "#SBATCH --output='/my logs/5%%.log'"} <= {
        *(tmp_path / "job.sh").read_text().splitlines()
    }
    with os.popen(f"bash {shlex.quote(str(tmp_path / 'job.sh'))}") as output:
        assert output.read() == order + "\n"


@pytest.fixture
def batch(clean, tmp_path, monkeypatch):
    pytest.importorskip("dask_jobqueue")
    if sys.platform != "linux":
        pytest.skip("the stand-ins use Linux's ps")
    for name, text in {"qsub": QSUB, "qstat": QSTAT, "qdel": QDEL}.items():
        (tmp_path / name).write_text(text.format(folder=tmp_path))
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("BIGSPACE_CACHE", str(tmp_path / "cache"))
    cluster = {"kind": "pbs", "workers": 1, "interface": "lo", "timeout": 2}
    return lambda **more: bigspace.build(
        clean.parent / "corpus", tmp_path / "s.zarr", SETTINGS | {"cluster": cluster | more}, quiet=True
    )


def test_workers_come_from_a_batch_system_over_tls_and_are_given_back(batch, clean, tmp_path):
    batch(timeout=60)
    assert cells(tmp_path / "s.zarr") == cells(clean)
    assert "tls://127.0.0.1" in (tmp_path / "job.log").read_text()
    until(lambda: not os.popen("qstat").read(), 30, 0.2)
    assert not os.listdir(tmp_path / "cache")


def test_jobs_that_are_refused_or_die_at_once_are_an_error(batch, tmp_path):
    with pytest.raises(BigspaceError, match="Jobs keep ending"):
        batch(prologue="exit 1")
    (tmp_path / "qsub").write_text("#!/bin/sh\necho 'Unknown queue' >&2; exit 1\n")
    with pytest.raises(BigspaceError, match="pbs refused the job: Unknown queue"):
        batch()
