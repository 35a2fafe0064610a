"""Killing workers, clients and schedulers at seeded random moments changes nothing in the result."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress

import numpy as np
import psutil
import pytest
from servers import BIGSPACE, Processes, as_options, is_running, until
from support import array, attributes, matrix, topical_text, words

import bigspace

STAGES = ["parse", "vocabulary", "count", "score", "reduce"]
# More words than the SVD solves directly, so that it iterates and takes checkpoints.
SETTINGS = {
    "parse.level": "whitespace",
    "parse.shard_size": "40kB",
    "corpus.paragraphs": "line",
    "reduce.dim": 8,
    "reduce.tolerance": 1e-4,
    "cluster.checkpoint": 0.3,
}
WITH_SPACY = {"parse.level": "tokens", "parse.model": "blank:en"}


@pytest.fixture(scope="module")
def clean(build):
    texts = {f"{number}.txt": topical_text(4000, vocabulary=4000, seed=number) for number in range(3)}
    space = build(texts, SETTINGS)
    assert attributes(space)["stages"]["reduce"]["passes"]
    return space


class Run:
    """One build, which is started again whenever a kill has ended it."""

    def __init__(self, processes, clean, remote, settings):
        self.processes, self.clean, self.remote = processes, clean, remote
        self.space = processes.folder / "space.zarr"
        where = ["--scheduler", processes.scheduler_file] if remote else ["--memory", "3GB"]
        corpus = clean.parent / "corpus"
        self.command = [*BIGSPACE, "build", corpus, "-o", self.space, "--workers", 2, *where, *as_options(settings)]
        if remote:
            self.start_cluster()
        self.client = processes.start(self.command)

    def start_cluster(self):
        self.scheduler, self.workers = self.processes.scheduler(), [self.processes.worker() for _ in range(2)]

    def stage(self):
        """The last that has begun."""
        staging = self.space / ".staging"
        begun = {name.partition("-")[0] for name in os.listdir(staging)} if staging.is_dir() else set()
        begun |= {"parse"} if (self.space.with_suffix(".corpus") / "tokens").exists() else set()
        return max((STAGES.index(name) for name in begun & {*STAGES}), default=-1)

    def is_over(self):
        return self.client.poll() is not None or (self.space / "vectors").exists()

    def local_workers(self):
        """Unlike the processes that only start and track them, they listen on a port."""
        with suppress(psutil.Error):
            return [child for child in psutil.Process(self.client.pid).children(True) if child.net_connections("tcp")]
        return []

    def kill(self, victim, rng):
        children = psutil.Process(self.client.pid).children(recursive=True)
        if victim == "worker" and self.remote:
            self.processes.kill(self.workers.pop(rng.randrange(2)))
            self.workers.append(self.processes.worker())
            return
        if victim == "worker":
            # A build that was just started again has none yet, and one that is about to end has none left.
            until(lambda: self.local_workers() or self.is_over(), pause=0.005)
            with suppress(IndexError, psutil.NoSuchProcess):
                rng.choice(self.local_workers()).kill()
            return
        if victim == "scheduler":
            self.scheduler.kill()
        elif victim == "client":
            self.client.kill()
        else:
            os.killpg(self.client.pid, signal.SIGINT)  # as a terminal does
        # 0 if the kill came too late to matter.
        assert self.client.wait(60) in (0, {"scheduler": 2, "client": -9, "ctrl-c": 130}[victim]), self.log()
        assert "Traceback" not in self.log(), self.log()
        until(lambda: not any(map(is_running, children)), 20)
        if victim == "scheduler":
            # A worker that has not yet joined would wait for another scheduler.
            joined = [worker for worker in self.workers if "Registered to" in worker.log.read_text()]
            until(lambda: all(worker.poll() is not None for worker in joined))
            for worker in self.workers:
                self.processes.kill(worker)
            self.start_cluster()
        self.client = self.processes.start(self.command)

    def log(self):
        return self.client.log.read_text()

    def check(self):
        assert self.client.wait(300) == 0, self.log()
        assert words(self.space) == words(self.clean)
        for name in ("counts", "scores"):
            assert (matrix(self.space, name) != matrix(self.clean, name)).nnz == 0
        np.testing.assert_allclose(*(array(space, "vectors/vectors") for space in (self.space, self.clean)), atol=1e-3)
        assert bigspace.verify(self.space).empty
        assert not list(self.processes.folder.rglob("*.partial"))
        assert not list(self.space.glob(".*"))


def killed_run(folder, clean, seed, victims, settings=SETTINGS):
    """Kills a victim at a random moment of each stage. Returns (stage, victim) for those that met a living build."""
    rng, kills = random.Random(seed), []
    folder.mkdir()
    with Processes(folder) as processes:
        run = Run(processes, clean, "scheduler" in victims, settings)
        for number, victim in enumerate(victims):
            until(lambda: run.stage() >= number or run.is_over(), pause=0.005)  # noqa: B023
            time.sleep(rng.random() * (1.0 if STAGES[number] == "reduce" else 0.15))
            if victim and not run.is_over():
                kills.append((STAGES[run.stage()], victim))
                run.kill(victim, rng)
        run.check()
    return kills


@pytest.mark.parametrize(
    "victims", [("client", "worker", "ctrl-c", None, "worker"), ("worker", None, "scheduler", "worker", "client")]
)
def test_a_few_kills(clean, tmp_path, victims):
    assert len(killed_run(tmp_path / "run", clean, 0, victims)) >= 3


@pytest.mark.slow
def test_fifty_kills(clean, tmp_path):
    kills, seed = [], 0
    while len(kills) < 50:
        rng = random.Random(seed := seed + 1)
        victims = rng.choices(["worker", "client", "ctrl-c"], [4, 2, 1], k=len(STAGES))
        if seed % 2 == 0:
            victims[seed // 2 % len(STAGES)] = "scheduler"
        kills += killed_run(tmp_path / str(seed), clean, seed, victims, SETTINGS | (WITH_SPACY if seed == 1 else {}))
    stages, victims = map(Counter, zip(*kills, strict=True))
    print(f"{len(kills)} kills in {seed} runs: {dict(stages)}, {dict(victims)}")
    assert set(stages) == set(STAGES)
    assert set(victims) == {"worker", "client", "ctrl-c", "scheduler"}
