"""Builds on real `dask scheduler` and `dask worker` processes, with TLS and an S3 server."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from servers import SECRET, Processes, as_options, free_port, tls_environment, until
from support import EXACT, array, cells, topical_text

import bigspace

for module in ("cryptography", "moto.server", "s3fs"):
    pytest.importorskip(module)

TEXTS = {f"{number}.txt": topical_text(300, seed=number) for number in range(3)}
SETTINGS = EXACT | {"parse.shard_size": "8kB", "reduce.dim": 7}
OPTIONS = as_options(SETTINGS)


@pytest.fixture(scope="module")
def local(build):
    return build(TEXTS, SETTINGS)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with Processes(folder, tls_environment(folder)) as processes:
        processes.bucket = processes.s3()
        processes.bucket.pipe({f"data/texts/{name}": text.encode() for name, text in TEXTS.items()})
        processes.scheduler()
        for threads in (1, 2):
            processes.worker(threads, BIGSPACE_CACHE=str(folder / "cache"))
        yield processes


def failure(result):
    assert result.returncode == 2, result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr


def test_tls_and_s3_give_the_local_result_and_damage_there_is_repaired(cluster, local, tmp_path):
    assert cluster.address.startswith("tls://")
    command = ["build", "s3://data/texts", "-o", "s3://data/s.zarr", "--scheduler", cluster.address, "--workers", 2]
    command += [*OPTIONS, "--set", "cluster.kind=slurm", "--set", f"cluster.prologue=export TOKEN={SECRET}"]
    built = cluster.run(*command)
    assert built.returncode == 0, built.stderr
    assert "Running 3 task(s)" in built.stderr

    cluster.bucket.rm_file("data/s.zarr/scores/data/c/0")
    verified = cluster.run("verify", "s3://data/s.zarr", "--format", "json")
    assert json.loads(verified.stdout) == [
        {"file": "s3://data/s.zarr/scores/data/c/0", "problem": "missing", "stage": "score"}
    ]
    assert cluster.run(*command).returncode == 0

    cluster.bucket.get("data/s.zarr", str(copy := tmp_path / "s.zarr"), recursive=True)
    assert (cells(copy), cells(copy, "scores")) == (cells(local), cells(local, "scores"))
    np.testing.assert_allclose(array(copy, "vectors/vectors"), array(local, "vectors/vectors"), atol=1e-4)
    stored = cluster.bucket.cat(cluster.bucket.find("data"))
    assert not [name for name in stored if "/." in name or "chunks" in name]
    logs = [built.stderr.encode(), *(process.log.read_bytes() for process in cluster.started)]
    assert not any(SECRET.encode() in data for data in (*stored.values(), *logs))
    asked = cluster.run("neighbors", "s3://data/s.zarr", "w8", "--format", "json")
    assert asked.stderr == ""
    assert [row["neighbor"] for row in json.loads(asked.stdout)] == list(bigspace.open(local).neighbors("w8").neighbor)


def test_workers_move_many_files_into_place(cluster, local, tmp_path):
    few_at_a_time = "import bigspace.cli, bigspace.stages; bigspace.stages.FILES_PER_TASK = 2; bigspace.cli.main()"
    command = ["build", "s3://data/texts", "-o", "s3://data/m.zarr", "--scheduler", cluster.address, "--until", "count"]
    built = cluster.start([sys.executable, "-c", few_at_a_time, *command, *OPTIONS])
    assert built.wait(120) == 0, built.log.read_text()
    assert "publish: " in built.log.read_text()
    cluster.bucket.get("data/m.zarr", str(copy := tmp_path / "m.zarr"), recursive=True)
    assert cells(copy) == cells(local)


def test_a_scheduler_file_and_paths_relative_to_the_clients_folder(cluster, local, tmp_path):
    shutil.copytree(local.parent / "corpus", tmp_path / "texts")
    built = cluster.run("build", "texts", "-o", "s.zarr", "--scheduler", cluster.scheduler_file, *OPTIONS, cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    assert cells(tmp_path / "s.zarr") == cells(local)


def test_tls_needs_certificates_and_the_right_ones(cluster, local, tmp_path):
    with pytest.raises(bigspace.BigspaceError, match="no certificates"):
        bigspace.build(local.parent / "corpus", tmp_path / "s.zarr", SETTINGS, scheduler=cluster.address)
    command = ["build", local.parent / "corpus", "-o", tmp_path / "s.zarr", "--scheduler", cluster.address, *OPTIONS]
    assert "Cannot reach" in failure(cluster.run(*command, "--set", "cluster.timeout=2", **tls_environment(tmp_path)))


def test_an_s3_server_that_does_not_answer_is_a_short_error(cluster):
    nowhere = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}", "AWS_MAX_ATTEMPTS": "1"}
    assert "AWS_ENDPOINT_URL" in failure(cluster.run("status", "s3://data/s.zarr", **nowhere))


def test_a_worker_with_other_code_is_named(cluster, local, tmp_path):
    other = shutil.copytree(Path(bigspace.__file__).parent, tmp_path / "site/bigspace")
    (other / "new.py").write_text("CHANGED = True\n")
    worker = cluster.worker(PYTHONPATH=str(other.parent))
    try:
        until(lambda: "Registered to" in worker.log.read_text())
        command = ["build", local.parent / "corpus", "-o", tmp_path / "s.zarr", "--scheduler", cluster.address]
        message = failure(cluster.run(*command, *OPTIONS))
    finally:
        cluster.kill(worker)
    assert "Install this very version" in message
    assert message.split("The worker ")[1].split()[0] in worker.log.read_text()
    assert not (tmp_path / "s.corpus/tokens").exists()


def test_a_worker_with_another_model_is_refused_until_it_is_sent_the_right_one(cluster, local, tmp_path, monkeypatch):
    import spacy

    from bigspace.corpus.models import cached_folder

    for cache, language in ((cluster.folder / "cache", "de"), (tmp_path / "cache", "en")):
        monkeypatch.setenv("BIGSPACE_CACHE", str(cache))
        cached_folder("toy_model").parent.mkdir(parents=True)
        spacy.blank(language).to_disk(cached_folder("toy_model"))
    mine = {"BIGSPACE_CACHE": str(tmp_path / "cache")}
    command = ["build", local.parent / "corpus", "-o", tmp_path / "s.zarr", "--scheduler", cluster.address]
    command += ["--until", "parse", *as_options({"parse.model": "toy_model", "parse.level": "tokens"})]
    assert "another version of the spaCy model toy_model" in failure(cluster.run(*command, **mine))
    sent = cluster.run("model", "fetch", "toy_model", "--scheduler", cluster.address, "--to", tmp_path / "copy", **mine)
    assert sent.stdout == f"{tmp_path / 'copy'}\n"
    assert spacy.load(tmp_path / "copy").lang == "en"
    assert cluster.run(*command, **mine).returncode == 0


def test_workers_that_do_not_see_the_output_or_the_corpus_are_named(build, local, tmp_path):
    import fsspec

    with pytest.raises(bigspace.BigspaceError, match=r"The worker tcp://\S+ does not see .* memory://s.zarr"):
        build(local.parent / "corpus", SETTINGS | {"parse.output": tmp_path / "parsed"}, output="memory://s.zarr")
    fsspec.filesystem("memory").pipe_file("/texts/a.txt", b"a b c")
    with pytest.raises(bigspace.BigspaceError, match=r"The worker tcp://\S+ cannot read memory://.*a.txt"):
        build("memory://texts", SETTINGS)
