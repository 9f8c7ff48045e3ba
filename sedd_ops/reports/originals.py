"""What a page makes of a few frames' own pixels, kept so that each file is read for it once.

A page can do without any of it, so a file that is gone, changed or slow to come gives None.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.secrets import redact
from sedd_ops.base.tables import write_table
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.facts import FACTS_VERSION, payload_checksum
from sedd_ops.datasets.reading import Payload, frame_addresses, pixels_of, read_at
from sedd_ops.datasets.storage.memo import recall_table

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 10.0

Item = TypeVar("Item")


class Product(Protocol):
    """Something that is made from a frame's pixels."""

    @property
    def id(self) -> object: ...

    def make(self, pixels: np.ndarray) -> bytes: ...


class Originals:
    def __init__(self, cache_dir: Path, threads: int) -> None:
        self._folder = cache_dir / "v1" / "shown"
        self._threads = threads
        self._last_read: dict[str, Payload] = {}  # by checksum
        self._silent: set[str] = set()  # servers and buckets that are not asked again

    def get(self, dataset: Dataset, products: Sequence[Product]) -> list[bytes | None]:
        """The product of each row of the dataset's table."""
        checksums = dataset.table["checksum"].to_list()
        paths = [
            self._folder / f"{fingerprint(checksum, FACTS_VERSION, product.id)}.parquet"
            for checksum, product in zip(checksums, products, strict=True)
        ]
        found = [None if row is None else row["content"][0] for row in map(recall_table, paths)]
        missing = [i for i, content in enumerate(found) if content is None]
        if not missing:
            return found
        from sedd_ops.style.engine import map_on_cores

        if not {checksums[i] for i in missing} <= self._last_read.keys():
            self._last_read = self._read(dataset.with_frames(dataset.table[missing]))
        missing = [i for i in missing if checksums[i] in self._last_read]

        def make(i: int) -> None:
            with suppress(SeddError, OSError):  # an undecodable file, or a full disk
                found[i] = products[i].make(pixels_of(self._last_read[checksums[i]]))
                row = pl.DataFrame({"key": [paths[i].stem], "content": [found[i]]})
                write_table(paths[i], row, compress=False)

        list(map_on_cores(make, missing, self._threads, 2 * self._threads))
        return found

    def addresses(self, dataset: Dataset) -> list[str]:
        """Each row's full path or URL. A list of files has to be read for that, and may be gone."""
        source, table = dataset.source, dataset.table
        found = self._patiently(dataset, lambda: frame_addresses(source, table))
        is_whole = len(found) == len(table)
        return (
            found
            if is_whole
            else [f"{redact(source.location)}: {frame}" for frame in table["frame"]]
        )

    def _read(self, dataset: Dataset) -> dict[str, Payload]:
        """The frames that come in time, by the checksum of what was really read."""
        frames = dataset.table.unique("frame", maintain_order=True)

        def read() -> Iterable[Payload]:
            # Reading starts threads that would keep the process from ending while a server is
            # silent, so one file is first asked after from this thread.
            location = dataset.source.locate()
            location.look_at(frames["file"][0])
            return read_at(location, frames)

        return {payload_checksum(one): one for one in self._patiently(dataset, read)}

    def _patiently(self, dataset: Dataset, fetch: Callable[[], Iterable[Item]]) -> list[Item]:
        """What `fetch` yields before it fails or the time is up."""
        location = dataset.source.location
        server = "/".join(location.split("/")[:3]) if "://" in location else location
        if server in self._silent:
            return []
        arrived: list[Item] = []
        started, finished = time.monotonic(), threading.Event()

        def collect() -> None:
            try:
                for item in fetch():
                    arrived.append(item)
                    if time.monotonic() - started > PATIENCE_SECONDS:
                        return
                finished.set()
            except Exception as error:  # each kind of storage has errors of its own
                log.debug("%s: no original for its page: %s", dataset.name, redact(str(error)))

        collector = threading.Thread(target=collect, daemon=True)
        collector.start()
        collector.join(PATIENCE_SECONDS)
        if not finished.is_set() and time.monotonic() - started > PATIENCE_SECONDS / 10:
            self._silent.add(server)
        return list(arrived)
