"""What goes wrong during a build ends in a clear error or in the right result, and costs little work."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from distributed import Client, LocalCluster
from distributed.core import Status
from hypothesis import given, strategies
from servers import BIGSPACE, SECRET, Processes, as_options, free_port, until
from support import EXACT, array, attributes, cells, corpus_of, topical_text

import bigspace
from bigspace import BigspaceError
from bigspace.cluster import connect
from bigspace.config import ClusterConfig
from bigspace.errors import has_credentials, redact
from bigspace.progress import Reporter
from bigspace.reduction import checkpoint
from bigspace.store.lease import Lease, identify
from bigspace.store.location import BUILD_FOLDER, Location
from bigspace.tasks import Runner, task

TEXTS = {"a.txt": topical_text(300), "b.txt": topical_text(300, seed=1)}
SETTINGS = EXACT | {"parse.shard_size": "8kB", "reduce.dim": 7}
QUIET = Reporter(quiet=True)


@pytest.fixture(scope="module")
def clean(build):
    return build(TEXTS, SETTINGS)


@pytest.fixture(scope="module")
def corpus(clean):
    return clean.parent / "corpus"


@pytest.fixture
def space(clean, tmp_path):
    shutil.copytree(corpus_of(clean), tmp_path / "space.corpus")
    return shutil.copytree(clean, tmp_path / "space.zarr")


@contextmanager
def own_cluster(workers, *, processes=False):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    cluster = LocalCluster(n_workers=workers, threads_per_worker=1, processes=processes, memory_limit=0, **options)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield cluster, client


def flip_a_byte(file):
    """As a failing disk would: neither the size nor the time changes."""
    before, data = file.stat(), bytearray(file.read_bytes())
    data[len(data) // 3] ^= 0xFF
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def modified(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


# Damage


@pytest.mark.parametrize(
    ("harm", "path", "stage"),
    [
        (os.remove, "space.zarr/counts/data/c/0", "count"),
        (os.remove, "space.zarr/scores/zarr.json", "score"),
        (shutil.rmtree, "space.zarr/vocabulary/0/word", "vocabulary"),
        (flip_a_byte, "space.zarr/vectors/vectors/c/0/0", "reduce"),
        (flip_a_byte, "space.zarr/factors/short/c/0/0", "reduce"),
        (flip_a_byte, "space.corpus/tokens/*", "parse"),
    ],
)
def test_verify_finds_damage_and_a_build_repairs_only_that_stage(build, corpus, clean, space, harm, path, stage):
    assert bigspace.verify(space).empty
    harm(file := next(space.parent.glob(path)))
    (found,) = bigspace.verify(space).itertuples()
    assert (found.stage, found.file.startswith(str(file))) == (stage, True)
    vectors = modified(space / "vectors")
    build(corpus, SETTINGS, output=space)
    assert bigspace.verify(space).empty
    assert (cells(space), cells(space, "scores")) == (cells(clean), cells(clean, "scores"))
    np.testing.assert_allclose(array(space, "vectors/vectors"), array(clean, "vectors/vectors"), atol=1e-4)
    assert array(space, "terms/marginal").tolist() == array(clean, "terms/marginal").tolist()
    assert stage == "parse" or (modified(space / "vectors") == vectors) == (stage != "reduce")
    assert not list(space.glob(".*"))


def test_a_build_notices_a_missing_chunk_unasked_and_keeps_the_later_stages(build, corpus, clean, space):
    (space / "counts/indices/c/0").unlink()
    build(corpus, SETTINGS, output=space, until="count")
    assert cells(space) == cells(clean)
    assert list(attributes(space)["stages"]) == list(attributes(clean)["stages"])


def test_a_build_that_runs_into_a_rotten_chunk_repairs_it(build, corpus, clean, space):
    flip_a_byte(space / "counts/data/c/0")
    build(corpus, SETTINGS | {"score.shift": 2}, output=space)
    assert cells(space) == cells(clean)


def test_a_newer_format_is_refused_by_name_and_left_alone(build, corpus, space):
    metadata = json.loads((space / "zarr.json").read_text())
    metadata["attributes"]["format_version"] = 99
    (space / "zarr.json").write_text(json.dumps(metadata))
    before = modified(space)
    for attempt in (lambda: build(corpus, SETTINGS, output=space), lambda: bigspace.verify(space)):
        with pytest.raises(BigspaceError, match="format version 99"):
            attempt()
    assert modified(space) == before


class Crash(BaseException):
    pass


def test_a_crash_after_any_step_of_publishing_is_mended(build, corpus, space, monkeypatch):
    """Each attempt gets one step further than the last."""
    changed, steps = SETTINGS | {"context.left": 1}, None

    def failing(method):
        def call(location, *arguments):
            method(location, *arguments)
            is_publishing = (space / ".staging/publish.json").exists() and BUILD_FOLDER not in location.url
            if is_publishing and next(steps, None) is None:
                raise Crash

        return call

    for name in ("write", "remove", "move_to"):
        monkeypatch.setattr(Location, name, failing(getattr(Location, name)))
    for allowed in itertools.count():
        steps = iter(range(allowed))
        try:
            build(corpus, changed, output=space)
            break
        except Crash:
            continue
    monkeypatch.undo()
    assert allowed > 10
    assert cells(space, "scores") == cells(build(corpus, changed), "scores")
    assert bigspace.verify(space).empty


# Resuming


def test_finished_blocks_are_kept_even_if_the_cluster_has_changed(build, threaded_client, tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text(topical_text(500))
    space, run = tmp_path / "s.zarr", Runner.run

    def crash_after_scoring(runner, label, *arguments, **options):
        results = run(runner, label, *arguments, **options)
        if label == "write scores":
            raise Crash
        return results

    monkeypatch.setattr(Runner, "run", crash_after_scoring)
    kept = None
    for client in (threaded_client, None):
        with pytest.raises(Crash):
            build(tmp_path / "a.txt", SETTINGS, output=space, on=client)
        (area,) = space.glob(".staging/score-*")
        files = modified(area / "work") | modified(area / "scores/data")
        del files[area / "work/division.json"]
        assert files == (kept := kept or files)
    assert len(kept) >= 3


def test_an_svd_resumes_from_its_checkpoint_on_workers_that_joined_late(build, tmp_path, monkeypatch, capsys):
    settings = EXACT | {"reduce.dim": 7, "reduce.tolerance": 1e-4}
    clean = build({"a.txt": topical_text(5000, vocabulary=4000)}, settings)
    passes, save, homes = attributes(clean)["stages"]["reduce"]["passes"], checkpoint.Checkpoint.save, []
    with own_cluster(1) as (cluster, client):

        def save_and_meddle(self, *arguments):
            if len(homes) == 1:
                cluster.scale(2)
                client.wait_for_workers(2)
            saved = save(self, *arguments)
            homes.append(len(set(self.runner.addresses)))
            if len(homes) == 3:
                busy = {entry["worker"] for entry in client.get_task_stream() if "gram_times" in entry["key"]}
                assert len(busy) == 2
                raise Crash
            return saved

        monkeypatch.setattr(checkpoint.Checkpoint, "save", save_and_meddle)
        client.get_task_stream()  # starts the recording
        with pytest.raises(Crash):
            build(corpus_of(clean), settings | {"cluster.checkpoint": 0}, output=tmp_path / "s.zarr", on=client)
    assert homes == [1, 2, 2]
    space = build(corpus_of(clean), settings, output=tmp_path / "s.zarr", quiet=False)
    assert "Resuming the SVD after 3 passes" in capsys.readouterr().err
    assert attributes(space)["stages"]["reduce"]["passes"] == passes
    np.testing.assert_allclose(array(space, "vectors/vectors"), array(clean, "vectors/vectors"), atol=1e-3)


# The lease


def test_a_second_build_is_refused_while_the_first_lives(build, corpus, space):
    with Lease(Location.of(space), QUIET, 60):
        with pytest.raises(BigspaceError, match=f"being built by process {os.getpid()}"):
            build(corpus, SETTINGS, output=space)
        assert bigspace.status(space)["state"] == "running"
    build(corpus, SETTINGS, output=space)
    assert bigspace.status(space)["state"] == "finished"


def test_a_lease_from_another_host_lasts_as_long_as_its_heartbeat(build, corpus, space):
    folder, record = Location.of(space) / BUILD_FOLDER, identify(os.getpid(), 60) | {"machine": "far", "host": "far"}
    (folder / f"{record['token']}.claim").write_json(record | {"beat": 0})
    (folder / "status.json").write_json(record | {"state": "running"})
    with pytest.raises(BigspaceError, match="on far"):
        build(corpus, SETTINGS, output=space)
    (folder / "status.json").write_json(record | {"state": "running", "beat": time.time() - 61})
    assert bigspace.status(space)["state"] == "died"
    build(corpus, SETTINGS, output=space)
    assert not folder.exists()


def test_a_build_that_has_lost_its_lease_stops(tmp_path):
    reporter = Reporter(quiet=True)
    with Lease(Location.of(tmp_path), reporter, 1) as lease, pytest.raises(BigspaceError, match="took over"):
        lease.claim.remove()
        until(reporter.check, 10)


def test_of_many_at_once_only_one_holds_the_lease(tmp_path):
    inside, most, barrier = [], [], threading.Barrier(4)

    def contend():
        barrier.wait()
        with Lease(Location.of(tmp_path / "shared"), QUIET, 60, wait=True):
            inside.append(1)
            time.sleep(0.05)
            most.append(len(inside))
            inside.pop()

    threads = [threading.Thread(target=contend) for _ in range(4)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert most == [1] * 4


# Clusters that can make no progress


def pause(dask_worker):
    dask_worker.status = Status.paused


def sleepers(runner):
    return runner.run("sleep", [task(time.sleep, 0.05) for _ in range(20)])


def test_all_workers_paused_or_gone_is_an_error():
    with own_cluster(1) as (cluster, client), connect(ClusterConfig(timeout=1), QUIET, client) as runner:
        client.run(pause)
        with pytest.raises(BigspaceError, match="All workers have been paused"):
            sleepers(runner)
        cluster.scale(0)
        until(lambda: not client.nthreads())
        with pytest.raises(BigspaceError, match="no workers"):
            sleepers(runner)


def test_one_paused_worker_does_not_hold_up_its_tasks():
    with own_cluster(2) as (_, client), connect(ClusterConfig(timeout=1), QUIET, client) as runner:
        stuck = runner.addresses[0]
        futures = [client.submit(time.sleep, 0.5, workers=[stuck], allow_other_workers=True, pure=False) for _ in "ab"]
        until(lambda: len(client.processing()[stuck]) == 2)
        client.run(pause, workers=[stuck])
        assert runner.gather(futures) == [None, None]


@pytest.mark.parametrize("scheduler", ["tcp://127.0.0.1:{port}", "{folder}/absent.json"])
def test_an_unreachable_scheduler_is_an_error(corpus, tmp_path, scheduler):
    name = scheduler.format(port=free_port(), folder=tmp_path)
    with pytest.raises(BigspaceError, match=name):
        bigspace.build(corpus, tmp_path / "s.zarr", SETTINGS | {"cluster.timeout": 1}, scheduler=name)


def test_a_frozen_scheduler_is_an_error(tmp_path):
    with Processes(tmp_path) as processes:
        scheduler = processes.scheduler()
        processes.worker()
        until(lambda: "Register worker" in scheduler.log.read_text())
        with connect(ClusterConfig(scheduler=processes.address), QUIET):
            pass  # the scheduler has now imported bigspace, which a short timeout would not allow for
        settings = ClusterConfig(scheduler=processes.address, timeout=3)
        with pytest.raises(BigspaceError, match="Lost the connection"), connect(settings, QUIET) as runner:
            scheduler.send_signal(signal.SIGSTOP)
            sleepers(runner)


def test_a_shard_that_keeps_killing_its_worker_is_named(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(topical_text(100) + "poison" * (name == "b"))
    (tmp_path / "poisoned.py").write_text(POISONED)
    with Processes(tmp_path, {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}) as processes:
        preload = {"DASK_DISTRIBUTED__WORKER__PRELOAD": repr([str(tmp_path / "poisoned.py")])}
        command = ["build", "a.txt", "b.txt", "-o", "s.zarr", "--workers", 1, *as_options(SETTINGS)]
        result = processes.run(*command, cwd=tmp_path, **preload)
    assert result.returncode == 2
    assert "b.txt" in result.stderr.splitlines()[-1]
    assert "keeps killing its worker" in bigspace.status(tmp_path / "s.zarr")["error"]


POISONED = """
import os
from bigspace.corpus import shards

