"""Getting a spaCy model to machines that cannot download it."""

import io
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

from bigspace.cluster.remote import remote_client
from bigspace.config import ClusterConfig
from bigspace.corpus.models import cached_folder, locate_model
from bigspace.errors import BigspaceError
from bigspace.progress import Reporter


def fetch_model(name: str, reporter: Reporter, *, to: str | None = None, scheduler: str | None = None) -> Path:
    """The model's folder, after fetching it if need be, copying it `to` a folder and sending it to workers."""
    if scheduler and not name.isidentifier():
        raise BigspaceError(f"{name} is a folder, which workers look for at that path. Put it on a shared disk.")
    folder = locate_model(name, reporter.note)
    if scheduler:
        _send(name, folder, ClusterConfig(scheduler=scheduler), reporter)
    if to is None:
        return folder
    target = Path(to).expanduser().absolute()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise BigspaceError(f"{target} exists, so it is left alone. Name a new folder.")
    return Path(shutil.copytree(folder, target, dirs_exist_ok=True))


def _send(name: str, folder: Path, settings: ClusterConfig, reporter: Reporter) -> None:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        archive.add(folder, "model")
    with remote_client(settings) as client:
        workers = client.scheduler_info(n_workers=-1)["workers"]
        if not workers:
            raise BigspaceError("The scheduler has no workers. Start them first.")
        for address in workers:  # in turn, since several may share a cache
            (answer,) = client.run(_receive, name, packed.getvalue(), workers=[address], on_error="return").values()
            if isinstance(answer, Exception):
                raise BigspaceError(
                    f"The worker {address} cannot store the model: {answer}. It needs this version of bigspace, "
                    "and a folder that it can write to in BIGSPACE_CACHE."
                )
            reporter.note(f"The worker {address} has it in {answer}")


def _receive(name: str, packed: bytes) -> str:
    folder = cached_folder(name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(scratch, filter="data")
        if folder.exists():
            folder.rename(Path(scratch, "replaced"))
        Path(scratch, "model").rename(folder)
    return os.fspath(folder)
