"""The batches that a render farm drops into the inbox: their names, and which are on record."""

import re
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import fsspec
from pydantic import BaseModel

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.names import check_name, slug
from sedd_ops.datasets.formats import batch_name, is_batch_file
from sedd_ops.workspace.arrival import BatchFiles, has_moved, look_at_batch
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.records import read_record, write_record
from sedd_ops.workspace.series import build_order, series_of
from sedd_ops.workspace.settings import DatasetSettings, Settings

# A glance lists no more of a batch than this. The run that follows lists all of it.
GLANCE_FILES = 20_000
# Each witness of a remote batch costs a request, so a glance asks only those of the newest.
GLANCE_REMOTE_BATCHES = 10


class Batch(BaseModel):
    name: str
    entry: str
    landed_at: float
    seen: BatchFiles | None = None  # its files when they were last listed
    # Removing or retiring leaves the files alone, so the batch is passed over until they change.
    removed_at: float | None = None
    is_retired: bool = False
    removed_stamp: str | None = None  # how release 0.1.0 marked a removal

    @property
    def is_removed(self) -> bool:
        return bool(self.removed_at or self.removed_stamp)


class Inbox:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._folder = home.state / "inbox"
        self._settings = settings.inbox
        self._taken_names = settings.datasets.keys()
        self.location = home.resolve(settings.inbox.location).rstrip("/")
        paths = {
            path.with_name(path.name.removesuffix(".spare")) for path in self._folder.glob("[!.]*")
        }
        records = {path: read_record(path, Batch) for path in paths}
        self.damaged = [path for path, batch in records.items() if batch is None]
        oldest_first = sorted(filter(None, records.values()), key=lambda batch: batch.landed_at)
        self._known = {batch.entry: batch for batch in oldest_first}

    def batches(self) -> dict[str, Batch]:
        """The batches on record by name, oldest first. `sedd.toml` wins a clash of names."""
        return {
            batch.name: batch
            for batch in self._known.values()
            if not batch.is_removed and batch.name not in self._taken_names
        }

    def batch(self, entry: str) -> Batch:
        return self._known[entry]

    def retired(self) -> list[str]:
        return [batch.name for batch in self._known.values() if batch.is_retired]

    def settings_of(self, batch: Batch) -> DatasetSettings:
        inbox = self._settings
        own = {"role": inbox.role, "location": f"{inbox.location.rstrip('/')}/{batch.entry}"}
        return DatasetSettings.model_validate(inbox.batches | own)

    def arrivals(self, *, glance: bool = False) -> Iterator[tuple[Batch, BatchFiles]]:
        """The entries that are new or back, named and in the order of their series.

        A glance also yields those on record whose files have changed, and lists no settled batch.
        """
        on_record = {batch.entry for batch in self.batches().values()}
        names = {batch.entry: batch.name for batch in self._known.values()}
        newest = list(self._known)[-GLANCE_REMOTE_BATCHES:]
        watched = newest if glance and "://" in self.location else self._known
        for entry, _ in sorted(self._entries().items(), key=_landing_order):
            earlier = self._known.get(entry)
            if entry in on_record and not glance:
                continue
            if earlier and earlier.seen and earlier.name not in self._taken_names:
                is_watched = entry in watched and has_moved(self._address(entry), earlier.seen)
                if not is_watched:
                    continue
            files = self.look(entry, GLANCE_FILES if glance else None)
            if files is None or (earlier and not self._is_news(earlier, files)):
                continue
            if entry not in on_record:
                others = {name for other, name in names.items() if other != entry}
                names[entry] = _name(entry, {*self._taken_names, *others})
            yield Batch(name=names[entry], entry=entry, landed_at=time.time()), files

    def look(self, entry: str, most_files: int | None = None) -> BatchFiles | None:
        """How an entry's files look now. None if they are gone."""
        series = series_of(batch_name(entry))
        earlier = (
            batch.seen.count
            for batch in reversed(self._known.values())
            if batch.seen and batch.entry != entry and series_of(batch.name) == series
        )
        known = self._known.get(entry)
        return look_at_batch(
            self._address(entry),
            quiet_seconds=self._settings.quiet_seconds,
            usual_count=0 if known and known.seen else next(earlier, 0),
            most_files=most_files,
        )

    def record(self, batch: Batch) -> None:
        if batch != self._known.get(batch.entry):
            write_record(self.record_path(batch.entry), batch)
            self._known[batch.entry] = batch
            self.damaged = [path for path in self.damaged if path != self.record_path(batch.entry)]

    def remove(self, batch: Batch, *, is_retired: bool = False) -> None:
        files = None if is_retired else self.look(batch.entry)
        seen = files if files and files.count else batch.seen
        changes = {"seen": seen, "removed_at": time.time(), "is_retired": is_retired}
        self.record(batch.model_copy(update=changes))

    def record_path(self, entry: str) -> Path:
        return self._folder / f"{slug(entry)}.json"

    def _is_news(self, batch: Batch, files: BatchFiles) -> bool:
        if not batch.is_removed:
            is_renamed = batch.name in self._taken_names
            return is_renamed or not batch.seen or files.stamp != batch.seen.stamp
        if batch.seen:
            return bool(files.count) and files.replaces(batch.seen)
        removed_at = batch.removed_at or self.record_path(batch.entry).stat().st_mtime
        return files.modified_at > removed_at

    def _address(self, entry: str) -> str:
        return f"{self.location}/{entry}"

    def _entries(self) -> dict[str, float]:
        """What lies in the inbox, with its date where the listing gives one."""
        try:
            filesystem, root = fsspec.url_to_fs(self.location)
            filesystem.invalidate_cache()
            # The inbox itself may not exist before its first batch, but its bucket or parent must.
            is_remote = "://" in self.location
            holder = root.partition("/")[0] if is_remote else str(Path(root).parent)
            try:
                found = filesystem.ls(root, detail=True)
            except FileNotFoundError:
                if filesystem.exists(holder):
                    return {}
                raise FileNotFoundError(f"{holder} does not exist") from None
        except Exception as error:  # each protocol has errors of its own
            raise SeddError(
                f"The inbox {self.location} cannot be listed ({error}): "
                "check inbox.location and access to it."
            ) from error
        entries = {}
        for info in found:
            path = PurePosixPath(info["name"])
            # A dot or an underscore hides a batch that is still being copied.
            if path == PurePosixPath(root) or path.name.startswith((".", "_")):
                continue
            is_folder = info["type"] == "directory" or (info.get("islink") and Path(path).is_dir())
            if is_folder or is_batch_file(path.name):
                entries[path.name] = info.get("mtime", 0)
        return entries


def _landing_order(entry_and_date: tuple[str, float]) -> tuple[str, list[int], float, str]:
    entry, date = entry_and_date
    name = batch_name(entry)
    return series_of(name), build_order(name), date, entry


def _name(entry: str, taken: set[str]) -> str:
    for name in (batch_name(entry), entry):
        try:
            if check_name(name) not in taken:
                return name
        except SeddError:
            continue
    readable = re.sub(r"\W+", " ", entry)[:80].strip()
    return f"{readable} ({fingerprint(entry)[:6]})".strip()
