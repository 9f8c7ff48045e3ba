"""Changes to a build's pixels: faults that the gate must fail, and harmless ones that it must pass.

Each takes uint8 RGB pixels and a generator, and returns values that `apply` rounds to pixels.
"""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from sedd_ops.training.camera import jpeg

Change = Callable[[np.ndarray, Generator], np.ndarray]


def apply(change: Change, pixels: np.ndarray, rng: Generator) -> np.ndarray:
    changed = change(pixels, rng)
    if changed.dtype != np.uint8:
        changed = np.rint(np.clip(changed, 0, 255))
    return np.ascontiguousarray(changed, np.uint8)


def ghost(pixels: np.ndarray, _: Generator, shifts: tuple[tuple[int, int], ...]) -> np.ndarray:
    copies = [np.roll(pixels, shift, axis=(0, 1)) for shift in ((0, 0), *shifts)]
    return np.asarray(np.mean(copies, axis=0, dtype=np.float32))


def saturate(pixels: np.ndarray, _: Generator, factor: float) -> np.ndarray:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None].astype(np.float32)
    return grey + factor * (pixels - grey)


def blur(pixels: np.ndarray, _: Generator, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def noise(pixels: np.ndarray, rng: Generator, sigma: float) -> np.ndarray:
    return pixels + sigma * rng.standard_normal(pixels.shape, np.float32)


def alias(pixels: np.ndarray, _: Generator, step: int) -> np.ndarray:
    rows, columns = (np.arange(side) // step * step for side in pixels.shape[:2])
    return pixels[rows][:, columns]


def fill(pixels: np.ndarray, _: Generator, third: int, colour: tuple[int, ...]) -> np.ndarray:
    filled = pixels.copy()
    np.array_split(filled, 3)[third][:] = colour
    return filled


def other_traffic(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Up to four vehicle-sized pieces of the picture, moved near the horizon and repainted."""
    height, width = pixels.shape[:2]
    busy = pixels.copy()
    for _ in range(rng.integers(1, 5)):
        size = rng.uniform(0.06, 0.22)
        rows, columns = int(height * size), int(width * size * rng.uniform(0.6, 1))
        top = int(height * rng.uniform(0.45, 0.6))
        left, source = rng.integers(0, width - columns, 2)
        piece = pixels[height // 2 : height // 2 + rows, source : source + columns][:, ::-1]
        paint = rng.uniform(20, 220) * rng.uniform(0.6, 1.15, 3)
        busy[top : top + rows, left : left + columns] = 0.6 * piece + 0.4 * paint
    return busy


HARMLESS: dict[str, Change] = {
    "dithering": lambda pixels, rng: pixels + rng.integers(-1, 2, pixels.shape, np.int16),
    "2% brighter": lambda pixels, _: pixels * np.float32(1.02),
    "2% warmer": lambda pixels, _: pixels * np.array([1.02, 1, 0.98], np.float32),
    "other traffic": other_traffic,
}


def resample(pixels: np.ndarray, _: Generator, factor: int) -> np.ndarray:
    small = cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def bleed(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    planes[..., 1:] = np.roll(resample(planes, rng, 16), pixels.shape[1] // 25, axis=1)[..., 1:]
    return cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)


def wobble(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    grid = np.indices(pixels.shape[:2], np.float32)
    rows, columns = np.asarray(grid[0]), np.asarray(grid[1])
    sway = pixels.shape[1] / 100 * np.sin(rows / 4 + rng.uniform(0, 7))
    return cv2.remap(pixels, columns + sway, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)


def corrupt_blocks(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    rows, columns = np.indices(pixels.shape[:2]) // 16
    is_hit = rng.random((rows.max() + 1, columns.max() + 1)) < 0.15
    return np.where(is_hit[rows, columns, None], np.roll(pixels, (64, 96), (0, 1)), pixels)


def dither_coarsely(pixels: np.ndarray, _: Generator) -> np.ndarray:
    rows, columns = np.indices(pixels.shape[:2]) % 2
    offsets = np.array([[0, 32], [48, 16]])[rows, columns, None]
    return (pixels + offsets) // 64 * 64


def stretch_last_column(pixels: np.ndarray, _: Generator) -> np.ndarray:
    width = pixels.shape[1]
    return pixels[:, np.minimum(np.arange(width), 3 * width // 4)]


def compress(pixels: np.ndarray, _: Generator, quality: int) -> np.ndarray:
    return jpeg(pixels, quality)


def drag(pixels: np.ndarray, _: Generator) -> np.ndarray:
    """Motion blur that was meant for one object, applied up and down the whole frame."""
    return cv2.blur(pixels, (1, max(len(pixels) // 40, 5)))


def stripe(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    return pixels * rng.normal(1, 0.15, (1, pixels.shape[1], 1)).astype(np.float32)


def speckle(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    return np.where(rng.random(pixels.shape[:2])[..., None] < 0.02, np.uint8(0), pixels)


def outline(pixels: np.ndarray, _: Generator) -> np.ndarray:
    return np.where(cv2.Canny(pixels, 100, 200)[..., None] > 0, np.uint8(255), pixels)


def repeat_left_half(pixels: np.ndarray, _: Generator) -> np.ndarray:
    width = pixels.shape[1]
    return pixels[:, np.arange(width) % (width // 2)]


def shear(pixels: np.ndarray, _: Generator) -> np.ndarray:
    """What a wrong row stride does."""
    return np.stack([np.roll(row, number, axis=0) for number, row in enumerate(pixels)])


def bloom(pixels: np.ndarray, _: Generator) -> np.ndarray:
    return cv2.addWeighted(pixels, 0.8, cv2.GaussianBlur(pixels, (0, 0), 8), 0.7, 0)


# The gate's thresholds were chosen with these in view.
KNOWN_FAULTS: dict[str, Change] = {
    "ghosting, 3 pixels": partial(ghost, shifts=((0, 3), (0, -3))),
    "ghosting, 8 pixels": partial(ghost, shifts=((0, 8), (8, 0))),
    "colour lost": partial(saturate, factor=0),
    "red and blue swapped": lambda pixels, _: pixels[..., ::-1],
    "upside down": lambda pixels, _: pixels[::-1],
    "blur of 3 pixels": partial(blur, sigma=3),
    "haze": lambda pixels, _: pixels * np.float32(0.5) + 100,
    "half the exposure": lambda pixels, _: pixels // 2,
    "aliasing": partial(alias, step=2),
    "banding": lambda pixels, _: pixels // 16 * 16 + 8,
    "noise": partial(noise, sigma=15),
    "magenta sky": partial(fill, third=0, colour=(255, 0, 255)),
    "black sky": partial(fill, third=0, colour=(0, 0, 0)),
    "flat road": partial(fill, third=2, colour=(90, 90, 90)),
    "upscaled from a quarter": partial(resample, factor=4),
    "double exposure": lambda pixels, _: cv2.addWeighted(pixels, 0.7, pixels[:, ::-1], 0.3, 0),
    "YUV shown as RGB": lambda pixels, _: cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV),
    "colour bleeding": bleed,
    "wobble": wobble,
    "corrupt blocks": corrupt_blocks,
    "coarse dithering": dither_coarsely,
    "crushed shadows": lambda pixels, _: np.where(pixels < 70, 0, pixels),
    "last quarter smeared": stretch_last_column,
    "JPEG 8": partial(compress, quality=8),
}

# None of these shaped a threshold.
UNSEEN_FAULTS: dict[str, Change] = {
    "vertical smear": drag,
    "column stripes": stripe,
    "dead pixels": speckle,
    "wireframe edges": outline,
    "left half twice": repeat_left_half,
    "wrong row stride": shear,
    "runaway bloom": bloom,
    "red copied to green": lambda pixels, _: pixels[..., [0, 0, 2]],
    "overflow": lambda pixels, _: pixels + np.uint8(100),
    "eroded": lambda pixels, _: cv2.erode(pixels, np.ones((5, 5), np.uint8)),
}