split = shards.split_on_whitespace
shards.split_on_whitespace = lambda texts: os._exit(1) if b"poison" in b"".join(texts) else split(texts)
"""


def test_a_full_disk_is_an_error_and_the_build_resumes_on_a_larger_one(corpus, clean, tmp_path):
    disk, private = tmp_path / "disk", ["unshare", "--map-root-user", "--mount"]
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=300k", "tmpfs", str(disk)]
    if not shutil.which("unshare") or subprocess.run([*private, *mount], capture_output=True).returncode:
        pytest.skip("cannot mount a small disk in a private namespace")
    command = [*BIGSPACE, "build", str(corpus), "-o", f"{disk}/s.zarr", "--workers=1", *as_options(SETTINGS)]
    script = f'{" ".join(mount)}; "$@"; echo $?; mount -o remount,size=20m {disk}; "$@" && cp -r {disk}/s.zarr .'
    result = subprocess.run([*private, "sh", "-c", script, "-", *command], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("2\n", 0), result.stderr
    assert "The disk is full" in result.stderr
    assert "Traceback" not in result.stderr
    assert cells(tmp_path / "s.zarr") == cells(clean)


# Credentials


@pytest.mark.parametrize("url", ["s3://key:{}@bucket/a.txt", "https://127.0.0.1/a.txt?X-Amz-Signature={}"])
def test_credentials_in_a_url_are_refused_unseen(build, corpus, tmp_path, url):
    url = url.format(SECRET)
    for paths, output in ((url, tmp_path / "s.zarr"), (corpus, url)):
        with pytest.raises(BigspaceError, match="has credentials") as raised:
            build(paths, SETTINGS, output=output)
        assert SECRET not in str(raised.value)
    assert not os.listdir(tmp_path)


@given(strategies.text("abcXYZ019/+=@:%-", min_size=1).map("Pw{}".format))
def test_any_password_is_redacted(password):
    assert redact(f"Cannot read s3://key:{password}@bucket/a.txt today") == "Cannot read s3://***@bucket/a.txt today"


def test_secrets_of_the_environment_are_redacted_and_ordinary_urls_are_not(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    assert str(BigspaceError(f"refused {SECRET}")) == "refused ***"
    for url in ("sftp://me@host/a", "http://127.0.0.1:8000/me@work.txt", "s3://b/12:30@x.txt", "http://h/a?page=2"):
        assert not has_credentials(url)
