"""Finding a spaCy pipeline: a folder, an installed package, or a copy fetched once into the user's cache."""

import asyncio
import hashlib
import importlib.util
import json
import os
import re
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from bigspace.errors import BigspaceError


@dataclass(frozen=True)
class Model:
    """`name` finds the pipeline on any worker; `digest` changes whenever its annotations might."""

    name: str
    language: str
    digest: str


def describe_model(name: str, note: Callable[[str], None]) -> Model:
    if name.startswith("blank:"):
        return Model(name, name.removeprefix("blank:"), name)
    folder = locate_model(name, note)
    digest = hashlib.blake2b(digest_size=10)
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    language = json.loads((folder / "meta.json").read_bytes())["lang"]
    return Model(os.path.abspath(name) if os.path.isdir(name) else name, language, digest.hexdigest())


def locate_model(name: str, note: Callable[[str], None]) -> Path:
    """The folder with the pipeline's config.cfg."""
    if os.path.isdir(name):
        folder = Path(name)
    elif not name.isidentifier():
        raise BigspaceError(f"parse.model: there is no folder {name}.")
    elif (installed := importlib.util.find_spec(name)) and installed.origin:
        folder = Path(installed.origin).parent
    else:
        cache = Path(os.environ.get("BIGSPACE_CACHE") or user_cache_path("bigspace"))
        folder = cache / "models" / f"{name}-{_spacy_series()}"
        if not folder.exists():
            note(f"Fetching the spaCy model {name} from conda-forge into {folder}")
            _fetch(name, folder)
    for config in (folder / "config.cfg", *sorted(folder.glob("*/config.cfg"))):
        if config.is_file():
            return config.parent
    raise BigspaceError(f"parse.model: {folder} is not a spaCy pipeline, for it has no config.cfg.")


def _spacy_series() -> str:
    return re.sub(r"^(\d+\.\d+).*", r"\1", version("spacy"))


def _fetch(name: str, folder: Path) -> None:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            # On a thread of its own, because a notebook's thread already runs an event loop.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, _download(name, scratch)).result()
            Path(scratch, "site-packages", name).rename(folder)
    except Exception as error:
        if not folder.exists():  # else another worker was quicker
            raise BigspaceError(
                f"Cannot fetch the spaCy model {name}: {error}. Check the name, install it with "
                f"`python -m spacy download {name}`, or set parse.model to its folder."
            ) from None


async def _download(name: str, folder: str) -> None:
    from rattler import Gateway
    from rattler.networking import Client
    from rattler.package_streaming import download_and_extract

    wanted = f"spacy-model-{name} {_spacy_series()}.*"
    (records,) = await Gateway().query(["conda-forge"], ["noarch"], [wanted], recursive=False)
    if not records:
        raise LookupError(f"conda-forge has none for spaCy {_spacy_series()}")
    newest = max(records, key=lambda record: (record.version, record.build_number))
    await download_and_extract(Client(), newest.url, Path(folder), newest.sha256)
