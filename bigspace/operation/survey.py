"""Building a little of a corpus in this process, and estimating from it the size of the whole."""

import logging
import tempfile
import time
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

from bigspace.config import Config, load_config
from bigspace.corpus.parsed import ParsedCorpus, write_manifest
from bigspace.corpus.sampling import parse_sample, sample
from bigspace.corpus.stage import prepare
from bigspace.counting.settings import default_min_count, default_subsample
from bigspace.errors import BigspaceError
from bigspace.operation.growth import Spectrum, burstiness, cells_hit, fit_draws
from bigspace.pipeline import build
from bigspace.progress import Reporter
from bigspace.stages import given_corpus
from bigspace.store.location import Location
from bigspace.store.space import SpaceStore

TOKENS_FOR_SPACY = 250_000
TOKENS_OTHERWISE = 2_000_000
TRIAL_BYTES = 2**16
MOST_BYTES = 2**26
MOST_SHARDS = 6
# In the sample these would leave nothing to extrapolate from.
THRESHOLDS = {"terms.min_count": 1, "features.min_count": 1, "terms.max_size": None, "features.max_size": None}


@dataclass(frozen=True)
class Survey:
    """Estimates for the whole corpus. The last three are 0 for one that is parsed already."""

    sampled_tokens: int
    tokens: float
    words: float
    rows: float
    columns: float
    cells: float
    parsed_bytes: float
    unpacked_bytes: float
    parse_seconds: float


def survey(config: Config, reporter: Reporter) -> Survey:
    with tempfile.TemporaryDirectory(prefix="bigspace-plan-") as folder, threadpool_limits(1):
        scratch, parsing = Location.of(folder), (0.0, 0.0, 0.0)
        if whole := given_corpus(config):
            corpus = _some_shards(whole, scratch / "corpus")
            scale = whole.token_count / max(1, corpus.token_count)
        else:
            corpus, scale, parsing = _parse_some(config, scratch, reporter)
        if not corpus.token_count:
            raise BigspaceError("The sample of the corpus has no text. Check the files and the corpus settings.")
        store = _count(config, corpus, scale, scratch / "space.zarr")
        words = store.stages["vocabulary"]["words"] * scale
        matrix = _matrix(config, corpus, store, scale, words)
        return Survey(corpus.token_count, corpus.token_count * scale, words, *matrix, *parsing)


def _some_shards(whole: ParsedCorpus, scratch: Location) -> ParsedCorpus:
    openings = [shard for shard in whole.shards if shard.continues == "nothing"]
    fitting = 2 * TOKENS_OTHERWISE * len(whole.shards) // max(1, whole.token_count)
    count = min(len(openings), MOST_SHARDS, max(1, fitting))
    shards = tuple(openings[number * len(openings) // count] for number in range(count))
    for name in (f"{table}/{shard.name}.parquet" for shard in shards for table in ("tokens", "documents")):
        (scratch / name).write((whole.location / name).read())
    corpus = replace(whole, location=scratch, shards=shards)
    write_manifest(scratch, corpus)
    return corpus


def _parse_some(
    config: Config, scratch: Location, reporter: Reporter
) -> tuple[ParsedCorpus, float, tuple[float, float, float]]:
    """The sample, how many times as large the corpus is, and what parsing that takes."""
    job, sources = prepare(config, scratch / "trial", reporter)
    # A first try loads the model, which must not be timed, and tells how many bytes a token takes.
    trial = sample(job, sources, TRIAL_BYTES)
    per_token = sum(map(len, trial.data)) / max(1, parse_sample(job, trial).token_count)
    job = replace(job, location=scratch / "corpus")
    size = min(MOST_BYTES, per_token * (TOKENS_FOR_SPACY if job.model else TOKENS_OTHERWISE))
    chosen = sample(job, sources, max(TRIAL_BYTES, int(size)))
    started = time.process_time()  # unlike the clock's, this does not depend on what else the machine does
    corpus = parse_sample(job, chosen)
    seconds, scale = time.process_time() - started, 1 / chosen.share
    parsed = sum(file["size"] for name, file in job.location.files().items() if name.endswith(".parquet"))
    packed = sum(source.size for source in sources if not source.reads_in_place(config.corpus))
    unpacked = sum(map(len, chosen.data)) * packed / max(1, sum(source.size for source in sources))
    return corpus, scale, (parsed * scale, unpacked * scale, seconds * scale)


def _count(config: Config, corpus: ParsedCorpus, scale: float, output: Location) -> SpaceStore:
    settings = config.model_dump(exclude={"cluster", "select", "output"})
    for context in settings["context"]:
        if context["kind"] == "window" and context["subsample"] is None:
            context["subsample"] = default_subsample(int(corpus.token_count * scale))
    cluster = LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        memory_limit=0,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        loose = load_config(settings, THRESHOLDS)
        return build(corpus.location.url, output.url, loose, client, until="count", quiet=True).store


def _matrix(
    config: Config, corpus: ParsedCorpus, store: SpaceStore, scale: float, words: float
) -> tuple[float, float, float]:
    """Rows, columns and cells."""
    is_triples, bursts = corpus.level == "triples", 1.0
    if not is_triples:
        forms = pa.concat_tables(corpus.tokens(shard, ["form"]) for shard in corpus.shards)["form"]
        bursts = burstiness(forms.combine_chunks().indices.to_numpy())
    least = config.terms.min_count or (1 if is_triples else default_min_count(int(words)))
    counts, row_weights = store.matrix("counts"), store.array("marginals/rows")
    frequency, weights, context_of = (store.array(f"features/{name}") for name in ("frequency", "marginal", "context"))
    sampled_cells = sum(np.bincount(context_of[b.indices], minlength=len(config.context)) for _, b in counts.blocks())
    rows = columns = cells = 0.0
    for number, context in enumerate(config.context):
        mine, are_regions = context_of == number, context.kind == "region" and not is_triples
        left = Spectrum.of(store.array("terms/frequency"), row_weights[:, number])
        right = Spectrum.of(frequency[mine], weights[mine])
        draws = fit_draws(left, right, np.asarray(sampled_cells)[number]) * scale
        left, right = left.grown(scale, bursts), right.repeated(scale) if are_regions else right.grown(scale, bursts)
        density = draws / left.mass / right.mass
        widest = min(filter(None, [config.features.max_size, config.select.keep]), default=None)
        left = left.kept(least, config.terms.max_size)
        right = right.kept(config.features.min_count or (1 if are_regions else least), widest)
        rows, columns, cells = left.size, columns + right.size, cells + cells_hit(left, right, density)
    return rows, columns, min(cells, rows * (config.select.top_contexts or np.inf))
