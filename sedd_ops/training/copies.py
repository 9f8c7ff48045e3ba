"""The altered copies of a frame that teach the head what to ignore and what to punish."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from sedd_ops.hashing import fingerprint, seed_from
from sedd_ops.style.views import Views
from sedd_ops.training import camera
from sedd_ops.training.damage import damage

COPIES_VERSION = 1  # part of the cache key: raise it when any copy's pixels change


class Copy(IntEnum):
    """The copies of one round, in order. All show the same parts of the scene."""

    BASE = 0
    RECODED = 1
    REGRADED = 2
    DAMAGED = 3
    WORSE = 4


@dataclass(frozen=True)
class TrainingCopies:
    """Rounds of copies. Each looks at new places, and every other one through another camera."""

    rounds: int

    @property
    def id(self) -> str:
        return fingerprint("training copies", COPIES_VERSION, self.rounds)

    @property
    def count(self) -> int:
        return self.rounds * len(Copy)

    def __call__(self, pixels: np.ndarray, views: Views, seed: int) -> np.ndarray:
        """uint8 (count, crops, size, size, 3)."""
        rounds = [
            _round(pixels, views, seed_from(seed, number), new_camera=number % 2 == 1)
            for number in range(self.rounds)
        ]
        return np.concatenate(rounds)


def _round(pixels: np.ndarray, views: Views, seed: int, *, new_camera: bool) -> np.ndarray:
    rng = np.random.default_rng([seed, 1])
    # Only the surroundings of each crop are altered, stacked into one strip: a whole frame would
    # cost more than the trunk does.
    zoom = np.exp(rng.uniform(-0.6, 0.6)) if new_camera and rng.random() < 0.7 else 1.0
    surroundings = replace(views, size=min(round(1.75 * views.size / zoom), *pixels.shape[:2]))
    strip = np.vstack(list(surroundings.cut(pixels, seed)))
    if new_camera:
        strip = _through_another_camera(strip, zoom, rng)

    def crops(strip: np.ndarray) -> np.ndarray:
        patches = np.array_split(strip, len(views.zones))
        return np.stack([views.cut(patch, seed)[zone] for zone, patch in enumerate(patches)])

    base = crops(strip)
    recoded = crops(_stored_otherwise(strip, rng))
    regraded = camera.grade(np.vstack(list(base)), rng).reshape(base.shape)
    faults = rng.integers(2**63, size=len(base)).tolist()  # one a crop, for variety at no cost
    mild = rng.uniform(0, 0.5, len(base))
    damaged = [
        [damage(*arguments) for arguments in zip(base, strengths.tolist(), faults, strict=True)]
        for strengths in (mild, mild + rng.uniform(0.15, 0.5, len(base)))
    ]
    return np.stack([base, recoded, regraded, *damaged])


def _through_another_camera(strip: np.ndarray, zoom: float, rng: np.random.Generator) -> np.ndarray:
    strip = camera.grade(camera.resize(strip, zoom, rng) if zoom != 1 else strip, rng)
    if rng.random() < 0.4:
        strip = camera.refocus(strip, rng)
    return camera.recode(strip, rng) if rng.random() < 0.4 else strip


def _stored_otherwise(strip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    choice = rng.random()
    if choice < 0.5:
        strip = camera.resize(strip, rng.uniform(0.58, 0.8), rng)
    return camera.recode(strip, rng) if choice > 0.4 else strip


TRAINING_COPIES = TrainingCopies(rounds=2)
