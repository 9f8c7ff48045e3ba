"""How much a frame looks like night, from a few physical cues.

Darkness alone says little, since many daytime sets are dark and so is many a broken build. A frame
has to pass three tests, which ask where its light comes from.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

_SIZE = (128, 72)
# Rows of that picture. The bonnet lies below them all.
_OVERHEAD, _SKY, _UPPER_HALF = slice(0, 4), slice(0, 24), slice(0, 36)
_ABOVE_ROAD, _HORIZON, _ROAD = slice(0, 54), slice(22, 54), slice(44, 63)
_SQUARE = np.ones((3, 3), np.uint8)
_RING = np.pad(np.zeros((7, 7), np.uint8), 1, constant_values=1)
_STRONGEST_TINT = 0.1
_SUNLIT_ROAD = 160
_DIMMEST_LAMP = 48
_DOUBTFUL_DAY = -1.0  # in log odds


class Cues(NamedTuple):
    """Levels are logarithms, so that a change of exposure is a shift."""

    overhead: float  # the level of blue along the top edge, where any open sky shows
    highlights: float  # the level of the brightest spots near the horizon
    tint: float  # lack of green: daylight runs from yellow to blue, and lamps stray from that
    headlights: float  # by how much the middle of the road outshines its sides
    road: float  # the level of the road's brightest quarter
    brightness: float
    backdrop: float  # the mean level of blue along the top edge, which one lit sign hardly moves
    sky: float  # the highest level of blue in a patch high up that is wider than a distant lamp
    lamps: float  # by how much the brightest spots exceed everything around them, 0 to 1
    low_lamps: float  # the same near the horizon, where gaps between leaves are rare


# Log odds of night, each as weights and an offset. benchmarks/night_fit.py prints them.
_TESTS = (
    # The light does not come from above.
    ({"overhead": -3.0, "highlights": 6.1, "tint": 24.7, "headlights": 4.2}, -18.6),
    # Lamps stand against a dark sky.
    ({"backdrop": -7.0, "lamps": 5.5, "low_lamps": 19.1}, 22.4),
    # The frame is no brighter than its lamps can explain.
    ({"brightness": -2.4, "sky": -1.0, "low_lamps": 17.3}, 14.6),
)


def night_score(pixels: np.ndarray) -> float:
    """From 0 for day to 1 for night. `pixels` is RGB, and small enough to be free of noise."""
    cues = measure_cues(pixels)
    results = [
        offset + sum(weight * getattr(cues, name) for name, weight in weights.items())
        for weights, offset in _TESTS
    ]
    # A soft minimum: the weakest test decides.
    evidence = -math.log(sum(math.exp(-result) for result in results))
    # A frame in which nothing shines may be a broken build, and lamps seldom light a road as the
    # sun does. Only its drive or its label can make such a frame night.
    if pixels.max() < _DIMMEST_LAMP or cues.road > _level(_SUNLIT_ROAD):
        evidence = min(evidence, _DOUBTFUL_DAY)
    return 1 / (1 + math.exp(-evidence))


def measure_cues(pixels: np.ndarray) -> Cues:
    small = _fill_black(cv2.resize(pixels, _SIZE, interpolation=cv2.INTER_AREA))
    red, green, blue = cv2.split(small)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    peak = cv2.max(cv2.max(red, green), blue)
    spots = cv2.subtract(peak, cv2.dilate(peak, _RING))
    road = grey[_ROAD]
    verges = (road[:, :24].mean() + road[:, -24:].mean()) / 2
    # A wrong white balance raises one of these and lowers the other.
    redness = _level(red.mean()) - _level(green.mean())
    sky_blueness = _top_level(blue[_UPPER_HALF], 0.1) - _top_level(grey[_UPPER_HALF], 0.1)
    return Cues(
        overhead=_top_level(blue[_OVERHEAD], 0.05),
        highlights=_level(_brightest(peak[_HORIZON], 6)),
        tint=min(_STRONGEST_TINT, max(-_STRONGEST_TINT, (2 * redness + sky_blueness) / 3)),
        headlights=_level(road[:, 40:-40].mean()) - _level(verges),
        road=_top_level(road, 0.25),
        brightness=_level(grey.mean()),
        backdrop=_level(blue[_OVERHEAD].mean()),
        sky=_level(cv2.erode(blue, _SQUARE)[_SKY].max()),
        lamps=_brightest(spots[_ABOVE_ROAD], 3) / 255,
        low_lamps=_brightest(spots[_HORIZON], 4) / 255,
    )


def _fill_black(pixels: np.ndarray) -> np.ndarray:
    """Gives pure black the colour of the brighter parts of its rim.

    A night sky fades into black, and stays dark. A sky that failed to render ends at lit things.
    """
    black = cv2.inRange(pixels, (0, 0, 0), (1, 1, 1))
    # The pixels next to it are a blend of both.
    hole = cv2.dilate(black, _SQUARE)
    rim = cv2.dilate(hole, _SQUARE) > hole
    if rim.any():
        pixels[black > 0] = np.quantile(pixels[rim], 0.85, axis=0)
    return pixels


def _level(value: float | np.number) -> float:
    return math.log(float(value) + 4)  # sensor noise hides differences below about 4


def _top_level(values: np.ndarray, share: float) -> float:
    """The level that the brightest `share` of the values reach."""
    return _level(_sorted(values)[-math.ceil(share * values.size)])


def _brightest(values: np.ndarray, count: int) -> float:
    return float(_sorted(values)[-count:].mean())


def _sorted(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=None, kind="stable")  # a radix sort, for bytes
