"""What a user may give as a location: a path, a URL, or a list of them."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from sedd_ops.base.errors import SeddError
from sedd_ops.base.parallel import map_ahead
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.formats import THROUGH_A_FILE
from sedd_ops.datasets.storage.filesystem import (
    Entry,
    LocalLocation,
    Location,
    LocationMissing,
    as_text,
)

_MOST_LIST_BYTES = 256 * 2**20
_MISSING = "it is listed, but does not exist"


def locate(location: str | Sequence[str]) -> Location:
    if not isinstance(location, str):
        return _listed(tuple(location))
    place = _locate_one(location)
    if place.address.lower().endswith(".txt"):
        entry = place.look_at("")
        local = place.local_path("")
        if entry and not (local and local.is_dir()):
            return _listed(_read_list(address_of(location), entry))
    return place


def address_of(location: str) -> str:
    """A URL as it is, or a path in full and with forward slashes, which the layouts expect."""
    location = re.sub(r"^file://(?:/(?=[A-Za-z]:))?", "", location)
    if "://" in location:
        return location.rstrip("/")
    # Not resolved: a link keeps the name by which its layout is recognised.
    path = os.path.abspath(os.path.expanduser(location))  # noqa: PTH100, PTH111
    return as_text(path.replace(os.path.sep, "/"))


def common_folder(addresses: Sequence[str]) -> str:
    """The deepest folder that holds them all. Empty if they lie on different servers or disks."""
    files = (re.sub(f"{THROUGH_A_FILE}.*", r"\1", redact(address)) for address in addresses)
    folders = {file.rpartition("/")[0] + "/" for file in files}
    common = posixpath.commonprefix(list(folders)).rpartition("/")[0]
    return "" if common.endswith(":/") else common


class ListedLocation(Location):
    """Files, folders and archives named one by one. Paths start at the folder that they share."""

    def __init__(self, lines: Sequence[str]) -> None:
        addresses = [address_of(line) for line in lines]
        super().__init__(common_folder(addresses))
        start = len(self.address) + 1 if self.address else 0
        self._addresses = {redact(address)[start:]: address for address in addresses}
        is_remote = any("://" in address for address in addresses)
        self.readers, self.block_bytes = (16, 2**21) if is_remote else (4, 2**15)
        for path in list(self._addresses):
            match = re.match(THROUGH_A_FILE, path)
            if match:
                del self._addresses[path]
                self._addresses[match[1]] = self.name(match[1])
                self.chosen_frames.setdefault(match[1], set()).add(path)

    def holds(self, path: Path) -> bool:
        above = (folder.as_posix() for folder in (*path.parents, *path.resolve().parents))
        return any(folder.removeprefix(f"{self.address}/") in self._addresses for folder in above)

    @property
    def identity(self) -> str:
        return _locate_one(self.address).identity if self.address else ""

    def local_path(self, path: str) -> Path | None:
        place, inside = self._route(path)
        return place.local_path(inside)

    def _walk(self) -> Iterator[Entry]:
        paths = sorted(self._addresses)
        if self.readers > LocalLocation.readers:
            listed = map_ahead(self._entries, paths, threads=self.readers, ahead=2 * self.readers)
        else:
            listed = map(self._entries, paths)
        # A file may be listed both on its own and through its folder.
        entries = {entry.path: entry for found in listed for entry in found}
        if all(entry.fault == _MISSING for entry in entries.values()) and entries:
            raise LocationMissing(
                f"None of the listed files exists, such as {self.name(paths[0])}: "
                "write each path in full, or from the folder that holds the list."
            )
        yield from entries.values()

    def _entries(self, path: str) -> list[Entry]:
        try:
            found = list(_locate_one(self._addresses[path]).walk())
        except LocationMissing:
            if posixpath.splitext(path)[1]:
                return [Entry(path, 0, "missing", 0, 0, _MISSING)]
            raise LocationMissing(
                f"{self.name(path)} is listed but does not exist: correct or remove its line."
            ) from None
        return [entry._replace(path=f"{path}/{entry.path}".rstrip("/")) for entry in found]

    def _look_at(self, path: str) -> Entry | None:
        place, inside = self._route(path)
        return place.look_at(inside)

    def _read(self, path: str, version: str, start: int, size: int) -> bytes:
        place, inside = self._route(path)
        return place.read(inside, version, start, size)

    def _route(self, path: str) -> tuple[Location, str]:
        """The listed place that holds `path`, and the path from there."""
        listed = path
        while listed and listed not in self._addresses:
            listed = listed.rpartition("/")[0]
        if not listed:
            raise FileNotFoundError(path)
        return _locate_one(self._addresses[listed]), path[len(listed) + 1 :]


def _locate_one(location: str) -> Location:
    address = address_of(location)
    if "://" not in address:
        return LocalLocation(address)
    from sedd_ops.datasets.storage.remote import locate_url

    return locate_url(address)


# Every shard that is read locates its dataset again, and a list may have a million lines.
@lru_cache(maxsize=4)
def _listed(lines: tuple[str, ...]) -> ListedLocation:
    return ListedLocation(lines)


@lru_cache(maxsize=4)
def _read_list(address: str, entry: Entry) -> tuple[str, ...]:
    """The paths and URLs in this version of a text file, in full."""
    place = _locate_one(address)
    if entry.size > _MOST_LIST_BYTES:
        raise SeddError(f"{place.address} is larger than 256 MiB: list folders in place of files.")
    try:
        text = place.read("", entry.version, 0, entry.size).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise SeddError(f"{place.address} is not text in UTF-8: save it so, with one path a line.")
    folder = place.address.rpartition("/")[0]
    paths = []
    for line in text.splitlines():
        path = line.strip().strip('"').replace("\\", "/")  # as Windows' "Copy as path" gives it
        if path and not path.startswith("# "):
            is_full = re.match(r"/|~/|[A-Za-z]:/|[\w+:]+://", path)
            paths.append(path if is_full else f"{folder}/{path.removeprefix('./')}")
    if not paths:
        raise SeddError(f"{place.address} lists nothing: write one path or URL on each line.")
    return tuple(paths)
