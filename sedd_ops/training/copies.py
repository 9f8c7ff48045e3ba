"""The altered copies of a frame that teach the head what to ignore and what to punish."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from sedd_ops.base.hashing import fingerprint, seed_from
from sedd_ops.style.views import Views
from sedd_ops.training import camera
from sedd_ops.training.damage import damage

COPIES_VERSION = 3  # part of the cache key: raise it when any copy's pixels change
_SMALLEST_SIDE = 16  # something is left of it after two resizes


class Copy(IntEnum):
    """The copies of one round, in order. All show the same parts of the scene."""

    BASE = 0
    RECODED = 1
    RESIZED = 2
    REGRADED = 3
    DAMAGED = 4
    WORSE = 5


INTACT = slice(Copy.BASE, Copy.DAMAGED)
STORED_OTHERWISE = slice(Copy.RECODED, Copy.REGRADED)
BROKEN = slice(Copy.DAMAGED, None)


@dataclass(frozen=True)
class TrainingCopies:
    """Two rounds of copies, each at new places in the frame, the second through another camera."""

    draw: int = 0  # another number gives other places, cameras and faults

    @property
    def id(self) -> str:
        return fingerprint("training copies", COPIES_VERSION, self.draw)

    @property
    def count(self) -> int:
        return 2 * len(Copy)

    def __call__(self, pixels: np.ndarray, views: Views, seed: int) -> np.ndarray:
        """uint8 (count, crops, size, size, 3)."""
        rounds = [
            _round(pixels, views, seed_from(seed, self.draw, new_camera), new_camera=new_camera)
            for new_camera in (False, True)
        ]
        return np.concatenate(rounds)


def _round(pixels: np.ndarray, views: Views, seed: int, *, new_camera: bool) -> np.ndarray:
    rng = np.random.default_rng([seed, 1])
    # Only the surroundings of each crop are altered, stacked into one strip: a whole frame would
    # cost more than the trunk does.
    zoom = np.exp(rng.uniform(-0.6, 0.6)) if new_camera and rng.random() < 0.7 else 1.0
    side = min(round(1.75 * views.size / zoom), *pixels.shape[:2])
    surroundings = replace(views, size=max(side, _SMALLEST_SIDE))
    strip = np.vstack(list(surroundings.cut(pixels, seed)))
    if new_camera:
        strip = _through_another_camera(strip, zoom, rng)

    def crops(strip: np.ndarray) -> np.ndarray:
        patches = np.array_split(strip, len(views.zones))
        return np.stack([views.cut(patch, seed)[zone] for zone, patch in enumerate(patches)])

    base = crops(strip)
    recoded = crops(camera.recode(strip, rng))
    smaller = camera.resize(strip, rng.uniform(0.58, 0.8), rng)
    resized = crops(camera.recode(smaller, rng) if rng.random() < 0.2 else smaller)
    regraded = camera.grade(np.vstack(list(base)), rng).reshape(base.shape)
    faults = rng.integers(2**63, size=len(base)).tolist()  # one a crop, for variety at no cost
    mild = rng.uniform(0, 0.5, len(base))
    damaged = [
        [damage(*arguments) for arguments in zip(base, strengths.tolist(), faults, strict=True)]
        for strengths in (mild, mild + rng.uniform(0.15, 0.5, len(base)))
    ]
    return np.stack([base, recoded, resized, regraded, *damaged])


def _through_another_camera(strip: np.ndarray, zoom: float, rng: np.random.Generator) -> np.ndarray:
    strip = camera.grade(camera.resize(strip, zoom, rng) if zoom != 1 else strip, rng)
    if rng.random() < 0.4:
        strip = camera.refocus(strip, rng)
    return camera.recode(strip, rng) if rng.random() < 0.4 else strip


TRAINING_COPIES = TrainingCopies()
