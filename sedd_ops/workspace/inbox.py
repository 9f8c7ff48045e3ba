"""Batches that a render farm drops into the inbox: when they are complete, and their names."""

import random
import re
import time
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import fsspec
from pydantic import BaseModel

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.names import check_name, slug
from sedd_ops.datasets.listing import COMPLETION_MARKER
from sedd_ops.datasets.storage.archives import ARCHIVE
from sedd_ops.datasets.storage.locations import location_stamp
from sedd_ops.datasets.videos import VIDEO
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.records import read_record, write_record
from sedd_ops.workspace.settings import DatasetSettings, Settings

_BATCH_FILE = re.compile(f"{ARCHIVE}|{VIDEO}", re.IGNORECASE)


class Batch(BaseModel):
    name: str
    entry: str
    landed_at: float
    # `sedd remove` leaves the files alone, so the batch is passed over until they change.
    removed_stamp: str | None = None


@dataclass(frozen=True)
class Sighting:
    stamp: str
    is_complete: bool


class Inbox:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._home = home
        self._settings = settings
        self.location = home.resolve(settings.inbox.location).rstrip("/")

    def batches(self) -> dict[str, Batch]:
        """Registered batches by name, oldest first. `sedd.toml` wins a clash of names."""
        return {
            batch.name: batch
            for batch in self._known()
            if not batch.removed_stamp and batch.name not in self._settings.datasets
        }

    def settings_of(self, batch: Batch) -> DatasetSettings:
        inbox = self._settings.inbox
        own = {"role": inbox.role, "location": f"{inbox.location.rstrip('/')}/{batch.entry}"}
        return DatasetSettings.model_validate(inbox.batches | own)

    def admit(self, *, seconds: float = float("inf")) -> dict[str, Sighting]:
        """Register the batches that are complete, and return how each entry looks now, by name.

        New entries are looked at first and the rest in random order, so that an inbox too large
        for `seconds` is still covered over several calls.
        """
        deadline = time.monotonic() + seconds
        sightings = {}
        with self._home.locked("inbox"):
            known = {batch.entry: batch for batch in self._known()}
            entries = sorted(self._entries())
            entries.sort(key=lambda entry: 1 + random.random() if entry in known else 0)
            for entry in entries:
                if time.monotonic() > deadline:
                    break
                if (sighting := self.look(entry)) is None:
                    continue
                batch = known.get(entry)
                if batch and batch.removed_stamp == sighting.stamp:
                    continue
                if not batch or batch.removed_stamp:
                    taken = {*self._settings.datasets}
                    taken |= {other.name for other in known.values() if other.entry != entry}
                    batch = Batch(name=_name(entry, taken), entry=entry, landed_at=time.time())
                    if sighting.is_complete:
                        write_record(self._path(entry), batch)
                        known[entry] = batch
                sightings[batch.name] = sighting
        return sightings

    def look(self, entry: str) -> Sighting | None:
        """None when the entry is gone or holds no file."""
        location = f"{self.location}/{entry}"
        try:
            stamp, changed_at, files = location_stamp(location)
        except SeddError:
            return None
        is_quiet = time.time() - changed_at >= self._settings.inbox.quiet_seconds
        return Sighting(stamp, is_quiet or _is_marked(location)) if files else None

    def remove(self, name: str) -> None:
        batch = self.batches()[name]
        if sighting := self.look(batch.entry):
            batch.removed_stamp = sighting.stamp
            write_record(self._path(batch.entry), batch)
        else:
            self._path(batch.entry).unlink()

    def _known(self) -> list[Batch]:
        records = (read_record(path, Batch) for path in self._folder.glob("*.json"))
        return sorted(filter(None, records), key=lambda batch: batch.landed_at)

    def _entries(self) -> Iterator[str]:
        filesystem, root = fsspec.url_to_fs(self.location)
        filesystem.invalidate_cache()
        try:
            found = filesystem.ls(root, detail=True)
        except FileNotFoundError:
            return
        except Exception as error:
            raise SeddError(
                f"The inbox cannot be listed ({error}): check inbox.location and access to it."
            ) from error
        for info in found:
            path = PurePosixPath(info["name"])
            # A dot or an underscore hides a batch that is still being copied.
            if path == PurePosixPath(root) or path.name.startswith((".", "_")):
                continue
            is_folder = info["type"] == "directory" or (info.get("islink") and Path(path).is_dir())
            if is_folder or _BATCH_FILE.search(path.name):
                yield path.name

    @property
    def _folder(self) -> Path:
        return self._home.state / "inbox"

    def _path(self, entry: str) -> Path:
        return self._folder / f"{slug(entry)}.json"


def _is_marked(location: str) -> bool:
    filesystem, path = fsspec.url_to_fs(location)
    if not _BATCH_FILE.search(path) or filesystem.isdir(path):
        return bool(filesystem.exists(f"{path}/{COMPLETION_MARKER}"))
    if filesystem.exists(f"{path}.{COMPLETION_MARKER}"):
        return True
    if not path.lower().endswith(".zip"):
        return False
    try:
        with filesystem.open(path) as file, zipfile.ZipFile(file) as archive:
            return any(
                PurePosixPath(member).name == COMPLETION_MARKER for member in archive.namelist()
            )
    except (zipfile.BadZipFile, OSError):
        return False  # a zip's table of contents arrives last


def _name(entry: str, taken: set[str]) -> str:
    for name in (_BATCH_FILE.sub("", entry), entry):
        try:
            if check_name(name) not in taken:
                return name
        except SeddError:
            continue
    readable = re.sub(r"\W+", " ", entry)[:80].strip()
    return f"{readable} ({fingerprint(entry)[:6]})".strip()
