"""`plan` against real builds, and refusing builds that cannot fit."""

import json
import os
import shutil

import numpy as np
import pytest
from servers import Processes
from support import attributes, corpus_of, topical_text

import bigspace
from bigspace import BigspaceError
from bigspace.operation import planning, survey
from bigspace.operation.growth import Spectrum, cells_hit

SETTINGS = {"parse.level": "whitespace", "corpus.format": "lines", "reduce.dim": 20}
MORE = [{}, {"context.kind": "region"}, {"terms.min_count": 30, "features.max_size": 500}]


def zipfian(size, seed=0):
    return np.random.default_rng(seed).zipf(1.6, size)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    for number in range(3):
        words = np.random.default_rng(number).zipf(1.5, (4000, 40)) + np.random.default_rng(9).integers(0, 300, 40)
        (folder / f"{number}.txt").write_text("".join(" ".join(f"w{n}" for n in line) + "\n" for line in words))
    return folder


@pytest.mark.parametrize("more", MORE)
def test_a_plan_from_a_tenth_is_near_the_build(build, corpus, tmp_path, monkeypatch, more):
    monkeypatch.setattr(survey, "TOKENS_OTHERWISE", 48_000)
    figures = bigspace.plan(corpus, tmp_path / "s.zarr", SETTINGS | more).figures()
    assert not os.listdir(tmp_path)
    space = build(corpus, SETTINGS | more, until="count")
    stages = attributes(space)["stages"]
    assert figures["sampled_tokens"] < stages["parse"]["tokens"] / 8
    measured = stages["count"] | {"tokens": stages["parse"]["tokens"], "disk.corpus": size_of(corpus_of(space))}
    for name in ("tokens", "terms", "features", "cells", "disk.corpus"):
        assert 1 / 1.5 < figures[name] / measured[name] < 1.5, name


def test_the_vocabulary_grows_as_a_larger_draw_shows():
    small, large = (np.unique(zipfian(size), return_counts=True)[1] for size in (30_000, 3_000_000))
    grown = Spectrum.of(small, small).grown(100, 1)
    for least in (1, 5, 100):
        assert grown.kept(least, None).size == pytest.approx((large >= least).sum(), rel=0.2)


def test_expected_cells_are_those_that_random_pairs_hit():
    rows, columns = (np.minimum(zipfian(200_000, seed), 300) for seed in (1, 2))
    left, right = (Spectrum.of(*[np.unique(side, return_counts=True)[1]] * 2) for side in (rows, columns))
    assert cells_hit(left, right, 1 / len(rows)) == pytest.approx(len(np.unique(rows * 1000 + columns)), rel=0.03)


def test_the_command_plans_a_parsed_corpus_for_a_larger_cluster(build, tmp_path):
    space = build({"a.txt": topical_text(300)}, SETTINGS, until="count")
    result = Processes(tmp_path).run("plan", corpus_of(space), "--workers", 500, "--format", "json", cwd=tmp_path)
    assert (result.returncode, result.stderr, os.listdir(tmp_path)) == (0, "", [])
    figures, stages = {row["key"]: row["value"] for row in json.loads(result.stdout)}, attributes(space)["stages"]
    assert (figures["workers"], figures["seconds.parse"]) == (500, 0)
    assert (figures["tokens"], figures["terms"]) == (stages["parse"]["tokens"], stages["count"]["terms"])


def test_a_build_that_cannot_fit_is_refused_with_the_setting_to_change(build, corpus, tmp_path, monkeypatch):
    output, usage = tmp_path / "s.zarr", shutil.disk_usage(tmp_path)
    monkeypatch.setattr(survey, "TOKENS_OTHERWISE", 48_000)
    monkeypatch.setattr(planning, "PLANNED_FROM_BYTES", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    for start in (lambda: bigspace.submit(corpus, output, SETTINGS), lambda: build(corpus, SETTINGS, output=output)):
        with pytest.raises(BigspaceError, match=r"cannot fit.*Set parse\.output"):
            start()
        assert not os.listdir(tmp_path)

    monkeypatch.undo()
    monkeypatch.setattr("bigspace.cluster.fit.MOST_SPILLED", 1e-6)
    with pytest.raises(BigspaceError, match=r"cannot fit.*lower reduce\.dim"):
        build(corpus, SETTINGS, output=output)
    assert not list(output.glob(".staging/count-*/counts"))
    build(corpus, SETTINGS | {"cluster.check_fit": False}, output=output)
