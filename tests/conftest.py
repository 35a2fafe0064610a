import itertools
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, settings

import bigspace

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def _cluster(workers, threads):
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        memory_limit="3GB",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=50,
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="session")
def client():
    yield from _cluster(2, 1)


@pytest.fixture(scope="session")
def threaded_client():
    """One worker with two threads, as users' own clusters often have."""
    yield from _cluster(1, 2)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def build(client, tmp_path_factory):
    """build(corpus, settings, until=...) makes a space and returns its path.

    `corpus` is a Path, a list of them, or a dict of file names and their texts or bytes.
    """
    root, numbers = tmp_path_factory.mktemp("spaces"), itertools.count()

    def run(corpus, config=None, *, output=None, on=None, **options):
        folder = root / str(next(numbers))
        if isinstance(corpus, dict):
            for name, content in corpus.items():
                path = folder / "corpus" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
            corpus = folder / "corpus"
        output = output or folder / "space.zarr"
        bigspace.build(corpus, output, config, on or client, **{"quiet": True} | options)
        return output

    return run
