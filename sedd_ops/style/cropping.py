"""From a frame's bytes to its checksum, facts and crops.

Nothing here imports torch, so that the processes which feed a GPU start quickly.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl
import simplejpeg

from sedd_ops.base.parallel import batched, keep_freed_memory
from sedd_ops.datasets.facts import decode_frame, payload_checksum, preview_jpeg
from sedd_ops.datasets.reading import Payload, read_frames
from sedd_ops.datasets.source import Source
from sedd_ops.style.views import Views, view_seed

# They share one lookup in the cache, and each step runs faster when it is repeated at once.
FRAMES_AT_ONCE = 8
# A guess at what the night filter will drop. Where it is wrong, the frame is decoded once more.
_LIKELY_NIGHT = 0.75
_MIN_GPU_WIDTH = 1536  # the preview of a narrower JPEG costs as much as decoding it whole
_MAX_GPU_PIXELS = 10_000_000  # a GPU holds a batch of whole frames at once


class Copies(Protocol):
    """Altered versions of a frame's crops, for training and validation."""

    @property
    def id(self) -> str: ...

    @property
    def count(self) -> int: ...

    def __call__(self, pixels: np.ndarray, views: Views, seed: int) -> np.ndarray:
        """uint8 (count, crops, S, S, 3), a function of the arguments alone."""
        ...


class Keys(Protocol):
    """A table of the cache, or a plain set."""

    def intersection(self, keys: Sequence[str], /) -> Set[str]: ...


class JpegCrops(NamedTuple):
    """A sound 4:2:0 JPEG for a GPU to decode, and where to crop it."""

    content: bytes
    corners: np.ndarray  # (crops, 2): top and left


Row = dict[str, Any]


@dataclass
class Extracted:
    """A frame's new rows for the cache. Until a row has its vectors, it waits beside its crops."""

    frame: str
    checksum: str
    features: Row | None = None
    copies: Row | None = None
    crops: list[tuple[Row, np.ndarray]] = field(default_factory=list)
    jpegs: list[tuple[Row, JpegCrops]] = field(default_factory=list)


def feature_key(content_checksum: str, frame: str) -> str:
    """The key of a frame's bytes and the views of them. The name counts only as the views' seed."""
    return f"{content_checksum}-{view_seed(frame):x}"


@dataclass(frozen=True)
class Cropper:
    views: Views
    copies: Copies | None
    copies_night: bool  # whether frames that look like night get copies too
    cached_features: Keys
    cached_copies: Keys
    gpu_decodes_jpegs: bool = False

    def crop(self, payloads: Sequence[Payload]) -> list[Extracted]:
        """Decode the frames, except those of which the cache holds all that is wanted."""
        results = [Extracted(payload.frame, payload_checksum(payload)) for payload in payloads]
        keys = [feature_key(result.checksum, result.frame) for result in results]
        with_features = self.cached_features.intersection(keys)
        with_copies = self.cached_copies.intersection(keys)
        for payload, result, key in zip(payloads, results, keys, strict=True):
            copies = None if key in with_copies else self.copies
            if copies or key not in with_features:
                self._fill(result, payload, key, key not in with_features, copies)
        return results

    def read_and_crop(self, source: Source, frames: pl.DataFrame) -> list[Extracted]:
        """A worker process's task."""
        keep_freed_memory()
        groups = batched(read_frames(source, frames), FRAMES_AT_ONCE)
        return [result for payloads in groups for result in self.crop(payloads)]

    def _fill(
        self,
        result: Extracted,
        payload: Payload,
        key: str,
        needs_features: bool,
        copies: Copies | None,
    ) -> None:
        seed = view_seed(payload.frame)
        preview = None if copies else self._preview_for_gpu(payload)
        if preview:
            assert isinstance(payload.content, bytes)
            result.features = {"key": key, **preview}
            corners = self._corners(preview["height"], preview["width"], seed)
            result.jpegs.append((result.features, JpegCrops(payload.content, corners)))
            return
        facts, pixels = decode_frame(payload)
        if needs_features:
            result.features = {"key": key, **facts}
            if pixels is not None:
                result.crops.append((result.features, self.views.cut(pixels, seed)))
        if copies is not None and pixels is not None and self._is_worth_copying(facts):
            result.copies = {"key": key}
            result.crops.append((result.copies, np.concatenate(copies(pixels, self.views, seed))))

    def _preview_for_gpu(self, payload: Payload) -> Row | None:
        """The facts of a JPEG that the GPU can decode, or None for any other frame."""
        content = payload.content
        if not (self.gpu_decodes_jpegs and isinstance(content, bytes) and content):
            return None
        try:
            height, width, _, subsampling = simplejpeg.decode_jpeg_header(content)
        except ValueError:
            return None
        is_large = width >= _MIN_GPU_WIDTH and height >= self.views.size
        fits = is_large and height * width <= _MAX_GPU_PIXELS
        # The hardware reads only baseline files, which have this frame header.
        is_baseline = b"\xff\xc0\0\x11\x08" + height.to_bytes(2) + width.to_bytes(2) in content
        if not (fits and is_baseline and subsampling == "420"):
            return None
        facts: Row | None = preview_jpeg(payload)
        # At night, noise is clipped at black, and the GPU cannot work out the colour beneath it.
        return facts if facts and facts["night"] <= _LIKELY_NIGHT else None

    def _corners(self, height: int, width: int, seed: int) -> np.ndarray:
        shares = self.views.boxes(height, width, seed)[:, :2]
        return np.rint(shares * [height, width]).astype(int)

    def _is_worth_copying(self, facts: Row) -> bool:
        return self.copies_night or facts["night"] <= _LIKELY_NIGHT
