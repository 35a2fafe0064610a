"""Turning a file, a preset, a mapping and overrides into a checked `Config`."""

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from bigspace.config.model import Config
from bigspace.errors import BigspaceError, unknown

ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str] | None

# In a config file these are relative to the file, so that a job runs from any folder.
PATH_KEYS = {"output", "corpus.paths", "parse.output"}
FILE_OR_NAME_KEYS = {"parse.model", "terms.multiwords"} | {
    f"{side}.{key}" for side in ("terms", "features") for key in ("list", "stopwords")
}
TOML_HINTS = {
    "\xa0": "\nIt has a no-break space; type an ordinary one.",
    "[“”‘’]": "\nType straight quotation marks.",
    r"\\": "\nWrite a path with / for \\, or put it in single quotation marks.",
    r"=\s*[^\s\d\"'\[{]": "\nText needs quotation marks, and true and false are in lower case.",
}


def presets() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_config(source: ConfigLike = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """`source` with `overrides` laid over it. Mappings may be nested or have dotted keys.

    >>> load_config({"context": {"left": 2}}, {"reduce.dim": 50}).reduce.dim
    50
    """
    if isinstance(source, Config):
        source = source.model_dump(exclude_unset=True)
    elif isinstance(source, str | os.PathLike):
        source = _read(os.fspath(source))
    values: dict[str, Any] = {"context": [{}]}
    for key, value in (*_flatten(source or {}), *_flatten(overrides or {})):
        _assign(values, key, value)
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise _explain(error) from None


def fingerprint(*parts: Any) -> str:
    """A short name for settings and inputs, the same in every process."""
    text = json.dumps(parts, sort_keys=True, default=lambda model: model.model_dump(mode="json"))
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()


def _read(name: str) -> dict[str, Any]:
    path = Path(name).expanduser()
    if not path.is_file():
        if name in presets():
            return _read(str(presets()[name]))
        if path.suffix or len(path.parts) > 1:
            raise BigspaceError(f"The config file {name} does not exist.")
        raise unknown("preset", name, presets())
    try:
        text = path.read_text(encoding="utf-8-sig")
        values = dict(_flatten(tomllib.loads(text)))
    except UnicodeDecodeError:
        raise BigspaceError(f"{name} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BigspaceError(f"{name} is not valid TOML: {error}.{_toml_hint(text, error)}") from None

    def beside(value: Any) -> Any:
        if isinstance(value, list):
            return [beside(item) for item in value]
        local = isinstance(value, str) and "://" not in value
        return os.path.join(path.absolute().parent, os.path.expanduser(value)) if local else value

    for key, value in values.items():
        is_file = key in FILE_OR_NAME_KEYS and isinstance(value, str) and os.path.exists(beside(value))
        if key in PATH_KEYS or is_file:
            values[key] = beside(value)
    return values


def _toml_hint(text: str, error: Exception) -> str:
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    hint = next((hint for pattern, hint in TOML_HINTS.items() if re.search(pattern, line)), "")
    return f" The line is: {line.strip()[:200]}{hint}"


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif prefix + key == "corpus":
            yield "corpus.paths", _plain(value)
        else:
            yield prefix + key, _plain(value)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _known_keys() -> list[str]:
    keys = ["output"]
    for name, section in Config():
        model = section[0] if name == "context" else section
        if isinstance(model, BaseModel):
            keys += [f"{name}.{key}" for key in type(model).model_fields]
    return keys


def _assign(values: dict[str, Any], key: str, value: Any) -> None:
    if key == "context" and isinstance(value, list) and all(isinstance(item, Mapping) for item in value):
        values["context"] = [{} for _ in value]
        for position, block in enumerate(value):
            for name, item in block.items():
                _assign(values, f"context.{position}.{name}", item)
        return
    section, _, name = key.partition(".")
    tables = values["context"] if section == "context" else None
    number, _, rest = name.partition(".")
    if tables and number.isdecimal():
        if int(number) >= len(tables):
            raise BigspaceError(f"{key}: there are {len(tables)} contexts, numbered from 0.")
        tables, name, key = [tables[int(number)]], rest, f"context.{rest}"
    known = _known_keys()
    if key not in known:
        # A right name in the wrong section is nearer than any similar spelling.
        elsewhere = [candidate for candidate in known if candidate.endswith("." + (name or section))]
        raise unknown("setting", key, elsewhere or known)
    if not name:
        values[section] = value
        return
    for table in tables or [values.setdefault(section, {})]:
        table[name] = value


def _explain(error: ValidationError) -> BigspaceError:
    def key_of(problem: Any) -> str:
        return ".".join([part for part in problem["loc"] if isinstance(part, str)][:2])

    first = error.errors()[0]
    key = key_of(first)
    reasons = dict.fromkeys(
        problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        for problem in error.errors()
        if key_of(problem) == key
    )
    subject = f"{key} = {first['input']!r}" if "." in key else key or "settings"
    return BigspaceError(f"Invalid {subject}: {', or '.join(reasons)}.")
