"""The one pass over a frame's bytes: checksum, decoding, survey, crops and Gram vectors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import polars as pl

from sedd_ops.base.parallel import batched
from sedd_ops.datasets.facts import decode_frame, payload_checksum
from sedd_ops.datasets.reading import Payload, read_frames
from sedd_ops.datasets.source import Source
from sedd_ops.style.compute import Compute
from sedd_ops.style.engine import Engine, map_on_cores
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.views import Views, view_seed


class Copies(Protocol):
    """Altered versions of a frame's crops, for training and validation."""

    @property
    def id(self) -> str: ...

    @property
    def count(self) -> int: ...

    def __call__(self, pixels: np.ndarray, views: Views, seed: int) -> np.ndarray:
        """uint8 (count, crops, S, S, 3), a function of the arguments alone."""
        ...


@dataclass(frozen=True)
class Job:
    source: Source
    frames: pl.DataFrame
    featurizer: Featurizer
    compute: Compute
    copies: Copies | None = None
    # Copies made before the night filter has run are a forecast, and skip what looks like night.
    is_forecast: bool = False
    # Keys whose results are cached: a renamed or touched file is read but not decoded.
    cached_features: frozenset[str] = frozenset()
    cached_copies: frozenset[str] = frozenset()


@dataclass
class Extracted:
    frame: str
    checksum: str
    features: dict[str, object] | None = None
    copies: dict[str, object] | None = None
    crops: list[tuple[dict[str, object], np.ndarray]] = field(default_factory=list)


def feature_key(content_checksum: str, frame: str) -> str:
    """The bytes and the views of them. The name counts only as the views' seed."""
    return f"{content_checksum}-{view_seed(frame):x}"


def extract(job: Job, advance: Callable[[int], None]) -> Iterator[list[Extracted]]:
    """Yield results in parts, with at most one shard of frames decoded but not yet handed over."""
    engine = Engine(job.featurizer, job.compute)
    threads, shard = job.compute.thread_count, job.compute.shard_frames
    batch_frames = min(engine.batch_frames, shard // 2)
    ahead = min(3 * threads, shard // 2 // batch_frames)
    batches = batched(read_frames(job.source, job.frames), batch_frames)
    done: list[Extracted] = []
    for results in map_on_cores(lambda b: _extract_batch(b, job, engine), batches, threads, ahead):
        done += results
        advance(len(results))
        if len(done) + ahead * batch_frames > shard:
            yield done
            done = []
    yield done


def _extract_batch(payloads: list[Payload], job: Job, engine: Engine) -> list[Extracted]:
    results = [_prepare(payload, job) for payload in payloads]
    waiting = [pair for result in results for pair in result.crops]
    if waiting:
        grams = engine(np.concatenate([crops for _, crops in waiting]))
        ends = np.cumsum([len(crops) for _, crops in waiting])
        for (row, _), vectors in zip(waiting, np.split(grams, ends[:-1]), strict=True):
            row["grams"] = vectors.tobytes()
    for result in results:
        result.crops.clear()
    return results


def _prepare(payload: Payload, job: Job) -> Extracted:
    result = Extracted(payload.frame, payload_checksum(payload))
    key, seed = feature_key(result.checksum, payload.frame), view_seed(payload.frame)
    needs_features = key not in job.cached_features
    copies = None if key in job.cached_copies else job.copies
    if not needs_features and copies is None:
        return result
    facts, pixels = decode_frame(payload)
    views = job.featurizer.views
    if needs_features:
        result.features = {"key": key, **facts}
        if pixels is not None:
            result.crops.append((result.features, views.cut(pixels, seed)))
    if copies is not None and pixels is not None and not _is_surely_dropped(facts, job):
        result.copies = {"key": key}
        result.crops.append((result.copies, np.concatenate(copies(pixels, views, seed))))
    return result


def _is_surely_dropped(facts: dict[str, Any], job: Job) -> bool:
    return job.is_forecast and job.source.night == "drop" and facts["night"] > 0.75
