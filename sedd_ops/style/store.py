"""Gram vectors, facts and thumbnails of frames, extracted once and then served from the cache."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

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
from sedd_ops.style import EMBEDDING_VALUES
from sedd_ops.style.cache import Schema, ShardedTable
from sedd_ops.style.cluster import extract_on_cluster
from sedd_ops.style.compute import Compute
from sedd_ops.style.extraction import Copies, Job, extract, feature_key
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.gram import GRAM_VALUES

if TYPE_CHECKING:
    from sedd_ops.style.model import StyleModel

CACHE_FORMAT = 1

_CHECKSUMS: Schema = {"key": pl.String, "checksum": pl.String}  # keyed by a file's stamp
_FACTS: Schema = {
    "width": pl.Int32,
    "height": pl.Int32,
    "codec": pl.String,
    "night": pl.Float32,
    "blank": pl.Boolean,
    "error": pl.String,
}
_FEATURES: Schema = {"key": pl.String, **_FACTS, "thumbnail": pl.Binary, "grams": pl.Binary}
_COPIES: Schema = {"key": pl.String, "grams": pl.Binary}


@dataclass
class Work:
    """How many frames were not served by the cache."""

    read: int = 0
    decoded: int = 0


class FeatureStore:
    def __init__(
        self,
        cache_dir: Path,
        featurizer: Featurizer,
        compute: Compute | None = None,
        work: Work | None = None,
    ) -> None:
        self.cache_dir = cache_dir
        self.featurizer = featurizer
        self.compute = compute or Compute()
        self.work = work or Work()
        self._root = cache_dir / f"v{CACHE_FORMAT}"
        self._checksums = ShardedTable(self._root / "checksums", _CHECKSUMS)
        self._features = ShardedTable(self._folder("features", FACTS_VERSION), _FEATURES)

    def with_featurizer(self, featurizer: Featurizer) -> "FeatureStore":
        if featurizer.id == self.featurizer.id:
            return self
        return FeatureStore(self.cache_dir, featurizer, self.compute, self.work)

    def load(self, name: str, source: Source) -> Dataset:
        listing = list_frames(source)
        return filter_frames(name, source, listing, self.facts(name, source, listing))

    def facts(
        self, name: str, source: Source, listing: Listing, copies: Copies | None = None
    ) -> pl.DataFrame:
        """One row a listed frame. Frames that the cache does not know are read now."""
        facts = self._known_facts(listing.frames)
        if missing := len(listing.frames) - len(facts):
            unknown = listing.frames.join(facts, on="frame", how="anti", maintain_order="left")
            self._extract(name, source, unknown, copies, is_forecast=True)
            facts = self._known_facts(listing.frames)
        if len(facts) < len(listing.frames):
            raise SeddError(f"{name}: {missing} frames did not reach the cache: run this again.")
        return conform(facts, FACT_COLUMNS)

    def grams(self, dataset: Dataset) -> np.ndarray:
        """float16 (frames, crops, 2080)."""
        return self._gather(dataset, None)

    def copy_grams(self, dataset: Dataset, copies: Copies) -> np.ndarray:
        """float16 (frames, copies, crops, 2080)."""
        grams = self._gather(dataset, copies)
        return grams.reshape(len(grams), copies.count, self._crops, GRAM_VALUES)

    def embed(self, dataset: Dataset, model: "StyleModel") -> np.ndarray:
        """float32 (frames, 64), with one shard of Gram vectors in memory at a time."""
        embeddings = np.empty((len(dataset.frames), EMBEDDING_VALUES), np.float32)
        for positions, grams in self.with_featurizer(model.featurizer)._stream(dataset, None):
            embeddings[positions] = model.embed(grams)
        return embeddings

    def thumbnails(self, frames: pl.DataFrame) -> list[bytes | None]:
        found: dict[int, bytes] = {}
        for positions, values in self._features.fetch(_keys(frames), "thumbnail"):
            found.update(zip(positions, values, strict=True))
        return [found.get(position) for position in range(len(frames))]

    def prune(
        self, frames: pl.DataFrame, featurizers: Sequence[Featurizer], copies: Copies
    ) -> None:
        """Keep only what `frames` need under these featurizers and with these copies."""
        stores = [self.with_featurizer(featurizer) for featurizer in featurizers]
        tables = [table for store in stores for table in (store._features, store._copies(copies))]
        keys = _keys(frames)
        for table in tables:
            table.retain(keys)
        self._checksums.retain(frames["stamp"])
        needed = {table.folder for table in (*tables, self._checksums)}
        for folder in set(self.cache_dir.glob("v*/*")) - needed:
            shutil.rmtree(folder)

    @property
    def _crops(self) -> int:
        return len(self.featurizer.views.zones)

    def _folder(self, kind: str, variant: object) -> Path:
        return self._root / f"{kind}-{fingerprint(self.featurizer.id, variant)}"

    def _copies(self, copies: Copies) -> ShardedTable:
        return ShardedTable(self._folder("copies", copies.id), _COPIES)

    def _known_facts(self, frames: pl.DataFrame) -> pl.DataFrame:
        checksums = self._checksums.index().select("checksum", stamp="key")
        known = frames.select("frame", "stamp").join(checksums, on="stamp", maintain_order="left")
        return (
            known.with_columns(key=_keys(known))
            .join(self._features.index(), on="key", maintain_order="left")
            .select("frame", "checksum", *_FACTS)
        )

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
        table = self._copies(copies) if copies else self._features
        frames = dataset.frames
        keys, missing = _keys(frames), np.arange(len(frames))
        for is_second_try in (False, True):
            if is_second_try:
                self._extract(dataset.name, dataset.source, frames[missing], copies)
            served = np.zeros(len(missing), bool)
            for positions, values in table.fetch(keys.gather(missing), "grams"):
                served[positions] = True
                grams = np.frombuffer(bytearray().join(values), np.float16)
                yield missing[positions], grams.reshape(len(values), -1, GRAM_VALUES)
            missing = missing[~served]
            if not len(missing):
                return
        raise SeddError(f"{dataset.name}: its files changed while in use: run this again.")

    def _extract(
        self,
        name: str,
        source: Source,
        frames: pl.DataFrame,
        copies: Copies | None,
        *,
        is_forecast: bool = False,
    ) -> None:
        copy_table = self._copies(copies) if copies else None
        job = Job(
            source,
            frames,
            self.featurizer,
            self.compute,
            copies,
            is_forecast,
            cached_features=frozenset(self._features.index()["key"]),
            cached_copies=frozenset(copy_table.index()["key"] if copy_table else ()),
        )
        stamps = dict(frames.select("frame", "stamp").iter_rows())
        run = extract_on_cluster if self.compute.dask_scheduler else extract
        with progress_bar(f"{name}, with copies" if copies else name, len(frames)) as advance:
            for results in run(job, advance):
                self._features.add([result.features for result in results if result.features])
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
