"""How a build is getting on, and stopping it, from any machine that sees its store."""

import shutil
import subprocess
import time
from datetime import datetime
from typing import Any

from bigspace.errors import BigspaceError
from bigspace.store.lease import STATUS, Record, ask_to_stop, is_alive, read_status
from bigspace.store.location import BUILD_FOLDER, Location, Path
from bigspace.store.space import SpaceStore, check_writable

UNDER_WAY = ("queued", "running")
SECONDS_BETWEEN_LOOKS = 0.5
SHOWN = ("stage", "progress", "error", "workers", "dashboard", "host", "pid", "job", "log")


def status(space: Path, *, wait: bool = False) -> dict[str, Any]:
    """The `state` of the build of `space`, and what else is known of it.

    The state is queued, running, finished, failed, cancelled, interrupted or died. With `wait`, this
    returns only once it is neither of the first two.
    """
    location, pause = Location.of(space), SECONDS_BETWEEN_LOOKS
    while (facts := _describe(location))["state"] in UNDER_WAY and wait:
        time.sleep(pause)
        pause = min(15, pause * 1.1)
    return facts


def cancel(space: Path) -> dict[str, Any]:
    """Stops the build of `space`, waits for its end and returns its `status`. Finished work is kept."""
    location = Location.of(space)
    if (state := _describe(location)["state"]) not in UNDER_WAY:
        raise BigspaceError(f"No build of {location} is under way: its state is {state}.")
    asked = None
    while (record := read_status(location)) and state_of(record) in UNDER_WAY:
        if record["state"] == "queued" and record.get("job"):
            _cancel_job(record["job"])
            (location / BUILD_FOLDER / STATUS).write_json(record | {"state": "cancelled"})
        elif record["state"] == "running" and asked is None:
            ask_to_stop(location, record)
            asked = time.monotonic()
        elif asked and time.monotonic() - asked > 2 * max(30, record["expiry"]):
            raise BigspaceError(
                f"Process {record['pid']} on {record['host']} was asked to stop and has not. It is safe to kill it."
            )
        time.sleep(SECONDS_BETWEEN_LOOKS)
    return _describe(location)


def state_of(record: Record) -> str:
    if record["state"] == "queued" and record.get("job"):
        return "queued" if _is_in_queue(record["job"]) else "died"
    return "died" if record["state"] in UNDER_WAY and not is_alive(record) else record["state"]


def _describe(location: Location) -> dict[str, Any]:
    record = read_status(location)
    if record is None:
        begun = location.exists() and (location / "zarr.json").exists() and check_writable(location)
        if begun and not (location / "zarr.json").read_json()["attributes"]["stages"]:
            return {"state": "interrupted"}
        return {"state": "finished", "stages": ", ".join(SpaceStore.open(location).stages)}
    state = state_of(record)
    if state == "died" and read_status(location) != record:  # it ended in order between the two looks
        return _describe(location)
    stale = () if state == "running" else ("workers", "dashboard")
    facts = {key: record[key] for key in SHOWN if record.get(key) is not None and key not in stale}
    return {"state": state, **facts, "started": _clock(record["started"]), "last_heard": _clock(record["beat"])}


def _clock(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat(" ", "seconds")


def _is_in_queue(job: str) -> bool:
    """True where SLURM cannot be asked."""
    if not shutil.which("squeue"):
        return True
    answer = subprocess.run(["squeue", "--noheader", f"--jobs={job}"], capture_output=True, text=True)
    return bool(answer.stdout.strip()) or (answer.returncode != 0 and "Invalid job id" not in answer.stderr)


def _cancel_job(job: str) -> None:
    if not job.isdecimal() or not shutil.which("scancel"):
        raise BigspaceError(f"The build waits in SLURM's queue as job {job}. Cancel it on the cluster's login node.")
    answer = subprocess.run(["scancel", job], capture_output=True, text=True)
    if answer.returncode:
        raise BigspaceError(f"SLURM did not cancel job {job}: {answer.stderr.strip()}")
