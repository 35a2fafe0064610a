"""Checking that a worker can do this build, before its mistakes cost hours."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

from distributed import Client

import bigspace
from bigspace.corpus.models import Model, describe_model
from bigspace.errors import BigspaceError
from bigspace.store.location import Location

INSTALL = "Install this very version there, and restart it."
SECONDS_FOR_A_MODEL = 240  # a worker may have to fetch it


@dataclass
class Needs:
    """`files` are URLs that must be readable, with their sizes. `claims` are in the folders that are written to."""

    files: dict[str, int | None] = field(default_factory=dict)
    claims: list[Location] = field(default_factory=list)
    model: Model | None = None
    logs: str | None = None


def some_files(sizes: dict[str, int]) -> dict[str, int | None]:
    """One from each of up to 16 folders, since what a worker lacks is a mount or a bucket."""
    urls = list({url.rpartition("/")[0]: url for url in sizes}.values())
    return {url: sizes[url] for url in urls[:: -(-len(urls) // 16)]}


@cache
def software() -> str:
    """A version number alone would not tell two states of a checkout apart."""
    digest, package = hashlib.blake2b(digest_size=4), Path(bigspace.__file__).parent
    for path in sorted(package.rglob("*.py")):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return f"bigspace {bigspace.__version__} (code {digest.hexdigest()})"


def check_scheduler(client: Client, timeout: float) -> None:
    """A scheduler unpacks the tasks that it hands out, so it needs bigspace too."""
    try:
        client.sync(client._run_on_scheduler, software, callback_timeout=timeout)
    except (ImportError, AttributeError) as error:
        raise BigspaceError(f"The scheduler lacks {software()}: {error}. {INSTALL}") from None
    except OSError:
        raise BigspaceError("The Dask scheduler does not answer. Check that it is running.") from None


def check_workers(client: Client, needs: Needs, timeout: float, addresses: Sequence[str]) -> None:
    spacy = version("spacy") if needs.model else None

    async def ask(address: str) -> object:
        examination = client.run(_examine, needs, software(), spacy, workers=[address], on_error="return")
        try:
            return (await asyncio.wait_for(examination, timeout + SECONDS_FOR_A_MODEL * bool(needs.model)))[address]
        except TimeoutError:
            return "did not finish its checks in time. Check that it reaches the corpus and the output."
        except (OSError, KeyError):
            return None

    async def ask_all() -> list[object]:
        return await asyncio.gather(*map(ask, addresses))

    # A worker that has died meanwhile is the scheduler's business.
    answers = zip(addresses, client.sync(ask_all), strict=True)
    problems = [(address, answer) for address, answer in answers if answer and not isinstance(answer, OSError)]
    if problems:
        address, problem = problems[0]
        if isinstance(problem, Exception):
            problem = f"lacks {software()}: {problem}. {INSTALL}"
        others = f" {len(problems) - 1} more worker(s) failed the checks." if len(problems) > 1 else ""
        raise BigspaceError(f"The worker {address} {problem}{others}")


async def _examine(needs: Needs, client_software: str, spacy: str | None) -> str | None:
    """On a worker, but off its event loop. Returns the first problem."""
    if software() != client_software:
        return f"has {software()}, but this machine has {client_software}. {INSTALL}"
    return await asyncio.to_thread(lambda: _storage_problem(needs) or _model_problem(needs.model, spacy))


def _storage_problem(needs: Needs) -> str | None:
    for claim in needs.claims:
        folder = claim.url.rsplit("/", 2)[0]
        try:
            claim.read()
            probe = Location(f"{claim}.{uuid4().hex}.probe")
            probe.write(b"")
            probe.remove()
        except Exception as error:
            return f"does not see or cannot write to {folder} ({_brief(error)}). {_remedy(claim)}"
    for url, size in needs.files.items():
        file = Location(url)
        try:
            found = file.fs.size(file.path)
            if found:
                file.read(0, 1)
        except Exception as error:
            return f"cannot read {url} ({_brief(error)}). {_remedy(file)}"
        if size is not None and found != size:
            return f"sees another file at {url}: {found} bytes, not {size}. {_remedy(file)}"
    return None


def _brief(error: Exception) -> str:
    return "it is not there" if isinstance(error, FileNotFoundError) else str(error).rstrip(".")


def _remedy(location: Location) -> str:
    if location.is_local:
        return "Mount it at the same path on every machine, or use a URL such as s3://."
    return "Give the worker the same storage endpoint and credentials as this machine."


def _model_problem(model: Model | None, spacy: str | None) -> str | None:
    if model is None or spacy is None:
        return None
    if version("spacy").split(".")[:2] != spacy.split(".")[:2]:
        return f"has spaCy {version('spacy')}, but this machine has {spacy}. {INSTALL}"
    remedy = "Put this machine's copy there; `bigspace model fetch` prepares one for nodes that are offline."
    try:
        found = describe_model(model.name, lambda _: None)
    except BigspaceError as error:
        return f"lacks the spaCy model {model.name}. {remedy} ({error})"
    return None if found.digest == model.digest else f"has another version of the spaCy model {model.name}. {remedy}"
