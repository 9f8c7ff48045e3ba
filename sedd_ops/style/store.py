"""Gram vectors, facts and thumbnails of frames, extracted once and then served from the cache."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.progress import progress_bar
from sedd_ops.datasets.columns import FACT_COLUMNS, conform
from sedd_ops.datasets.dataset import Dataset, filter_frames
from sedd_ops.datasets.facts import FACTS_VERSION
from sedd_ops.datasets.listing import Listing, list_frames
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.storage.filesystem import FileChanged, LocationMissing
from sedd_ops.style import EMBEDDING_VALUES, GRAM_VALUES
from sedd_ops.style.cache import Schema, ShardedTable
from sedd_ops.style.compute import Compute
from sedd_ops.style.cropping import Copies, feature_key

if TYPE_CHECKING:  # these load torch, which only an extraction needs
    from sedd_ops.style.featurizer import Featurizer
    from sedd_ops.style.model import StyleModel

CACHE_FORMAT = 1

_CHECKSUMS: Schema = {"key": pl.String, "checksum": pl.String}  # keyed by a file's stamp
_FIRST_FACTS: Schema = {
    "width": pl.Int32,
    "height": pl.Int32,
    "codec": pl.String,
    "night": pl.Float32,
    "blank": pl.Boolean,
    "error": pl.String,
}
# By `FACTS_VERSION`. Older versions are read, since they may be all that is left of a batch.
_FACTS: dict[int, Schema] = {
    1: _FIRST_FACTS,
    2: {**_FIRST_FACTS, "grey": pl.Boolean, "bars": pl.Boolean, "curve": pl.String},
}
_KEY: Schema = {"key": pl.String}
_PICTURES: Schema = {"thumbnail": pl.Binary, "grams": pl.Binary}
_COPIES: Schema = {**_KEY, "grams": pl.Binary}
_PRECISIONS = get_args(Compute.model_fields["precision"].annotation)


class NotCached(SeddError):
    """The cache lacks frames whose files may not be read."""


@dataclass
class Work:
    """How many frames were not served by the cache."""

    read: int = 0
    decoded: int = 0


class FeatureStore:
    """Vectors are kept apart by featurizer, version of the decoding, and precision.

    While a frame's file can be read, it gets those of the present version and precision. Once the
    file is gone, it gets whichever the cache holds.
    """

    def __init__(
        self,
        cache_dir: Path,
        featurizer: Featurizer,
        compute: Compute | None = None,
        work: Work | None = None,
        *,
        reads_sources: bool = True,
    ) -> None:
        self.cache_dir = cache_dir
        self.featurizer = featurizer
        self.compute = compute or Compute()
        self.work = work or Work()
        self._reads_sources = reads_sources
        self._root = cache_dir / f"v{CACHE_FORMAT}"
        self._checksums = ShardedTable(self._root / "checksums", _CHECKSUMS)

    def with_featurizer(self, featurizer: Featurizer) -> FeatureStore:
        if featurizer.id == self.featurizer.id:
            return self
        return FeatureStore(
            self.cache_dir, featurizer, self.compute, self.work, reads_sources=self._reads_sources
        )

    def cached_only(self) -> FeatureStore:
        """The same store, except that it raises `NotCached` where this one would read a source."""
        return FeatureStore(
            self.cache_dir, self.featurizer, self.compute, self.work, reads_sources=False
        )

    def load(self, name: str, source: Source) -> Dataset:
        listing = list_frames(source)
        return filter_frames(name, source, listing, self.facts(name, source, listing))

    def facts(
        self, name: str, source: Source, listing: Listing, copies: Copies | None = None
    ) -> pl.DataFrame:
        """A row for each listed frame. Frames that the cache does not know are read now."""
        frames, tables = listing.frames, self._tables(None)
        if not self._reads_sources:
            facts = self._known_facts(frames, tables)
            if len(facts) < len(frames):
                for table in (self._checksums, *tables):
                    table.rescan()
                facts = self._known_facts(frames, tables)
            if len(facts) < len(frames):
                raise _not_cached(name, len(frames) - len(facts))
            return facts
        facts = self._known_facts(frames, tables[:1])
        # A shard that was trusted during the first try may prove damaged after it.
        for trusts_cache in (True, False):
            if len(facts) < len(frames):
                unknown = frames.join(facts, on="frame", how="anti", maintain_order="left")
                self._extract(
                    name, source, unknown, copies, is_forecast=True, trusts_cache=trusts_cache
                )
                facts = self._known_facts(frames, tables[:1])
        if len(facts) < len(frames):
            missing = len(frames) - len(facts)
            raise SeddError(f"{name}: {missing} frames did not reach the cache: run this again.")
        return facts

    def grams(self, dataset: Dataset) -> np.ndarray:
        """float16 (frames, crops, 2080)."""
        return self._gather(dataset, None)

    def copy_grams(self, dataset: Dataset, copies: Copies) -> np.ndarray:
        """float16 (frames, copies, crops, 2080)."""
        grams = self._gather(dataset, copies)
        return grams.reshape(len(grams), copies.count, self._crops, GRAM_VALUES)

    def embed(self, dataset: Dataset, model: StyleModel) -> np.ndarray:
        """float32 (frames, 64), with one shard of Gram vectors in memory at a time."""
        embeddings = np.empty((len(dataset.frames), EMBEDDING_VALUES), np.float32)
        for positions, grams in self.with_featurizer(model.featurizer)._stream(dataset, None):
            embeddings[positions] = model.embed(grams)
        return embeddings

    def thumbnails(self, frames: pl.DataFrame) -> list[bytes | None]:
        found: dict[int, bytes] = {}
        for rows in _fetch(self._tables(None), _keys(frames), "thumbnail"):
            found.update(rows.iter_rows())
        return [found.get(position) for position in range(len(frames))]

    def prune(
        self, frames: pl.DataFrame, featurizers: Sequence[Featurizer], copies: Copies
    ) -> None:
        """Keeps only what `frames` need under these featurizers and with these copies."""
        needed = {self._checksums.folder}
        for featurizer in featurizers:
            for variant in (None, copies):
                keys = _keys(frames)
                for table in self.with_featurizer(featurizer)._tables(variant):
                    table.retain(keys)
                    # Only what is proven whole replaces a row of an older version.
                    held = [rows["position"] for rows in table.fetch(keys, ["grams"])]
                    if held:
                        needed.add(table.folder)
                        keys = keys.filter(~keys.is_in(keys[pl.concat(held)].implode()))
        self._checksums.retain(frames["stamp"])
        for folder in set(self.cache_dir.glob("v*/*")) - needed:
            shutil.rmtree(folder)

    @property
    def _crops(self) -> int:
        return len(self.featurizer.views.zones)

    def _tables(self, copies: Copies | None) -> list[ShardedTable]:
        """The table that is written to, then those of other precisions and older versions."""
        own = self.compute.precision
        precisions = [own, *(other for other in _PRECISIONS if other != own)]
        return [
            self._table(copies, version, precision)
            for version in range(FACTS_VERSION, 0, -1)
            for precision in precisions
        ]

    def _table(self, copies: Copies | None, version: int, precision: str) -> ShardedTable:
        # The setting counts, and not what `auto` chooses, which stays within the stated error.
        setting = [] if precision == "auto" else [precision]
        if copies is None:
            name = f"features-{fingerprint(self.featurizer.id, version, *setting)}"
            return ShardedTable(self._root / name, {**_KEY, **_FACTS[version], **_PICTURES})
        decoding = [] if version == 1 else [version]
        name = f"copies-{fingerprint(self.featurizer.id, copies.id, *decoding, *setting)}"
        return ShardedTable(self._root / name, _COPIES)

    def _known_facts(self, frames: pl.DataFrame, tables: list[ShardedTable]) -> pl.DataFrame:
        parts = [conform(pl.DataFrame(), FACT_COLUMNS)]
        checksums = list(self._checksums.fetch(frames["stamp"], ["checksum"]))
        if not checksums:
            return parts[0]
        found = pl.concat(checksums).sort("position")
        known = found.select("checksum", frame=frames["frame"][found["position"]])
        for table in tables:
            columns = [name for name in table.schema if name in FACT_COLUMNS]
            shards = list(table.fetch(_keys(known), columns))
            if shards:
                rows = pl.concat(shards).sort("position")
                facts = known[rows["position"]].hstack(rows.drop("position"))
                parts.append(conform(facts, FACT_COLUMNS))
                known = known.join(facts, on="frame", how="anti", maintain_order="left")
        return pl.concat(parts)

    def _gather(self, dataset: Dataset, copies: Copies | None) -> np.ndarray:
        vectors = self._crops * (copies.count if copies else 1)
        gathered = np.empty((len(dataset.frames), vectors, GRAM_VALUES), np.float16)
        for positions, grams in self._stream(dataset, copies):
            gathered[positions] = grams
        return gathered

    def _stream(
        self, dataset: Dataset, copies: Copies | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Row numbers and their Gram vectors. What the cache lacks or has lost is extracted."""
        tables, frames = self._tables(copies), dataset.frames
        keys, is_missing = _keys(frames), np.ones(len(frames), bool)

        def serve(tables: list[ShardedTable]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            wanted = np.flatnonzero(is_missing)
            for rows in _fetch(tables, keys.gather(wanted), "grams"):
                positions = wanted[rows["position"].to_numpy()]
                is_missing[positions] = False
                grams = np.frombuffer(bytearray().join(rows["grams"].to_list()), np.float16)
                yield positions, grams.reshape(len(rows), -1, GRAM_VALUES)

        yield from serve(tables[:1])
        trouble = None
        if is_missing.any() and self._reads_sources:
            try:
                self._extract(dataset.name, dataset.source, frames.filter(is_missing), copies)
                trouble = SeddError(f"{dataset.name}: its files changed while in use: run again.")
            except (FileChanged, LocationMissing) as error:
                trouble = error
        yield from serve(tables)
        if is_missing.any():
            for table in tables:
                table.rescan()
            yield from serve(tables)
        if is_missing.any():
            raise trouble or _not_cached(dataset.name, int(is_missing.sum()))

    def _extract(
        self,
        name: str,
        source: Source,
        frames: pl.DataFrame,
        copies: Copies | None,
        *,
        is_forecast: bool = False,
        trusts_cache: bool = True,
    ) -> None:
        from sedd_ops.style.cluster import extract_on_cluster
        from sedd_ops.style.extraction import Job, extract

        features = self._tables(None)[0]
        copy_table = self._tables(copies)[0] if copies else None
        job = Job(
            source,
            frames,
            self.featurizer,
            self.compute,
            copies,
            is_forecast,
            cached_features=features if trusts_cache else frozenset(),
            cached_copies=copy_table or frozenset(),
        )
        stamps = dict(frames.select("frame", "stamp").iter_rows())
        run = extract_on_cluster if self.compute.dask_scheduler else extract
        with progress_bar(f"{name}, with copies" if copies else name, len(frames)) as advance:
            for results in run(job, advance):
                features.add([result.features for result in results if result.features])
                if copy_table:
                    copy_table.add([result.copies for result in results if result.copies])
                self._checksums.add(
                    [{"key": stamps[r.frame], "checksum": r.checksum} for r in results]
                )
                self.work.read += len(results)
                self.work.decoded += sum(bool(r.features or r.copies) for r in results)


def _keys(frames: pl.DataFrame) -> pl.Series:
    pairs = frames.select("checksum", "frame").iter_rows()
    return pl.Series("key", [feature_key(*pair) for pair in pairs], pl.String)


def _fetch(tables: list[ShardedTable], keys: pl.Series, column: str) -> Iterator[pl.DataFrame]:
    """Each key's `position` and its `column`, from the first table that holds it."""
    wanted = pl.int_range(len(keys), eager=True)
    for table in tables:
        served = [wanted.clear()]
        for rows in table.fetch(keys.gather(wanted), [column]) if len(wanted) else ():
            rows = rows.with_columns(position=wanted.gather(rows["position"])).drop_nulls(column)
            served.append(rows["position"])
            if len(rows):
                yield rows
        wanted = wanted.filter(~wanted.is_in(pl.concat(served).implode()))


def _not_cached(name: str, count: int) -> NotCached:
    return NotCached(
        f"{name}: {count:,} frames are not in the cache, and their files are gone: "
        "restore the files or the cache, or remove the dataset."
    )
