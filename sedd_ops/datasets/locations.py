"""Folders and files, local or behind fsspec: listing them and reading byte ranges."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import xxhash

from sedd_ops.errors import SeddError

CONNECTIONS = 16
_LITTER = re.compile(
    r"\..*|__MACOSX|@eaDir|\$RECYCLE\.BIN|System Volume Information|Thumbs\.db|desktop\.ini",
    re.IGNORECASE | re.DOTALL,
)
# Secret keys may hold a slash, so a password runs to the last @, unless it is a port number.
_USER_INFO = re.compile(r"(?<=://)(?:[^\s/:@]*:(?!\d+/)\S*|[^\s/]+)@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*")


class LocationMissing(SeddError):
    """Nothing lies at a dataset's location."""


class Entry(NamedTuple):
    path: str  # relative to the location; empty when the location is this file
    size: int
    version: str  # mtime in nanoseconds, or ETag
    modified: float


def redact(text: str) -> str:
    """`text` without the user names, passwords and signed queries of the URLs in it."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text))


def is_litter(path: str) -> bool:
    """Whether a path is hidden, or was left behind by a file manager."""
    return any(map(_LITTER.fullmatch, path.split("/")))


def location_stamp(location: str) -> tuple[str, float, int]:
    """A digest of the files' names, sizes and versions; the newest change; the file count."""
    digest, newest, count = 0, 0.0, 0
    for entry in locate(location).walk():
        digest ^= xxhash.xxh3_64_intdigest(ascii(entry[:3]).encode())  # in any listing order
        newest, count = max(newest, entry.modified), count + 1
    return f"{digest:016x}", newest, count


def locate(location: str) -> "Location":
    location = location.removeprefix("file://")
    if "://" not in location:
        root = os.path.abspath(Path(location).expanduser())  # noqa: PTH100 (keeps links' names)
        return Location(root, root)
    import fsspec

    if location.startswith(("s3://", "s3a://")):
        if _USER_INFO.match(location, location.index("://") + 3):
            raise SeddError(
                f"{redact(location)} has credentials in its URL: take them out, and set "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE instead."
            )
        options: dict[str, Any] = {
            "use_listings_cache": False,
            "default_block_size": 2**18,
            "config_kwargs": {"max_pool_connections": 2 * CONNECTIONS},
            # fsspec keeps one client for equal options, so the environment's choice is made one.
            "endpoint_url": os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL"),
        }
        options = fsspec.config.conf.get("s3", {}) | {k: v for k, v in options.items() if v != None}  # noqa: E711
    else:
        options = {}
    try:
        filesystem, root = fsspec.core.url_to_fs(location, **options)
    except Exception as error:  # each protocol has errors of its own
        raise SeddError(
            redact(f"{location} cannot be opened ({error}): check the URL and its protocol.")
        ) from None
    return RemoteLocation(redact(location).rstrip("/"), root.rstrip("/"), filesystem)


