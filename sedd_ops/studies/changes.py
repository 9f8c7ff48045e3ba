"""The changes to whole frames that validation scores. Training uses none of the damage."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from PIL import Image

from sedd_ops.base.hashing import fingerprint
from sedd_ops.style.views import Views
from sedd_ops.training.camera import as_pixels, h264, jpeg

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
CHANGES = CODECS | SIZES | SOFTENING | DAMAGE | STEPS


@dataclass(frozen=True)
class ChangedFrames:
    """Copies of a frame, one for each named change."""

    names: tuple[str, ...]

    @property
    def id(self) -> str:
        return fingerprint("changed frames", CHANGES_VERSION, self.names)

    @property
    def count(self) -> int:
        return len(self.names)

    def __call__(self, pixels: np.ndarray, views: Views, seed: int) -> np.ndarray:
        pixels = np.ascontiguousarray(pixels)
        return np.stack([views.cut(CHANGES[name](pixels), seed) for name in self.names])
