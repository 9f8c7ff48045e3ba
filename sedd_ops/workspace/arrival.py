"""How a batch's files look, and whether their copy has finished."""

import re
import time
import zipfile
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

import xxhash
from pydantic import BaseModel

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.datasets.listing import COMPLETION_MARKER
from sedd_ops.datasets.storage.filesystem import Entry, Location
from sedd_ops.datasets.storage.locations import LocationMissing, locate

# S3 dates its files to the second, so a marker this near to the last file may have come first.
_SAME_MOMENT = 1.0
_SETTLE_SECONDS = 2.0
# A copy that looks unfinished must stay quiet this many times as long.
_DOUBT = 10
_UNFINISHED = re.compile(r"\.(?:part|partial|filepart|crdownload|tmp)$", re.IGNORECASE)
# Later than this, a date is wrong and says nothing. Older than this, an open upload is abandoned.
_HOUR, _DAY = 3600, 86_400


class BatchFiles(BaseModel):
    stamp: str  # changes with anything about the files
    content: str = ""  # changes with their names, sizes and dates, but not their permissions
    count: int = 0
    modified_at: float = 0
    arrived_at: float = 0
    # A few files and folders with their dates. While these hold, the batch need not be listed.
    witnesses: dict[str, float] = {}
    is_marked: bool = False  # its marker is certain to have come last
    is_complete: bool = True

    def is_left_of(self, earlier: "BatchFiles") -> bool:
        """Whether files have gone since then, and none has come or been touched."""
        return self.count < earlier.count and self.arrived_at <= earlier.arrived_at

    def replaces(self, earlier: "BatchFiles") -> bool:
        """Whether it holds anything new. Files that have merely expired do not count."""
        has_only_lost = self.count < earlier.count and self.modified_at <= earlier.modified_at
        return self.content != earlier.content and not has_only_lost


def look_at_batch(
    address: str, *, quiet_seconds: float, usual_count: int = 0, most_files: int | None = None
) -> BatchFiles | None:
    """List a batch, or its first `most_files`. None if it is gone."""
    try:
        files, wait = _look(address, quiet_seconds, usual_count, most_files)
        if wait:
            time.sleep(wait)
            again, _ = _look(address, quiet_seconds, usual_count, most_files)
            files.is_complete = again.stamp == files.stamp
    except LocationMissing:
        return None
    except SeddError as error:
        # It counts as landed, so that its row reports the fault.
        return BatchFiles(stamp=fingerprint(str(error)))
    return files


def has_moved(address: str, files: BatchFiles) -> bool:
    """Whether a batch may have changed since it was listed, judged by its witnesses alone."""
    location = locate(address)
    return not files.witnesses or _dates(location, list(files.witnesses)) != files.witnesses


def _look(
    address: str, quiet_seconds: float, usual_count: int, most_files: int | None
) -> tuple[BatchFiles, float]:
    """The files, and how long they must still hold if their marker leaves a doubt."""
    location, now = locate(address), time.time()
    entries = sorted(islice(location.walk(), most_files))
    is_one_file = [entry.path for entry in entries] == [""]
    marker = _marker_of(address, entries[0]) if is_one_file else location.look_at(COMPLETION_MARKER)
    frames = [entry for entry in entries if entry.path != COMPLETION_MARKER]
    dated = frames or list(filter(None, [marker or location.look_at("")]))
    modified = max((e.modified for e in dated if e.modified < now + _HOUR), default=0)
    arrived = max((e.arrived for e in dated if e.arrived < now + _HOUR), default=0)

    is_marked = marker and marker.modified >= modified and marker.arrived + _SAME_MOMENT >= arrived
    # Whole seconds that are equal tell no order. Finer times do.
    is_tied = marker and marker.arrived == arrived and (arrived % 1 == 0 or not frames)
    is_surely_last = bool(is_marked and marker and marker.arrived >= arrived and not is_tied)
    is_whole_list = len(entries) != most_files
    looks_unfinished = (is_whole_list and len(entries) < usual_count) or any(
        _UNFINISHED.search(entry.path) for entry in frames
    )
    wait = 0.0
    if is_surely_last or now - arrived >= quiet_seconds * (_DOUBT if looks_unfinished else 1):
        is_complete = True
    elif is_marked and not any(_UNFINISHED.search(entry.path) for entry in frames):
        is_complete, wait = True, min(max(arrived + _SETTLE_SECONDS - now, 0), _SETTLE_SECONDS)
    else:
        is_complete = False
    if is_complete and now - arrived < _DAY and location.has_uploads_in_progress():
        is_complete, wait = False, 0

    ends = [entry.path for entry in (*frames[:1], *frames[-1:])]
    folders = [] if "://" in address else ["", *(path.rpartition("/")[0] for path in ends)]
    files = BatchFiles(
        stamp=_digest([(entry.path, entry.size, entry.version) for entry in entries]),
        content=_digest([(entry.path, entry.size, entry.modified) for entry in entries]),
        count=len(entries),
        modified_at=modified,
        arrived_at=arrived,
        witnesses=_dates(
            location, [*folders, *ends, *([] if is_one_file else [COMPLETION_MARKER])]
        ),
        is_marked=is_surely_last,
        is_complete=is_complete,
    )
    return files, wait


def _marker_of(address: str, file: Entry) -> Entry | None:
    """A batch in one file has its marker beside it, or inside it if it is a zip."""
    beside = locate(f"{address}.{COMPLETION_MARKER}").look_at("")
    if beside or not address.lower().endswith(".zip"):
        return beside
    # A zip's table of contents arrives last.
    with (
        suppress(zipfile.BadZipFile),
        locate(address).open("", file.version, 0, file.size) as content,
        zipfile.ZipFile(content) as archive,
    ):
        if any(PurePosixPath(name).name == COMPLETION_MARKER for name in archive.namelist()):
            return file._replace(arrived=file.arrived + _SAME_MOMENT)
    return None


def _dates(location: Location, paths: list[str]) -> dict[str, float]:
    entries = {path: location.look_at(path) for path in dict.fromkeys(paths)}
    return {path: entry.modified if entry else 0 for path, entry in entries.items()}


def _digest(rows: list[tuple[str, int, object]]) -> str:
    return xxhash.xxh3_64_hexdigest(ascii(rows).encode())
