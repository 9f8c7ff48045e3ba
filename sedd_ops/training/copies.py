"""The altered copies of a frame that teach the head what to ignore and what to punish."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from sedd_ops.base.hashing import fingerprint, seed_from
from sedd_ops.style.views import Views
from sedd_ops.training import camera
from sedd_ops.training.damage import damage

COPIES_VERSION = 8  # part of the cache key: raise it when any copy's pixels change
ROUNDS = 2
_WIDTHS = (320, 2400)  # of a frame through another camera
_SMALLEST_SIDE = 16  # something is left of it after two resizes


class Copy(IntEnum):
    """The copies of one round, in order. All show the same parts of the scene."""

    BASE = 0
    JPEG = 1
    H264 = 2
    RESIZED = 3
    REGRADED = 4
    REFOCUSED = 5
    GRAINY = 6
    VEILED = 7
    DAMAGED = 8
    WORSE = 9  # the same fault, stronger
    DAMAGED_AGAIN = 10  # another fault, a veil or a codec on top of that


STORED_OTHERWISE = slice(Copy.JPEG, Copy.REGRADED)
OTHER_CAMERA = slice(Copy.REGRADED, Copy.VEILED)
INTACT = slice(Copy.BASE, Copy.VEILED)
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
        return ROUNDS * len(Copy)

    def __call__(self, pixels: np.ndarray, views: Views, seed: int) -> np.ndarray:
        """uint8 (count, crops, size, size, 3)."""
        rounds = [
            _round(pixels, views, seed_from(seed, self.draw, new_camera), new_camera=new_camera)
            for new_camera in (False, True)
        ]
        return np.concatenate(rounds)


def _round(pixels: np.ndarray, views: Views, seed: int, *, new_camera: bool) -> np.ndarray:
    rng = np.random.default_rng([seed, 1])
    if new_camera:
        pixels = camera.shrink(pixels, round(np.exp(rng.uniform(*np.log(_WIDTHS)))))
    # Only the surroundings of each crop are altered, stacked into one strip: a whole frame would
    # cost more than the trunk does.
    zoom = np.exp(rng.uniform(-0.3, 0.7)) if new_camera and rng.random() < 0.5 else 1.0
    side = min(round(1.75 * views.size / zoom), *pixels.shape[:2])
    surroundings = replace(views, size=max(side, _SMALLEST_SIDE))
    strip = np.vstack(list(surroundings.cut(pixels, seed)))
    if new_camera:
        strip = _through_another_camera(strip, zoom, rng)

    def crops(strip: np.ndarray) -> np.ndarray:
        patches = np.array_split(strip, len(views.zones))
        return np.stack([views.cut(patch, seed)[zone] for zone, patch in enumerate(patches)])

    base = crops(strip)
    smaller = camera.resize(strip, rng.uniform(0.58, 0.8), rng)
    stored = [
        camera.jpeg(strip, int(rng.integers(60, 91))),
        camera.h264(strip, int(rng.integers(19, 29))),
        camera.recode(smaller, rng) if rng.random() < 0.2 else smaller,
    ]
    # From here on each crop gets its own draw, for variety at no cost.
    changes = (camera.grade, camera.refocus, camera.add_grain, camera.veil)
    changed = [[change(crop, rng) for crop in base] for change in changes]
    damaged = np.stack([_damage_in_steps(crop, rng) for crop in base], axis=1)
    return np.stack([base, *map(crops, stored), *changed, *damaged])


def _damage_in_steps(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    fault, other_fault = rng.integers(2**63, size=2).tolist()
    mild = rng.uniform(0, 0.5)
    worse = damage(crop, mild + rng.uniform(0.15, 0.5), fault)
    if rng.random() < 0.35:
        again = (camera.veil, camera.veil, camera.recode)[rng.integers(3)](worse, rng)
    else:
        again = damage(worse, rng.random(), other_fault)
    return np.stack([damage(crop, mild, fault), worse, again])


def _through_another_camera(strip: np.ndarray, zoom: float, rng: np.random.Generator) -> np.ndarray:
    strip = camera.grade(camera.resize(strip, zoom, rng) if zoom != 1 else strip, rng)
    chances = {
        camera.veil: 0.15,
        camera.add_grain: 0.3,
        camera.demosaic: 0.2,
        camera.refocus: 0.4,
        camera.recode: 0.4,
    }
    for change, chance in chances.items():
        if rng.random() < chance:
            strip = change(strip, rng)
    return strip


TRAINING_COPIES = TrainingCopies()
