"""What the reports show of single frames. Whatever is no longer at hand comes as None."""

import base64
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol

import cv2
import numpy as np
import polars as pl
import simplejpeg

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.reports.originals import Originals, Product
from sedd_ops.style.compute import Compute
from sedd_ops.style.views import Views, view_seed

if TYPE_CHECKING:
    from sedd_ops.style.engine import Engine
    from sedd_ops.style.model import StyleModel
    from sedd_ops.style.store import FeatureStore

PAGE_BYTES = 7_500_000
LONGEST_SIDE = 2048
# The pixels in all the tiles of one frame. Below this range tiles overlap, and above it they
# leave gaps, so that a map costs about the same for any frame.
TILED_PIXELS = (900_000, 2_200_000)


class Crops(NamedTuple):
    """Square parts of frames. The leading axes are (frames, crops) or (rows, columns)."""

    boxes: np.ndarray  # (..., 4): top, left, bottom and right, as shares of the frame
    grams: np.ndarray
    embeddings: np.ndarray


class Pictures(Protocol):
    """Each method answers with one entry per frame, unless it says otherwise."""

    def thumbnails(self, dataset: str, frames: Sequence[str]) -> list[bytes | None]:
        """Small JPEGs."""

    def whole(self, dataset: str, frames: Sequence[str]) -> list[bytes | None]:
        """JPEGs at the frames' own size, up to `LONGEST_SIDE`."""

    def patches(self, dataset: str, frames: Sequence[str], boxes: np.ndarray) -> list[bytes | None]:
        """PNGs of the very pixels in one box of each frame."""

    def crops(self, dataset: str, frames: Sequence[str]) -> Crops | None:
        """The crops that were scored, of all these frames together."""

    def tiles(self, dataset: str, frames: Sequence[str]) -> list[Crops | None]:
        """Grids of crops over the whole frames."""

    def local_gaps(self, offsets: np.ndarray) -> np.ndarray:
        """How unreal each crop is, from its embedding less the reference's centre."""

    def locations(self, dataset: str, frames: Sequence[str]) -> list[str]:
        """Full paths or URLs, or the frames' names where the dataset's place is unknown."""

    def dropped_as_night(self, dataset: str) -> list[str]:
        """The names of all frames that the night filter left out."""


class CachedPictures:
    """Pictures from the cache, and from the files for the few frames that are shown large."""

    def __init__(
        self, store: "FeatureStore", model: "StyleModel", find: Callable[[str], Dataset | None]
    ) -> None:
        """`find` gives None where only embeddings are at hand, as in a frozen reference."""
        self._store = store.cached_only()
        self._model = model
        self._find = find
        self._originals = Originals(store.cache_dir, store.compute.thread_count)

    def thumbnails(self, dataset: str, frames: Sequence[str]) -> list[bytes | None]:
        rows = self._rows(dataset, frames)
        return [None] * len(frames) if rows is None else self._store.thumbnails(rows.table)

    def whole(self, dataset: str, frames: Sequence[str]) -> list[bytes | None]:
        return self._made(dataset, frames, [_Whole()] * len(frames))

    def patches(self, dataset: str, frames: Sequence[str], boxes: np.ndarray) -> list[bytes | None]:
        return self._made(dataset, frames, [_Patch(tuple(box)) for box in boxes.tolist()])

    def crops(self, dataset: str, frames: Sequence[str]) -> Crops | None:
        rows = self._rows(dataset, frames)
        if rows is None:
            return None
        featurizer = self._model.featurizer
        try:
            grams = self._store.with_featurizer(featurizer).grams(rows)
        except SeddError:  # the cache was deleted
            return None
        boxes = [
            featurizer.views.boxes(height, width, view_seed(frame))
            for frame, height, width in rows.table.select("frame", "height", "width").iter_rows()
        ]
        return Crops(np.stack(boxes), grams, self._model.embed_crops(grams))

    def tiles(self, dataset: str, frames: Sequence[str]) -> list[Crops | None]:
        rows = self._rows(dataset, frames)
        if rows is None:
            return [None] * len(frames)
        featurizer = self._model.featurizer
        sizes = rows.table.select("height", "width").rows()
        grids = [tile_grid(featurizer.views.size, *size) for size in sizes]
        products = [_TileGrams(featurizer.id, views, lambda: self._engine) for views, _ in grids]
        found: list[Crops | None] = []
        made = self._originals.get(rows, products)
        for content, (height, width), (views, shape) in zip(made, sizes, grids, strict=True):
            if content is None:
                found.append(None)
                continue
            grams = np.frombuffer(content, np.float16).reshape(*shape, -1)
            boxes = views.boxes(height, width, seed=0).reshape(*shape, 4)
            found.append(Crops(boxes, grams, self._embed_tiles(grams)))
        return found

    def local_gaps(self, offsets: np.ndarray) -> np.ndarray:
        def gap(offset: np.ndarray) -> float:
            # A camera is the same all over a frame. In one crop its part mostly tells the content.
            parts = self._model.split_gap(offset)
            return parts["rendering"] + parts["damage"] if parts else float(np.linalg.norm(offset))

        return np.apply_along_axis(gap, -1, offsets)

    def locations(self, dataset: str, frames: Sequence[str]) -> list[str]:
        rows = self._rows(dataset, frames)
        return list(frames) if rows is None else self._originals.addresses(rows)

    def dropped_as_night(self, dataset: str) -> list[str]:
        found = self._find(dataset)
        if found is None:
            return []
        return found.table.filter(excluded="night", blank=False)["frame"].to_list()

    @cached_property
    def _engine(self) -> "Engine":
        from sedd_ops.style.engine import Engine

        # A few hundred crops are not worth a GPU's start, and with Dask there may be none here.
        return Engine(self._model.featurizer, Compute(device="cpu"))

    def _made(
        self, dataset: str, frames: Sequence[str], products: Sequence[Product]
    ) -> list[bytes | None]:
        rows = self._rows(dataset, frames)
        return [None] * len(frames) if rows is None else self._originals.get(rows, products)

    def _embed_tiles(self, grams: np.ndarray) -> np.ndarray:
        """(rows, columns, 2080) to (rows, columns, 64).

        The head judges a crop beside others. Among all tiles a small fault is overlooked, and
        among its four neighbours a clear sky looks broken, so a tile gets the mean of both.
        """
        rows, columns, values = grams.shape
        padded = np.pad(grams, [(1, 1), (1, 1), (0, 0)], mode="reflect")
        around = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
        groups = np.stack([grams, *around], axis=2).reshape(rows * columns, -1, values)
        among_neighbours = self._model.embed_crops(groups)[:, 0]
        among_all = self._model.embed_crops(grams.reshape(1, -1, values))[0]
        return ((among_neighbours + among_all) / 2).reshape(rows, columns, -1)

    def _rows(self, dataset: str, frames: Sequence[str]) -> Dataset | None:
        found = self._find(dataset) if frames else None
        if found is None:
            return None
        wanted = pl.DataFrame({"frame": frames}, schema={"frame": pl.String})
        rows = wanted.join(found.table, on="frame", maintain_order="left")
        # A frozen reference may share its name with a dataset that holds other frames.
        return found.with_frames(rows) if len(rows) == len(frames) else None


