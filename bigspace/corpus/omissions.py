"""The account of what a build does not take as it is, so that nothing is dropped or cut silently."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any, TypedDict

from bigspace.errors import BigspaceError

SKIPPED_FILE = "skipped.jsonl"
LISTED_IN_SPACE = 1000
LISTED_IN_SUMMARY = 5


class Skipped(TypedDict):
    source: str
    line: int | None
    reason: str


class Omitted(TypedDict):
    """`skipped` is the broken records; `counts` says how often each other thing happened."""

    skipped: list[Skipped]
    counts: dict[str, int]


Ledger = dict[str, Omitted]  # by the URL of the input file


def describe(record: Skipped) -> str:
    place = f"{record['source']}, line {record['line']}" if record["line"] else record["source"]
    return f"{place}: {record['reason']}"


def stop_at(record: Skipped) -> BigspaceError:
    return BigspaceError(f'{describe(record)} To go on without what cannot be read, set corpus.on_error = "skip".')


class Omissions:
    """The sum of ledgers."""

    def __init__(self, ledgers: Iterable[Ledger] = ()) -> None:
        self.skipped: list[Skipped] = []
        self.counts: Counter[str] = Counter()
        for ledger in ledgers:
            self.add(ledger)

    def add(self, ledger: Ledger) -> None:
        for omitted in ledger.values():
            self.skipped += omitted["skipped"]
            self.counts.update(omitted["counts"])

    def listing(self) -> Iterable[bytes]:
        return (json.dumps(record).encode() + b"\n" for record in self.skipped)

    def report(self, folder: str) -> dict[str, Any]:
        """For the space's record of the parse stage."""
        notes = [f"{what}: {count:,}." for what, count in sorted(self.counts.items())]
        if self.skipped:
            notes.append(f"Skipped as broken: {len(self.skipped):,}, listed in {folder}/{SKIPPED_FILE}.")
            notes += [f"  {describe(record)}" for record in self.skipped[:LISTED_IN_SUMMARY]]
        return {
            "skipped": len(self.skipped),
            "skipped_records": self.skipped[:LISTED_IN_SPACE],
            "omitted": dict(self.counts),
            "notes": notes,
        }
