"""The altered copies of a frame that teach the head what to ignore and what to punish."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from sedd_ops.base.hashing import fingerprint, seed_from
from sedd_ops.style.views import Views
from sedd_ops.training import camera
from sedd_ops.training.damage import DISCOLOURING, FLATTENING, GHOSTING, damage

COPIES_VERSION = 9  # part of the cache key: raise it when any copy's pixels change
_WIDTHS = (320, 2400)  # of a frame through another camera
_SMALL_WIDTHS = (160, 480)
_SMALLEST_SIDE = 16  # something is left of it after two resizes


class Round(IntEnum):
    """How a frame is recorded before it is copied."""

    AS_IT_IS = 0
    OTHER_CAMERA = 1
    SMALL = 2


class Copy(IntEnum):
    """The copies of one round, in order. All show the same parts of the scene."""

    BASE = 0
    JPEG = 1
    H264 = 2
    RESIZED = 3
    REGRADED = 4
    REFOCUSED = 5
    GRAINY = 6
    SOFTENED = 7
    VEILED = 8
    POORLY_SEEN = 9
    # These three faults most easily pass for realism, so every round has each.
    GHOSTED = 10
    DISCOLOURED = 11
    FLATTENED = 12
    DAMAGED = 13  # by any fault
    WORSE = 14  # the same fault, stronger
    WORST = 15
    DAMAGED_TWICE = 16  # another fault, a veil or a codec on top of that
    DAMAGED_THRICE = 17


STORED_OTHERWISE = slice(Copy.JPEG, Copy.REGRADED)
INTACT = slice(Copy.BASE, Copy.SOFTENED)
VEILS = slice(Copy.SOFTENED, Copy.GHOSTED)
BROKEN = slice(Copy.GHOSTED, None)


@dataclass(frozen=True)
class TrainingCopies:
    """The copies of every round, each round at new places in the frame."""

    draw: int = 0  # another number gives other places, cameras and faults

    @property
    def id(self) -> str:
        return fingerprint("training copies", COPIES_VERSION, self.draw)

    @property
    def count(self) -> int:
        return len(Round) * len(Copy)

    def __call__(self, pixels: np.ndarray, views: Views, seed: int) -> np.ndarray:
        """uint8 (count, crops, size, size, 3)."""
        rounds = [
            _round(pixels, views, seed_from(seed, self.draw, int(kind)), kind) for kind in Round
        ]
        return np.concatenate(rounds)


def _round(pixels: np.ndarray, views: Views, seed: int, kind: Round) -> np.ndarray:
    rng = np.random.default_rng([seed, 1])
    strip = _surroundings(pixels, views, seed, kind, rng)

    def crops(strip: np.ndarray) -> np.ndarray:
        patches = np.array_split(strip, len(views.zones))
        return np.stack([views.cut(patch, seed)[zone] for zone, patch in enumerate(patches)])

    smaller = camera.resize(strip, rng.uniform(0.58, 0.8), rng)
    stored = [
        camera.jpeg(strip, int(rng.integers(60, 91))),
        camera.h264(strip, int(rng.integers(19, 29))),
        camera.recode(smaller, rng) if rng.random() < 0.2 else smaller,
    ]
    noise = camera.raw_sensor if rng.random() < 0.5 else camera.add_grain
    changes = (camera.grade, camera.refocus, noise, camera.soften, camera.veil, camera.poor_sight)
    changed = [change(strip, rng) for change in changes]
    damaged = [
        damage(strip, rng.random(), _seed(rng), GHOSTING),
        damage(strip, rng.random(), _seed(rng), DISCOLOURING),
        damage(strip, rng.uniform(0.05, 0.4), _seed(rng), FLATTENING),
        *_damage_in_steps(strip, rng),
    ]
    return np.stack([crops(copy) for copy in (strip, *stored, *changed, *damaged)])


def _surroundings(
    pixels: np.ndarray, views: Views, seed: int, kind: Round, rng: np.random.Generator
) -> np.ndarray:
    """What lies around each crop, stacked: to alter a whole frame costs more than the trunk."""
    zoom = 1.0
    if kind == Round.OTHER_CAMERA:
        pixels = camera.shrink(pixels, round(np.exp(rng.uniform(*np.log(_WIDTHS)))))
        zoom = np.exp(rng.uniform(-0.3, 0.7)) if rng.random() < 0.5 else 1.0
    elif kind == Round.SMALL:
        pixels = camera.sample(pixels, round(np.exp(rng.uniform(*np.log(_SMALL_WIDTHS)))), rng)
    side = min(round(1.6 * views.size / zoom), *pixels.shape[:2])
    strip = np.vstack(list(replace(views, size=max(side, _SMALLEST_SIDE)).cut(pixels, seed)))
    if kind == Round.OTHER_CAMERA:
        return _through_another_camera(strip, zoom, rng)
    if kind == Round.SMALL:
        strip = camera.grade(strip, rng)
        return camera.jpeg(strip, int(rng.integers(70, 96))) if rng.random() < 0.5 else strip
    return strip


def _damage_in_steps(strip: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    fault = _seed(rng)
    strengths = np.cumsum([rng.uniform(0, 0.3), *rng.uniform(0.1, 0.35, 2)]).tolist()
    steps = [damage(strip, strength, fault) for strength in strengths]
    for _ in range(2):
        if rng.random() < 0.25:
            hide = (camera.soften, camera.veil, camera.recode)[rng.integers(3)]
            steps.append(hide(steps[-1], rng))
        else:
            steps.append(damage(steps[-1], rng.random(), _seed(rng)))
    return steps


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _through_another_camera(strip: np.ndarray, zoom: float, rng: np.random.Generator) -> np.ndarray:
    strip = camera.grade(camera.resize(strip, zoom, rng) if zoom != 1 else strip, rng)
    chances = {
        camera.veil: 0.2,
        camera.soften: 0.04,
        camera.add_grain: 0.3,
        camera.raw_sensor: 0.2,
        camera.refocus: 0.4,
        camera.recode: 0.4,
    }
    for change, chance in chances.items():
        if rng.random() < chance:
            strip = change(strip, rng)
    return strip


TRAINING_COPIES = TrainingCopies()