def tile_grid(size: int, height: int, width: int) -> tuple[Views, tuple[int, int]]:
    """Views that tile a frame from edge to edge, and their numbers of rows and columns."""
    area = height * width
    stride = max(size * np.sqrt(area / np.clip(area, *TILED_PIXELS)), size / 3)
    rows, columns = (1 + int(np.ceil(max(side - size, 0) / stride)) for side in (height, width))
    tops, lefts = (np.linspace(0, 1, count).tolist() for count in (rows, columns))
    zones = tuple(((top, top), (left, left)) for top in tops for left in lefts)
    return Views(size, zones), (rows, columns)


class _Whole:
    id = ("whole", LONGEST_SIDE)

    def make(self, pixels: np.ndarray) -> bytes:
        scale = LONGEST_SIDE / max(pixels.shape)
        if scale < 1:
            size = [max(round(side * scale), 1) for side in pixels.shape[1::-1]]
            pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        return simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality=85)


@dataclass(frozen=True)
class _Patch:
    id: tuple[float, ...]  # its box

    def make(self, pixels: np.ndarray) -> bytes:
        top, left, bottom, right = np.rint(np.multiply(self.id, pixels.shape[:2] * 2)).astype(int)
        return cv2.imencode(".png", pixels[top:bottom, left:right, ::-1])[1].tobytes()


@dataclass(frozen=True)
class _TileGrams:
    featurizer_id: str
    views: Views
    engine: Callable[[], "Engine"]  # built only when something is not cached

    @property
    def id(self) -> tuple[str, str]:
        return self.featurizer_id, fingerprint(self.views.zones)

    def make(self, pixels: np.ndarray) -> bytes:
        return self.engine()(self.views.cut(pixels, seed=0)).tobytes()


@dataclass(frozen=True)
class Shown:
    """A frame, or a patch of one, on a page."""

    dataset: str
    frame: str
    location: str
    url: str | None


class Album:
    """Hands out one page's pictures as data URLs, and stops when the page would grow too large."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures
        self._room = PAGE_BYTES

    def thumbnails(
        self, dataset: str, frames: Sequence[str], only: Container[int] | None = None
    ) -> list[Shown]:
        """With `only`, the frames at other positions get no picture."""
        found = enumerate(self._pictures.thumbnails(dataset, frames))
        chosen = [one if only is None or i in only else None for i, one in found]
        return self._shown(dataset, frames, chosen)

    def large(self, dataset: str, frames: Sequence[str]) -> list[Shown]:
        """Whole frames while they take no more than half of the room, and else thumbnails."""
        chosen, left = [], self._room // 2
        small = self._pictures.thumbnails(dataset, frames)
        for whole, thumbnail in zip(self._pictures.whole(dataset, frames), small, strict=True):
            fits = whole is not None and len(whole) <= left
            chosen.append(whole if fits else thumbnail)
            left -= len(chosen[-1] or b"")
        return self._shown(dataset, frames, chosen)

    def patches(self, dataset: str, frames: Sequence[str], boxes: np.ndarray) -> list[Shown]:
        return self._shown(dataset, frames, self._pictures.patches(dataset, frames, boxes))

    def url(self, picture: bytes | None) -> str | None:
        if not picture:
            return None
        kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
        url = f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
        if len(url) > self._room:
            return None
        self._room -= len(url)
        return url

    def _shown(
        self, dataset: str, frames: Sequence[str], pictures: Sequence[bytes | None]
    ) -> list[Shown]:
        described = zip(frames, self._pictures.locations(dataset, frames), pictures, strict=True)
        return [Shown(dataset, frame, where, self.url(one)) for frame, where, one in described]


def evenly(count: int, most: int) -> list[int]:
    """At most `most` positions, spread over `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
