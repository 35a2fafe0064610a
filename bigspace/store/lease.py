"""One build at a time in a folder, and how that build is getting on.

Object stores have no locks. So a build writes a claim and then lists the claims: of two that do so at once,
at least one sees the other. A claim lives while its process does or, seen from another host, while its
heartbeat goes on. Whoever takes over removes the dead claim, which stops its holder should it wake up.
"""

import os
import random
import socket
import threading
import time
from contextlib import suppress
from itertools import count
from typing import Any, Self
from uuid import uuid4

import psutil

from bigspace.errors import RESUME, BigspaceError, Cancelled, redact
from bigspace.progress import Reporter
from bigspace.store.location import BUILD_FOLDER, Location

STATUS = "status.json"
SECONDS_BETWEEN_BEATS = 2

Record = dict[str, Any]
_held_here: set[str] = set()


class Lease:
    """With `wait`, another build's lease is waited for and not refused."""

    def __init__(self, location: Location, reporter: Reporter, expiry: float, *, wait: bool = False) -> None:
        self.location, self.reporter, self.wait = location, reporter, wait
        self.identity = identify(os.getpid(), expiry)
        self.folder, self.token = location / BUILD_FOLDER, self.identity["token"]
        self.claim = self.folder / f"{self.token}.claim"
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._existed = self.location.exists()
        _held_here.add(self.token)
        try:
            self._acquire()
            self._before = read_status(self.location) or {}
            self._submitted = self._before.get("state") == "queued"
            self._write("running")
        except BaseException:
            self._withdraw()
            raise
        self._heart.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._released.set()
        self._heart.join(self.identity["expiry"])
        with suppress(Exception):  # the store may be what failed
            if self.claim.exists():
                self._sign_off(error)
        self._withdraw()

    def confirm(self) -> None:
        """Raises unless this build still holds the lease and is still wanted."""
        names = self.folder.names()
        if self.claim.name not in names:
            raise BigspaceError(f"Another build took over {self.location}, or it was removed, so this one stops.")
        if f"{self.token}.cancel" in names:
            raise Cancelled(f"The build was cancelled. {RESUME}")

    def _acquire(self) -> None:
        told = False
        for attempt in count():
            rival = holder(self.location)
            if rival is None:
                with suppress(FileNotFoundError):  # the last holder was just removing the folder
                    self.claim.write_json(self.identity | {"beat": time.time()})
                    if holder(self.location, but=self.token) is None:
                        break
                self.claim.remove()
            elif "state" in rival or attempt > 5:  # else it may yet give way
                if not self.wait:
                    raise BigspaceError(
                        f"{self.location} is being built by process {rival['pid']} on {rival['host']}. Wait for it, "
                        "or stop it with `bigspace cancel`. If it has died on another host, its lease ends within "
                        f"{rival['expiry']:.0f} s."
                    )
                if not told:
                    told = True
                    self.reporter.announce(f"Waiting for process {rival['pid']} on {rival['host']} in {self.location}")
            self.reporter.check()
            time.sleep(random.uniform(0.05, 0.3) * min(1 + attempt // 10, 10))
        for name in self.folder.names():
            if name.endswith((".claim", ".cancel", ".probe", ".partial")) and not name.startswith(self.token):
                (self.folder / name).remove()

    def _beat(self) -> None:
        while not self._released.wait(min(SECONDS_BETWEEN_BEATS, self.identity["expiry"] / 6)):
            try:
                self.confirm()
                self._write("running")
            except BigspaceError as error:
                self.reporter.stop(error)
                if not isinstance(error, Cancelled):
                    return
            except Exception:  # an outage of the store; if it lasts, the tasks will report it
                continue

    def _write(self, state: str, **more: Any) -> None:
        inherited = {key: self._before.get(key) for key in ("log", "job") if self._submitted}
        record = self.identity | inherited | self.reporter.facts | {"state": state, "beat": time.time()} | more
        (self.folder / STATUS).write_json(record)

    def _sign_off(self, error: BaseException | None) -> None:
        """A failure is recorded for `status`, unless it came before any work and its user saw it."""
        if error is None or self.wait or not (self._submitted or "workers" in self.reporter.facts):
            (self.folder / STATUS).remove()
            if error and self._before:
                (self.folder / STATUS).write_json(self._before)
        elif isinstance(error, Cancelled | KeyboardInterrupt):
            self._write("cancelled" if isinstance(error, Cancelled) else "interrupted")
        else:
            self._write("failed", error=redact(str(error) or type(error).__name__))

    def _withdraw(self) -> None:
        _held_here.discard(self.token)
        with suppress(Exception):
            (self.folder / f"{self.token}.cancel").remove()
            self.claim.remove()
            if self.location.is_local:
                os.rmdir(self.folder.url)
                if not self._existed:
                    os.rmdir(self.location.url)


def identify(pid: int, expiry: float) -> Record:
    """Names a process of this machine. From elsewhere, it counts as dead after `expiry` seconds of silence."""
    return {
        "token": uuid4().hex,
        "host": socket.gethostname(),
        "machine": _machine(),
        "pid": pid,
        "born": psutil.Process(pid).create_time(),
        "started": time.time(),
        "beat": time.time(),
        "expiry": expiry,
    }


def read_status(location: Location) -> Record | None:
    """What the last unfinished build said of itself, whether or not it lives."""
    return _read(location / BUILD_FOLDER / STATUS)


def holder(location: Location, but: str | None = None) -> Record | None:
    """The living build that holds or claims the lease, if any."""
    for name in (location / BUILD_FOLDER).names():
        if name.endswith(".claim") and name != f"{but}.claim" and (claim := _read(location / BUILD_FOLDER / name)):
            status = read_status(location) or {}
            record = status if status.get("token") == claim["token"] else claim
            if is_alive(record):
                return record
    return None


def is_alive(record: Record) -> bool:
    if record["machine"] != _machine():
        return time.time() - record["beat"] < record["expiry"]
    if record["pid"] == os.getpid():
        return record["token"] in _held_here
    try:
        process = psutil.Process(record["pid"])
        return process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - record["born"]) < 2
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return time.time() - record["beat"] < record["expiry"]


def ask_to_stop(location: Location, record: Record) -> None:
    (location / BUILD_FOLDER / f"{record['token']}.cancel").write(b"")


def _read(file: Location) -> Record | None:
    try:
        return file.read_json()
    except ValueError:  # cut short by a power failure
        return None


def _machine() -> str:
    """Where process ids mean the same. Containers may share a host name and yet not see each other's processes."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.islink("/proc/self/ns/pid") else ""
    # Where another user's processes may be hidden, only their heartbeat tells.
    return f"{socket.gethostname()} {namespace} {psutil.Process().username()}"
