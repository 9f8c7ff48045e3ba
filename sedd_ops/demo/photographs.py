"""Stand-ins for real footage: pans across the photographs that scikit-image ships."""

from collections.abc import Iterator

import numpy as np
from skimage import data

HEIGHT, WIDTH = 224, 320


def photographs() -> dict[str, np.ndarray]:
    """Public domain or CC0, except the motorcycle, which is from the Middlebury stereo data."""
    left, right, _ = data.stereo_motorcycle()
    return {
        "astronaut": data.astronaut(),
        "cat": data.chelsea(),
        "coffee": data.coffee(),
        "motorcycle-left": left[:, :370],
        "motorcycle-right": right[:, 370:],
        "rocket": data.rocket(),
    }


def pan(photograph: np.ndarray, frames: int, seed: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    for _ in range(frames):
        top, left = rng.integers(np.subtract(photograph.shape[:2], (HEIGHT - 1, WIDTH - 1)))
        yield photograph[top : top + HEIGHT, left : left + WIDTH]
