"""The published side of a workspace: `embeddings/` and `reports/`, in a folder or on S3."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import fsspec
from pydantic import RootModel

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import replacing
from sedd_ops.base.secrets import redact
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.records import read_record, write_record

INDEX_PAGE = "reports/index.html"


class _Published(RootModel[dict[str, tuple[str, list[str]]]]):
    """For each group of files: the key of its inputs, and their paths."""


class Output:
    def __init__(self, home: Home, location: str) -> None:
        self.location = home.resolve(location).rstrip("/")
        self._filesystem, self._root = fsspec.url_to_fs(self.location)
        self.is_local = "file" in self._filesystem.protocol
        self._manifest = home.state / "published.json"

    def address(self, path: str) -> str:
        return redact(f"{self.location}/{path}")

    def is_current(self, group: str, key: str) -> bool:
        published_key, paths = self._published.root.get(group, (None, []))
        with self._reachable():
            self._filesystem.invalidate_cache()
            return published_key == key and all(self._filesystem.exists(self._at(p)) for p in paths)

    def publish(self, group: str, key: str, files: Mapping[str, bytes]) -> None:
        self._remember(group, "", list(files))
        for path, content in files.items():
            with self._writing(path) as scratch:
                scratch.write_bytes(content)
        self._remember(group, key, list(files))

    @contextmanager
    def publishing(self, group: str, key: str, path: str) -> Iterator[Path]:
        """For a file too large to hold in memory: yield a local path to write it to."""
        self._remember(group, "", [path])
        with self._writing(path) as scratch:
            yield scratch
        self._remember(group, key, [path])

    def withdraw_pages_except(self, names: set[str]) -> None:
        """Delete the pages of every other dataset."""
        for group in list(self._published.root):
            kind, _, name = group.partition(" ")
            if kind not in ("dataset", "diagnosis") or name in names:
                continue
            self._remember(group, "", [])
            del self._published.root[group]
            write_record(self._manifest, self._published)

    @cached_property
    def _published(self) -> _Published:
        return read_record(self._manifest, _Published) or _Published({})

    def _remember(self, group: str, key: str, paths: list[str]) -> None:
        _, earlier = self._published.root.get(group, (None, []))
        with self._reachable():
            for path in set(earlier) - set(paths):
                if self._filesystem.exists(self._at(path)):
                    self._filesystem.rm_file(self._at(path))
        self._published.root[group] = (key, paths)
        write_record(self._manifest, self._published)

    def _at(self, path: str) -> str:
        return f"{self._root}/{path}"

    @contextmanager
    def _writing(self, path: str) -> Iterator[Path]:
        if self.is_local:
            with replacing(Path(self._at(path))) as scratch:
                yield scratch
            return
        with tempfile.TemporaryDirectory() as folder:
            yield (scratch := Path(folder, "upload"))
            with self._reachable():
                self._filesystem.put_file(str(scratch), self._at(path))

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise SeddError(
                f"{redact(self.location)} cannot be written ({redact(str(error))}): "
                "check storage.output and access to it."
            ) from error
