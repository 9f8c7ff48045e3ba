"""The published side of a workspace: `embeddings/` and `reports/`, in a folder or on S3."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import fsspec
import polars as pl
from pydantic import BaseModel

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import replacing
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.names import slug
from sedd_ops.base.secrets import redact
from sedd_ops.base.tables import read_table
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.records import read_record, write_record

INDEX_PAGE = "reports/index.html"
EMBEDDINGS_FILE = "embeddings/embeddings.parquet"


def page_of(dataset: str) -> str:
    return f"reports/datasets/{slug(dataset)}.html"


def diagnosis_page_of(dataset: str) -> str:
    return f"reports/diagnoses/{slug(dataset)}.html"


class _Manifest(BaseModel):
    """The key of the inputs of each published page or table. It is empty during a write."""

    keys: dict[str, str] = {}


class Output:
    def __init__(self, home: Home, location: str) -> None:
        self.location = home.resolve(location).rstrip("/")
        self.is_local = "://" not in self.location.removeprefix("file://")
        self._served_at = home.url("reports")
        # One manifest per place, since each place keeps what was last written to it.
        self._manifest_path = home.state / f"published-{fingerprint(location)}.json"

    def address(self, path: str) -> str:
        return redact(f"{self.location}/{path}")

    def link(self, path: str) -> str:
        """Where a browser finds a report while `sedd ui` runs."""
        return (
            self._served_at + path.removeprefix("reports") if self.is_local else self.address(path)
        )

    def key_of(self, path: str) -> str | None:
        return self._manifest.keys.get(path)

    def published_under(self, folder: str) -> list[str]:
        return [path for path in self._manifest.keys if path.startswith(f"{folder}/")]

    def forget_missing(self) -> None:
        """Make whatever has been deleted count as outdated."""
        with self._reachable() as (filesystem, root):
            filesystem.invalidate_cache()
            present = {
                path
                for folder in ("reports", "embeddings")
                for path in self._files_in(filesystem, root, folder)
            }
        for path in self._manifest.keys:
            if not present.issuperset(_with_data(path)):
                self._manifest.keys[path] = ""

    def read_table(self, path: str) -> pl.DataFrame | None:
        """A table that was published, or None if it is no longer whole."""
        with tempfile.TemporaryDirectory() as folder:
            with self._reachable() as (filesystem, root), suppress(FileNotFoundError):
                filesystem.get_file(f"{root}/{path}", f"{folder}/table")
            return read_table(Path(folder, "table"))

    def publish(self, path: str, key: str, reports: Mapping[str, bytes]) -> None:
        """Write a page and what goes with it, given by their paths under `reports/`."""
        self._remember(path, "")
        for name, content in reports.items():
            with self._writing(f"reports/{name}") as scratch:
                scratch.write_bytes(content)
        self._remember(path, key)

    @contextmanager
    def publishing(self, path: str, key: str) -> Iterator[Path]:
        """For a file too large to hold in memory: yield a local path to write it to."""
        self._remember(path, "")
        with self._writing(path) as scratch:
            yield scratch
        self._remember(path, key)

    def withdraw(self, paths: Iterable[str]) -> None:
        """Delete pages or tables, with the data beside them."""
        for path in paths:
            with self._reachable() as (filesystem, root):
                for file in (*_with_data(path), *_lut_of(path)):
                    with suppress(FileNotFoundError):
                        filesystem.rm_file(f"{root}/{file}")
            if self._manifest.keys.pop(path, None) is not None:
                write_record(self._manifest_path, self._manifest, spare=False)

    @cached_property
    def _manifest(self) -> _Manifest:
        return read_record(self._manifest_path, _Manifest) or _Manifest()

    def _remember(self, path: str, key: str) -> None:
        self._manifest.keys[path] = key
        write_record(self._manifest_path, self._manifest, spare=False)

    def _files_in(self, filesystem: Any, root: str, folder: str) -> Iterator[str]:
        if not self.is_local:
            found = filesystem.find(f"{root}/{folder}")
        else:  # fsspec would ask each file for its size and dates
            found = [
                f"{Path(parent).as_posix()}/{name}"
                for parent, _, names in os.walk(f"{root}/{folder}")
                for name in names
            ]
        return (path.removeprefix(f"{root}/") for path in found)

    @contextmanager
    def _writing(self, path: str) -> Iterator[Path]:
        if self.is_local:
            with replacing(Path(self.location.removeprefix("file://"), path)) as scratch:
                yield scratch
            return
        with tempfile.TemporaryDirectory() as folder:
            # The store guesses a content type from the local name, and browsers need the right one.
            scratch = Path(folder, Path(path).name)
            yield scratch
            with self._reachable() as (filesystem, root):
                filesystem.put_file(str(scratch), f"{root}/{path}")

    @contextmanager
    def _reachable(self) -> Iterator[tuple[Any, str]]:
        try:
            yield fsspec.url_to_fs(self.location)
        except Exception as error:  # each protocol has errors of its own
            raise SeddError(
                f"{self.location} cannot be written ({error}): "
                "check storage.output and access to it."
            ) from error


def _with_data(path: str) -> list[str]:
    """A page and the JSON and Parquet beside it, or else the one file."""
    if not path.endswith(".html"):
        return [path]
    stem = "reports/benchmark" if path == INDEX_PAGE else path.removesuffix(".html")
    return [path, f"{stem}.json", f"{stem}.parquet"]


def _lut_of(path: str) -> list[str]:
    return [f"{path.removesuffix('.html')}.cube"] if path.startswith("reports/diagnoses/") else []
