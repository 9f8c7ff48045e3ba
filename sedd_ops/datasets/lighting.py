"""How much a frame looks like night, from a few physical cues.

Darkness alone says little, since many daytime sets are dark. What marks night is a dark sky
together with lamps: small spots far brighter than their surroundings.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

_SIZE = (128, 72)
_SKY, _LAMPS, _GROUND = slice(0, 36), slice(0, 48), slice(36, 63)  # the bonnet lies below
_BRIGHTEST_NIGHT = 115
_STRONGEST_TINT = 0.1


class Cues(NamedTuple):
    """Levels are logarithms, so that a change of exposure is a shift."""

    brightness: float
    sky: float  # the level of the brightest tenth of the upper half
    lamps: float  # by how much the brightest spots exceed their surroundings, 0 to 1
    tint: float  # lack of green: daylight runs from yellow to blue, and lamps stray from that
    shadows: float  # sunlight makes the ground uneven


# A logistic regression, rounded. docs/datasets.md says what it was fitted to.
_WEIGHTS = Cues(brightness=-6.6, sky=-3.4, lamps=18.4, tint=38.3, shadows=-7.6)
_OFFSET = 35.1


def night_score(pixels: np.ndarray) -> float:
    """From 0 for day to 1 for night. `pixels` is RGB, and small enough to be free of noise."""
    cues = measure_cues(pixels)
    evidence = _OFFSET + float(np.dot(_WEIGHTS, cues))
    # No colour cast or glare makes night of a bright frame.
    evidence = min(evidence, 20 * (_level(_BRIGHTEST_NIGHT) - cues.brightness))
    return 1 / (1 + math.exp(-evidence))


def measure_cues(pixels: np.ndarray) -> Cues:
    small = cv2.resize(pixels, _SIZE, interpolation=cv2.INTER_AREA)
    red, green, blue = cv2.split(small)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    peak = cv2.max(cv2.max(red, green), blue)
    # Pure black is a border or a sky that failed to render, and is not evidence of darkness.
    lit = peak > 1
    upper = lit[_SKY] if lit[_SKY].mean() > 0.1 else np.ones_like(lit[_SKY])
    sky = _level(_brightest_tenth(grey[_SKY][upper]))
    # A wrong white balance raises one of these and lowers the other.
    sky_blueness = _level(_brightest_tenth(blue[_SKY][upper])) - sky
    redness = _level(red.mean()) - _level(green.mean())
    spots = cv2.subtract(peak, cv2.blur(peak, (21, 21)))[_LAMPS]
    return Cues(
        brightness=_level(grey.sum() / max(1, lit.sum())),
        sky=sky,
        lamps=float(np.sort(spots, axis=None, kind="stable")[-6:].mean()) / 255,
        tint=min(_STRONGEST_TINT, max(-_STRONGEST_TINT, (2 * redness + sky_blueness) / 3)),
        shadows=float(np.log(grey[_GROUND] + np.float32(8)).std()),
    )


def _level(value: float) -> float:
    return math.log(value + 4)  # sensor noise hides differences below about 4


def _brightest_tenth(values: np.ndarray) -> float:
    return float(np.sort(values, kind="stable")[len(values) * 9 // 10])
