"""The changes to whole frames that validation scores. Training uses none of the damage."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import cv2
import numpy as np
import polars as pl
from PIL import Image

from sedd_ops.base.hashing import fingerprint
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.reading import read_pixels
from sedd_ops.gap.sets import FEWEST_FRAMES
from sedd_ops.studies.datasets import StudyDataset
from sedd_ops.style.views import Views, view_seed
from sedd_ops.training.camera import as_pixels, h264, jpeg
from sedd_ops.training.sample import capped

CHANGES_VERSION = 1  # part of the cache key: raise it when any change's pixels do
Change = Callable[[np.ndarray], np.ndarray]


def _two_thirds(pixels: np.ndarray) -> np.ndarray:
    size = [max(2 * side // 3, 1) for side in pixels.shape[1::-1]]
    return np.asarray(Image.fromarray(pixels).resize((size[0], size[1]), Image.Resampling.BICUBIC))


def _blur(pixels: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def _rng(pixels: np.ndarray) -> np.random.Generator:
    return np.random.default_rng(int(pixels[::16, ::16].sum()))


def _noise(pixels: np.ndarray) -> np.ndarray:
    return as_pixels(pixels + 30 * _rng(pixels).standard_normal(pixels.shape, np.float32))


def _stripes(pixels: np.ndarray) -> np.ndarray:
    return pixels * (np.arange(len(pixels)) % 8 < 6)[:, None, None]


def _mask(pixels: np.ndarray) -> np.ndarray:
    """Stands in for a segmentation mask: regions of like colour, each in one label colour."""
    regions = cv2.medianBlur(pixels, 15) // 64 @ np.array([16, 4, 1], np.uint8)
    return np.random.default_rng(0).integers(0, 256, (64, 3), np.uint8)[regions.astype(int)]


def _depth_map(pixels: np.ndarray) -> np.ndarray:
    """Stands in for a depth map: a grey ramp towards the horizon, with silhouettes on it."""
    ramp = np.linspace(230, 20, len(pixels), dtype=np.float32)[:, None]
    silhouettes = cv2.medianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), 15) // 64
    return cv2.cvtColor(as_pixels(ramp * (0.55 + 0.15 * silhouettes)), cv2.COLOR_GRAY2RGB)


def _lose_third(pixels: np.ndarray, third: int, colour: tuple[int, int, int]) -> np.ndarray:
    broken = pixels.copy()
    np.array_split(broken, 3)[third][:] = colour
    return broken


def _ghost(pixels: np.ndarray) -> np.ndarray:
    """An earlier frame that shows through, as when temporal anti-aliasing fails."""
    earlier = np.roll(pixels, (3, pixels.shape[1] // 50 + 1), axis=(0, 1))
    return cv2.addWeighted(pixels, 0.55, earlier, 0.45, 0)


def _lose_colour(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _alias(pixels: np.ndarray, step: int) -> np.ndarray:
    rows, columns = (np.arange(side) // step * step for side in pixels.shape[:2])
    return pixels[rows][:, columns]


def _band(pixels: np.ndarray, step: int) -> np.ndarray:
    return pixels // step * step + step // 2


def _smear(pixels: np.ndarray, passes: int) -> np.ndarray:
    for _ in range(passes):
        pixels = cv2.bilateralFilter(pixels, 7, 40, 3)
    return pixels


CODECS: dict[str, Change] = {"JPEG 75": partial(jpeg, quality=75), "H.264": partial(h264, crf=23)}
SIZES: dict[str, Change] = {"2/3 size": _two_thirds}
SOFTENING: dict[str, Change] = {"1-pixel blur": partial(_blur, sigma=1)}
DAMAGE: dict[str, Change] = {
    "heavy blur": partial(_blur, sigma=4),
    "heavy noise": _noise,
    "stripes": _stripes,
    "swapped channels": lambda pixels: pixels[..., ::-1],
    "ghosting": _ghost,
    "lost colour": _lose_colour,
    "haze": lambda pixels: as_pixels(pixels * np.float32(0.5) + 100),
    "inverted": lambda pixels: 255 - pixels,
    "blown exposure": lambda pixels: as_pixels(pixels * np.float32(4)),
    "flat": lambda pixels: np.full_like(pixels, 128),
    "static": lambda pixels: _rng(pixels).integers(0, 256, pixels.shape, np.uint8),
    "mask": _mask,
    "depth map": _depth_map,
    "broken sky": partial(_lose_third, third=0, colour=(255, 0, 255)),
    "broken road": partial(_lose_third, third=2, colour=(90, 90, 90)),
}
LADDERS: dict[str, dict[str, Change]] = {
    "aliasing": {f"aliasing {n}": partial(_alias, step=n) for n in (2, 3, 4)},
    "banding": {f"banding {n}": partial(_band, step=n) for n in (8, 16, 32)},
    "smearing": {f"smearing {n}": partial(_smear, passes=n) for n in (1, 3, 6)},
}
STEPS = {name: change for ladder in LADDERS.values() for name, change in ladder.items()}
CHANGES = CODECS | SIZES | SOFTENING | DAMAGE | STEPS | {"none": lambda pixels: pixels}
BREAKAGE = ("aliasing 3", "smearing 6", "banding 32")  # together, a badly broken build
SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)  # the steps of a blend or a mixture


@dataclass(frozen=True)
class ChangedFrames:
    """Copies of a frame, one for each named change."""

    names: tuple[str, ...]
    first: tuple[str, ...] = ()  # changes that every copy gets before its own

    @property
    def id(self) -> str:
        return fingerprint("changed frames", CHANGES_VERSION, self.names, *self.first)

    @property
    def count(self) -> int:
        return len(self.names)

    def __call__(self, pixels: np.ndarray, views: Views, seed: int) -> np.ndarray:
        pixels = np.ascontiguousarray(pixels)
        for name in self.first:
            pixels = CHANGES[name](pixels)
        return np.stack([views.cut(CHANGES[name](pixels), seed) for name in self.names])


@dataclass(frozen=True, eq=False)
class Blends:
    """Copies of a render, blended into its enhanced twin by each of SHARES."""

    raw: Dataset
    enhanced: str
    twins: dict[int, np.ndarray]  # by the seed of their views, which twins share
    id: str
    count = len(SHARES)

    def __call__(self, pixels: np.ndarray, views: Views, seed: int) -> np.ndarray:
        height, width = pixels.shape[:2]
        twin = cv2.resize(self.twins[seed], (width, height), interpolation=cv2.INTER_AREA)
        raw, enhanced = views.cut(pixels, seed), views.cut(twin, seed)
        return np.stack([as_pixels((1 - share) * raw + share * enhanced) for share in SHARES])


def find_blends(datasets: Sequence[StudyDataset], most_frames: int) -> list[Blends]:
    """Pair each enhanced dataset with the synthetic ones of its family, by file name."""
    found = []
    for raw, enhanced in product(datasets, datasets):
        if (raw.origin, enhanced.origin, raw.family) != ("synthetic", "enhanced", enhanced.family):
            continue
        sample = capped(_named_as_in(raw.dataset, enhanced.dataset), most_frames)
        twins = _named_as_in(enhanced.dataset, sample)
        if len(sample.frames) >= FEWEST_FRAMES:
            decoded = read_pixels(twins.source, twins.frames)
            pixels = {view_seed(frame): np.ascontiguousarray(twin) for frame, twin in decoded}
            key = fingerprint("blends", CHANGES_VERSION, sorted(twins.frames["checksum"]))
            found.append(Blends(sample, enhanced.name, pixels, key))
    return found


def _named_as_in(dataset: Dataset, other: Dataset) -> Dataset:
    """The frames whose file name occurs once in each of the two."""
    own, others = ([view_seed(frame) for frame in one.frames["frame"]] for one in (dataset, other))
    own_counts, other_counts = Counter(own), Counter(others)
    is_paired = [own_counts[name] == other_counts[name] == 1 for name in own]
    return dataset.with_frames(dataset.frames.filter(pl.Series(is_paired, dtype=pl.Boolean)))
