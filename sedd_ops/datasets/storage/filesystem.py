"""A folder or file: listing it and reading byte ranges, in general and on a local disk."""

import heapq
import io
import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from sedd_ops.base.errors import SeddError
from sedd_ops.base.secrets import redact

_LITTER = re.compile(
    r"\..*|__MACOSX|@eaDir|\$RECYCLE\.BIN|System Volume Information|lost\+found"
    r"|Thumbs\.db|desktop\.ini",
    re.IGNORECASE | re.DOTALL,
)
# Bytes of a file name that are not UTF-8 are held in private-use characters, which tables accept.
_HELD = {0xDC00 + byte: 0x10FF00 + byte for byte in range(128, 256)}
_RELEASED = {held: raw for raw, held in _HELD.items()}


class LocationMissing(SeddError):
    """Nothing lies at a dataset's location."""


class FileChanged(SeddError):
    """A file is no longer the one that was listed."""


class Entry(NamedTuple):
    path: str  # relative to the location; empty when the location is this file
    size: int
    version: str  # mtime and ctime, or ETag
    modified: float  # as its writer dated it
    arrived: float  # when it got here: a copy may keep an older `modified`
    fault: str | None = None  # why it cannot be read, where listing shows that


def is_litter(path: str) -> bool:
    """Whether a path is hidden, or was left behind by a file manager."""
    return any(map(_LITTER.fullmatch, path.split("/")))


def as_text(path: str) -> str:
    """Valid text for any file name."""
    return path if path.isascii() else path.translate(_HELD)


class Location(ABC):
    """A folder or a file. Methods take paths relative to it."""

    readers: int  # how many reads are worth having under way
    block_bytes: int  # the least that is worth one read

    def __init__(self, address: str) -> None:
        self.address = address  # in full, and safe to show
        # For each archive or recording of which a list names single frames, their paths.
        self.chosen_frames: dict[str, set[str]] = {}

    def walk(self) -> Iterator[Entry]:
        """Every file but litter, in no set order."""
        try:
            yield from self._walk()
        except (FileNotFoundError, NotADirectoryError):
            raise LocationMissing(
                f"{self.address} does not exist: check the dataset's location."
            ) from None
        except SeddError:
            raise
        except Exception as error:  # fsspec passes on whatever its backend raises
            raise self._trouble("", error) from None

    def look_at(self, path: str) -> Entry | None:
        """One file, or a local folder itself, without listing anything. None if it is absent."""
        try:
            return self._look_at(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except Exception as error:
            raise self._trouble(path, error) from None

    def has_uploads_in_progress(self) -> bool:
        """Whether files are known to be on their way that a listing does not show yet."""
        return False

    def local_path(self, path: str) -> Path | None:
        """Where the file is on this machine, for a library that cannot read from a stream."""
        return None

    def holds(self, path: Path) -> bool:
        """Whether a path on this machine lies inside the dataset, where nothing may be written."""
        return path.resolve().is_relative_to(self.identity)

    @property
    def identity(self) -> str:
        """The address, the same by whichever link it was reached."""
        return self.address

    def read(self, path: str, version: str, start: int, size: int) -> bytes:
        """A range of a file, which must still be the version that was listed."""
        try:
            content = self._read(path, version, start, size) if size else b""
        except FileNotFoundError:
            content = None
        except SeddError:
            raise
        except Exception as error:
            raise self._trouble(path, error) from None
        if content is None:
            raise FileChanged(
                f"{self.name(path)} changed or vanished after it was listed: "
                "try again once the dataset is complete."
            )
        return content

    def open(self, path: str, version: str, start: int, size: int) -> IO[bytes]:
        """The same range as a file of its own, which is read on demand."""
        return io.BufferedReader(_Window(self, path, version, start, size), self.block_bytes)

    def name(self, path: str) -> str:
        return "/".join(filter(None, (self.address, path)))

    @abstractmethod
    def _walk(self) -> Iterator[Entry]: ...

    @abstractmethod
    def _look_at(self, path: str) -> Entry | None: ...

    @abstractmethod
    def _read(self, path: str, version: str, start: int, size: int) -> bytes | None:
        """None when the file has another version by now."""

    def _trouble(self, path: str, error: Exception) -> SeddError:
        return SeddError(
            redact(
                f"{self.name(path)} cannot be read ({error}): "
                "check the permissions, credentials and connection, then try again."
            )
        )


class LocalLocation(Location):
    readers = 4
    block_bytes = 2**15

    def local_path(self, path: str) -> Path:
        return Path(self.name(path).translate(_RELEASED))

    @property
    def identity(self) -> str:
        return as_text(self.local_path("").resolve().as_posix())

    def _look_at(self, path: str) -> Entry:
        return _entry(path, self.local_path(path).stat())

    def _read(self, path: str, version: str, start: int, size: int) -> bytes | None:
        with self.local_path(path).open("rb") as file:
            file.seek(start)
            content = file.read(size)
            # ctime is not compared: it also moves when a backup links to the file.
            unchanged = version.startswith(f"{os.fstat(file.fileno()).st_mtime_ns} ")
            return content if unchanged else None

    def _walk(self) -> Iterator[Entry]:
        root = self.local_path("")
        if not root.is_dir():
            yield _entry("", root.stat())
            return
        # A link to a folder above the location is a loop too, and would bring in its neighbours.
        seen = {_identity(above) for above in root.resolve().parents}
        folders: list[str] = [""]
        links: list[str] = []
        while folders or links:
            # Links come last, so that a folder is known by its own name where it has one.
            folder = folders.pop() if folders else heapq.heappop(links)
            if (identity := _identity(root / folder)) in seen:
                continue
            seen.add(identity)
            for child, status in _children(root / folder):
                if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    yield _entry(folder + child.name, status)
                elif stat.S_ISDIR(status.st_mode) and child.is_symlink():
                    heapq.heappush(links, f"{folder}{child.name}/")
                elif stat.S_ISDIR(status.st_mode):
                    folders.append(f"{folder}{child.name}/")


def _children(folder: Path) -> Iterator[tuple[os.DirEntry[str], os.stat_result]]:
    with os.scandir(folder) as children:
        for child in children:
            if _LITTER.fullmatch(child.name):
                continue
            try:
                yield child, child.stat()
            except PermissionError:
                raise
            except OSError:  # a link to nowhere is counted like an empty file
                if child.is_symlink():
                    yield child, child.stat(follow_symlinks=False)


def _entry(path: str, status: os.stat_result) -> Entry:
    # A copy or rewrite that keeps the old mtime still shows in ctime.
    version = f"{status.st_mtime_ns} {status.st_ctime_ns}"
    size = 0 if stat.S_ISLNK(status.st_mode) else status.st_size
    return Entry(as_text(path), size, version, status.st_mtime, status.st_ctime)


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino


class _Window(io.RawIOBase):
    def __init__(self, location: Location, path: str, version: str, start: int, size: int) -> None:
        self._fetch = partial(location.read, path, version)
        self._start, self._size, self._position = start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self._take(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._take(self._size)

    def _take(self, most: int) -> bytes:
        size = max(0, min(most, self._size - self._position))
        content = self._fetch(self._start + self._position, size)
        self._position += len(content)
        return content
