"""The Zarr store of a space: reading it, and replacing its groups without ever showing half a result."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import zarr

from bigspace.errors import BigspaceError
from bigspace.store.arrays import read_array, read_attributes, write_group, zarr_store
from bigspace.store.integrity import seal
from bigspace.store.location import BUILD_FOLDER, Location, Spread, is_partial
from bigspace.store.matrix import StoredMatrix

FORMAT_VERSION = 1
SIGNATURE = {"format": "bigspace", "format_version": FORMAT_VERSION}
STAGING = ".staging"


@dataclass(frozen=True)
class SpaceStore:
    """A space as its root attributes describe it. During a build, `staged` groups stand in for stored ones."""

    location: Location
    attributes: dict[str, Any]
    staged: Mapping[str, Location] = field(default_factory=dict)

    @classmethod
    def open(cls, location: Location) -> Self:
        attributes = _own_attributes(location)
        if attributes is None and not (location / BUILD_FOLDER).exists():
            problem = "is not a bigspace space" if location.exists() else "does not exist"
            raise BigspaceError(f"{location} {problem}. Make a space with `bigspace build CORPUS -o SPACE`.")
        if attributes is None or not attributes["stages"]:
            raise BigspaceError(f"{location} is not finished. See `bigspace status`, or run its build again.")
        return cls(location, attributes)

    @classmethod
    def for_writing(cls, location: Location) -> Self:
        """The space as it stands, perhaps empty, after finishing any publication that was cut short."""
        if check_writable(location):
            _finish_publishing(location)
        return cls(location, read_attributes(location) or SIGNATURE | {"stages": {}})

    @property
    def stages(self) -> dict[str, dict[str, Any]]:
        """What each finished stage recorded: its `fingerprint`, its `groups`, and its own figures."""
        return self.attributes["stages"]

    @property
    def groups(self) -> set[str]:
        return {group for stage in self.stages.values() for group in stage["groups"]}

    def path(self, name: str) -> Location:
        """Where a group such as "counts", or an array such as "terms/word", is."""
        group, _, inside = name.partition("/")
        if group not in self.groups:
            raise BigspaceError(f"{self.location} has no {group}: it was not built that far, or not that way.")
        folder = self.staged.get(group, self.location / group)
        return folder / inside if inside else folder

    def has(self, name: str) -> bool:
        return name.partition("/")[0] in self.groups and read_attributes(self.path(name)) is not None

    def array(self, name: str, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        return read_array(self.path(name), rows)

    def matrix(self, name: str) -> StoredMatrix:
        return StoredMatrix(self.path(name))

    def staging_area(self, name: str) -> Location:
        if read_attributes(self.location) is None:
            write_group(self.location, SIGNATURE | {"stages": {}})
        return self.location / STAGING / name

    def with_stage(self, name: str, record: dict[str, Any], area: Location | None = None) -> "SpaceStore":
        """This space with one more stage, whose groups are in `area` or else published already."""
        staged = {group: folder for group, folder in self.staged.items() if group not in record["groups"]}
        staged |= {group: area / group for group in record["groups"] if area}
        return SpaceStore(self.location, self.attributes | {"stages": self.stages | {name: record}}, staged)

    def publish(self, spread: Spread | None = None) -> None:
        """Makes this view the stored space. Until now the earlier one was readable."""
        earlier = SpaceStore.for_writing(self.location)
        seals = {group: kept for group, kept in earlier.attributes.get("seals", {}).items() if group in self.groups}
        plan = {
            "attributes": self.attributes | {"seals": seals},
            "remove": sorted((earlier.groups - self.groups) | set(self.staged)),
            "move": {group: area.url.removeprefix(f"{self.location.url}/") for group, area in self.staged.items()},
        }
        self.staging_area("publish.json").write_json(plan)
        _finish_publishing(self.location, spread)


def check_writable(location: Location) -> bool:
    """Refuses a folder that is not bigspace's, and writes nothing. Returns whether a space has been begun there."""
    if _own_attributes(location) is not None:
        return True
    if any(name != BUILD_FOLDER and not is_partial(name) for name in location.names()):
        raise BigspaceError(
            f"{location} exists and is not a bigspace space, so it is left alone. Choose another output."
        )
    return False


def _own_attributes(location: Location) -> dict[str, Any] | None:
    try:
        attributes = read_attributes(location)
    except ValueError:
        raise BigspaceError(f"{location}/zarr.json is damaged. Delete the space and build it again.") from None
    if attributes is None or attributes.get("format") != SIGNATURE["format"]:
        return None
    if attributes["format_version"] > FORMAT_VERSION:
        raise BigspaceError(
            f"{location} has format version {attributes['format_version']}, and this bigspace reads up to "
            f"{FORMAT_VERSION}. Upgrade bigspace."
        )
    return attributes


def _finish_publishing(location: Location, spread: Spread | None = None) -> None:
    """Every step can be repeated, so a crash at any point is mended by the next build."""
    record = location / STAGING / "publish.json"
    if plan := record.read_json():
        write_group(location, SIGNATURE | {"stages": {}})
        for group in plan["remove"]:
            (location / group / "zarr.json").remove()
            (location / group).remove()
        record.write_json(plan | {"remove": []})
        for group, area in plan["move"].items():
            if (location / area).exists():
                (location / area).move_to(location / group, spread)
        for name in set((location / STAGING).names()) - {record.name}:
            (location / STAGING / name).remove()
        location.remove_partial_files(sparing=BUILD_FOLDER)
        seals = plan["attributes"].get("seals", {}) | {group: seal(location / group) for group in plan["move"]}
        write_group(location, plan["attributes"] | {"seals": seals})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the staging folder, and that format 3 has no such feature yet
            zarr.consolidate_metadata(zarr_store(location))
        (location / STAGING).remove()