@dataclass(frozen=True)
class Location:
    """A local folder or file. Methods take paths relative to it."""

    address: str  # in full, and safe to show
    root: str

    def walk(self) -> Iterator[Entry]:
        """Every file but litter, in no set order."""
        try:
            with self.reaching(""):
                yield from self._walk()
        except _Vanished:
            raise LocationMissing(
                f"{self.address} does not exist: check the dataset's location."
            ) from None

    def read(self, path: str, start: int = 0, size: int | None = None) -> bytes:
        with self.reaching(path), self.open(path) as file:
            file.seek(start)
            return file.read(-1 if size is None else size)

    def open(self, path: str) -> IO[bytes]:
        with self.reaching(path):
            return open(_unescape(self._join(path)), "rb")  # noqa: PTH123 (a hot path)

    def read_unchanged(self, path: str, version: str, start: int, size: int) -> bytes:
        """Like `read`, but refuses a file that is no longer the one that was listed."""
        content = self.read(path, start, size)
        self.require_unchanged(path, version)
        return content

    def require_unchanged(self, path: str, version: str) -> None:
        with self.reaching(path):
            if self._version(path) != version:
                raise self._changed(path)

    @contextmanager
    def reaching(self, path: str) -> Iterator[None]:
        """Reports trouble with the disk or the network as a `SeddError`."""
        try:
            yield
        except SeddError:
            raise
        except (FileNotFoundError, NotADirectoryError):
            raise _Vanished(f"{self.name(path)} is not there: check it and try again.") from None
        except Exception as error:  # fsspec passes on whatever its backend raises
            raise SeddError(
                redact(
                    f"{self.name(path)} cannot be read ({error}): "
                    "check the permissions, credentials and connection, then try again."
                )
            ) from None

    def name(self, path: str) -> str:
        return f"{self.address}/{path}" if path else self.address

    def parent(self) -> "Location":
        return Location(self.address.rpartition("/")[0], self.root.rpartition("/")[0])

    def _join(self, path: str) -> str:
        return f"{self.root}/{path}" if path else self.root

    def _changed(self, path: str) -> SeddError:
        return SeddError(
            f"{self.name(path)} changed after it was listed: try again once it is complete."
        )

    def _version(self, path: str) -> str:
        return str(Path(_unescape(self._join(path))).stat().st_mtime_ns)

    def _walk(self) -> Iterator[Entry]:
        status = Path(self.root).stat()
        if not stat.S_ISDIR(status.st_mode):
            yield Entry("", status.st_size, str(status.st_mtime_ns), status.st_mtime)
            return
        # A link to a folder above the location is a loop too, and would bring in its neighbours.
        seen = {_identity(above) for above in Path(self.root).resolve().parents}
        folders: list[str] = [""]
        links: list[str] = []
        while folders or links:
            # Links come last, so that a folder is known by its own name where it has one.
            folder = folders.pop() if folders else links.pop(links.index(min(links)))
            identity = _identity(Path(self.root, folder))
            if identity in seen:
                continue
            seen.add(identity)
            with os.scandir(Path(self.root, folder)) as entries:
                for entry in entries:
                    if _LITTER.fullmatch(entry.name) or entry.name == "lost+found":
                        continue
                    path = folder + entry.name
                    try:
                        status = entry.stat()
                    except PermissionError:
                        raise
                    except OSError:  # a link to nowhere, or to itself
                        continue
                    if stat.S_ISREG(status.st_mode):
                        yield Entry(
                            escape(path), status.st_size, str(status.st_mtime_ns), status.st_mtime
                        )
                    elif stat.S_ISDIR(status.st_mode):
                        (links if entry.is_symlink() else folders).append(path + "/")


@dataclass(frozen=True)
class RemoteLocation(Location):
    filesystem: Any

    def read(self, path: str, start: int = 0, size: int | None = None) -> bytes:
        with self.reaching(path):
            end = None if size is None else start + size
            return self.filesystem.cat_file(self._join(path), start=start, end=end)

    def open(self, path: str) -> IO[bytes]:
        with self.reaching(path):
            return _RemoteFile(self, path, self.filesystem.open(self._join(path), "rb")).buffered()

    def read_unchanged(self, path: str, version: str, start: int, size: int) -> bytes:
        if not hasattr(self.filesystem, "split_path") or not hasattr(self.filesystem, "call_s3"):
            return super().read_unchanged(path, version, start, size)
        return self.read(path, start, size)

    def parent(self) -> "Location":
        above = super().parent()
        return RemoteLocation(above.address, above.root, self.filesystem)


class _Vanished(SeddError):
    pass


def escape(path: str) -> str:
    """Makes valid text of a file name that is not UTF-8."""
    return path if path.isascii() else re.sub("[\udc80-\udcff]", _shift(0x10FF00 - 0xDC00), path)


def _unescape(path: str) -> str:
    return re.sub("[\U0010ff80-\U0010ffff]", _shift(0xDC00 - 0x10FF00), path)


def _shift(by: int) -> Any:
    return lambda match: chr(ord(match[0]) + by)


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
