"""Errors meant for users."""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from typing import Any

RESUME = "Finished work is kept, and the same command resumes."

_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/:@\s]*:(?!\d+(?:/|$))\S*(?=@)")
_SIGNATURE_IN_URL = re.compile(
    r"([?&](?:[\w-]*(?:signature|token|credential|secret|password|keyid|api_?key)|sig|key)=)[^&\s'\"]+", re.IGNORECASE
)
_SECRET_VARIABLE = re.compile(r"SECRET|PASSWORD|TOKEN$|_KEY$|_KEY_ID$|CONNECTION_STRING")
_STORAGE_LIBRARIES = ("botocore", "aiobotocore", "aiohttp", "s3fs", "gcsfs", "azure")


class BigspaceError(Exception):
    """A mistake that the user can mend. The message names the cause and the remedy."""

    def __init__(self, message: str = "") -> None:
        super().__init__(redact(message))


class DamagedError(BigspaceError):
    """Something that bigspace wrote is missing or fails its checksum."""

    array = ""  # the URL of the Zarr array, if it is one


class Cancelled(BigspaceError):
    """`bigspace cancel` stopped the build."""


def has_credentials(url: str) -> bool:
    return "://" in url and bool(_PASSWORD_IN_URL.search(url) or _SIGNATURE_IN_URL.search(url))


def redact(text: str) -> str:
    """`text` without passwords and signatures in URLs, and without the environment's secrets."""
    if "://" in text:
        text = _SIGNATURE_IN_URL.sub(r"\1***", _PASSWORD_IN_URL.sub("***", text))
    for name, value in os.environ.items():
        # A very short value would be found in ordinary words, and a path names a key without being one.
        if len(value) >= 8 and value in text and _SECRET_VARIABLE.search(name) and not os.path.exists(value):
            text = text.replace(value, "***")
    return text


@contextmanager
def storage_errors_explained(place: object = "the output") -> Iterator[None]:
    """A full disk, or an object store that refuses or does not answer, as a `BigspaceError`."""
    try:
        yield
    except Exception as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise BigspaceError(
                f"The disk is full ({getattr(error, 'filename', None) or place}). Free some space; "
                f"`bigspace plan` estimates how much a build needs. {RESUME}"
            ) from None
        origin = error.__cause__ if isinstance(error, OSError) and error.__cause__ else error
        if type(origin).__module__.partition(".")[0] in _STORAGE_LIBRARIES:
            raise BigspaceError(
                f"The object store failed: {str(error).rstrip('.')}. Check the URL, and the endpoint and "
                "credentials in the environment (for S3: AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY)."
            ) from None
        raise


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
