"""Errors meant for users."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class BigspaceError(Exception):
    """A mistake that the user can mend. The message names the cause and the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> BigspaceError:
    """The error for a name that is not among `known`, with the nearest one or else all of them."""
    names = list(known)
    nearest = get_close_matches(name, names, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."
    return BigspaceError(f"Unknown {kind} {name!r}. {hint}")


def require(module: str, extra: str) -> Any:
    """Imports a library that only one of the extras installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise BigspaceError(
            f"This needs {error.name}, which is not installed. "
            f"In bigspace's source folder, run: pip install '.[{extra}]'"
        ) from None
