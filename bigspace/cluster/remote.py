"""A scheduler that is already running."""

import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dask
from distributed import Client
from distributed.utils import silence_logging_cmgr

from bigspace.config import ClusterConfig
from bigspace.errors import BigspaceError

SECONDS_TO_CONNECT = 15
SECONDS_TO_CLOSE = 3


@contextmanager
def remote_client(settings: ClusterConfig) -> Iterator[Client]:
    """TLS follows from Dask's own configuration, `distributed.comm.tls`."""
    patience = min(SECONDS_TO_CONNECT, settings.timeout)
    address = settings.scheduler or ""
    if is_scheduler_file(address):
        address = _read_address(os.path.expanduser(address), patience)
    if address.startswith("tls://") and not dask.config.get("distributed.comm.tls.ca-file"):
        raise BigspaceError(
            f"{address} uses TLS, and Dask's configuration has no certificates. Set distributed.comm.tls.ca-file, "
            ".client.cert and .client.key there, or as DASK_DISTRIBUTED__COMM__TLS__CA_FILE and so on."
        )
    with silence_logging_cmgr(logging.CRITICAL):  # a lost scheduler reaches the user once, as an error
        try:
            client = Client(address, timeout=patience, set_as_default=False)
        except Exception as error:
            cause = error.__cause__ or error
            raise BigspaceError(
                f"Cannot reach a Dask scheduler at {address} ({str(cause).strip() or type(cause).__name__}). "
                "Check --scheduler, that it is running, and for TLS the tls:// prefix and the certificates."
            ) from None
        try:
            yield client
        finally:
            with suppress(OSError):  # the scheduler has gone
                client.close(timeout=SECONDS_TO_CLOSE)


def is_scheduler_file(name: str) -> bool:
    return "://" not in name and (name.endswith(".json") or os.sep in name or os.path.isfile(name))


def _read_address(path: str, patience: float) -> str:
    """A scheduler that has only just been started may not have written the file yet."""
    deadline = time.monotonic() + patience
    while True:
        try:
            with open(path, encoding="utf-8-sig") as file:
                return json.load(file)["address"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            if time.monotonic() > deadline:
                problem = "does not exist" if isinstance(error, FileNotFoundError) else "holds no address"
                raise BigspaceError(
                    f"The scheduler file {path} {problem}. `dask scheduler --scheduler-file FILE` writes one."
                ) from None
            time.sleep(0.2)
