"""Finding a spaCy pipeline: a folder, an installed package, or a copy fetched once into the user's cache."""

import asyncio
import configparser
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
from typing import Any

from platformdirs import user_cache_path

from bigspace.corpus.tokens import COLUMNS_AT_LEVEL
from bigspace.errors import BigspaceError

# For each column, a pattern for the names of the factories whose components fill it.
FILLED_BY = {
    "lemma": "lemma",
    "pos": "tagger|morphologizer",
    "tag": "tagger|morphologizer",
    "head": "parser",
    "relation": "parser",
    "entity": r"\bner\b|_ner\b|entity_ruler",
}
FILLED_BY_TOKENIZER = {"ja": ("lemma", "pos", "tag")}


@dataclass(frozen=True)
class Model:
    """`name` finds the pipeline on any worker; `digest` changes whenever its annotations might."""

    name: str
    language: str
    digest: str
    columns: tuple[str, ...]  # that its components can fill


def describe_model(name: str, note: Callable[[str], None]) -> Model:
    if name.startswith("blank:"):
        return Model(name, blank_pipeline(name).lang, name, COLUMNS_AT_LEVEL["tokens"])
    folder = locate_model(name, note)
    digest = hashlib.blake2b(digest_size=10)
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    # Read without spaCy, which takes seconds to import.
    config = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        config.read(folder / "config.cfg", encoding="utf-8")
        language, pipeline, disabled = (
            json.loads(config["nlp"].get(key, "[]")) for key in ("lang", "pipeline", "disabled")
        )
        factories = [config[f"components.{pipe}"].get("factory", pipe) for pipe in pipeline if pipe not in disabled]
    except (configparser.Error, KeyError, ValueError) as error:
        raise BigspaceError(f"parse.model: cannot read {folder / 'config.cfg'} ({error!r}).") from None
    filled = [column for column, pattern in FILLED_BY.items() if any(re.search(pattern, made) for made in factories)]
    columns = (*COLUMNS_AT_LEVEL["tokens"], *filled, *FILLED_BY_TOKENIZER.get(language, ()))
    return Model(os.path.abspath(name) if os.path.isdir(name) else name, language, digest.hexdigest(), columns)


def blank_pipeline(name: str) -> Any:
    """The tokenizer that `blank:LANGUAGE` stands for."""
    import spacy

    try:
        return spacy.blank(name.removeprefix("blank:"))
    except (ImportError, ValueError) as error:
        raise BigspaceError(
            f"parse.model: spaCy cannot make the tokenizer {name} ({str(error).partition(': No module')[0]}). "
            "Give a language code that it knows, as in blank:fi, or blank:xx for any language."
        ) from None


def locate_model(name: str, note: Callable[[str], None]) -> Path:
    """The folder with the pipeline's config.cfg."""
    if os.path.isdir(name):
        folder = Path(name)
    elif not name.isidentifier():
        raise BigspaceError(f"parse.model: there is no folder {name}.")
    elif (installed := importlib.util.find_spec(name)) and installed.origin:
        folder = Path(installed.origin).parent
    else:
        folder = cached_folder(name)
        if not folder.exists():
            note(f"Fetching the spaCy model {name} from conda-forge into {folder}")
            _fetch(name, folder)
    for config in (folder / "config.cfg", *sorted(folder.glob("*/config.cfg"))):
        if config.is_file():
            return config.parent
    raise BigspaceError(f"parse.model: {folder} is not a spaCy pipeline, for it has no config.cfg.")


def cache_folder() -> Path:
    return Path(os.environ.get("BIGSPACE_CACHE") or user_cache_path("bigspace"))


def cached_folder(name: str) -> Path:
    """Where a model is kept once it is fetched."""
    return cache_folder() / "models" / f"{name}-{_spacy_series()}"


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
