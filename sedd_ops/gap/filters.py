"""Telling a blur from ghosting, by the filter that turns one picture into another.

A lens blurs alike in every direction. Shifted copies make a lopsided filter, and no filter at all
removes noise or aliasing exactly.
"""

from typing import Literal

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sedd_ops.gap.pictures import EVERYWHERE

Shape = Literal["round", "lopsided"]

REACH = 3  # of the filters that are fitted, in thumbnail pixels
_OFFSETS = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]


def _round_filters() -> np.ndarray:
    """(taps, filters): rings, and two tilts, since a blur may also shift the picture a little."""
    down, across = _OFFSETS.reshape(2, -1, 1)
    radii = down**2 + across**2
    rings = radii == np.unique(radii)
    return np.hstack([rings, (radii == 1) * down, (radii == 1) * across]).astype(float)


_ROUND_FILTERS = _round_filters()


def fit_filter(new: np.ndarray, old: np.ndarray, cells: np.ndarray) -> Shape | None:
    """Whether a "round" or a "lopsided" filter makes the new picture of the old one, or none does.

    Only the marked cells count, unless they are few.
    """
    if min(new.shape) < 6 * REACH:
        return None
    step = 3 if new.size > 15_000 else 1 + (new.size > 5_000)
    inner = np.s_[REACH:-REACH:step, REACH:-REACH:step]
    marked = (cells if cells.mean() > 0.5 else EVERYWHERE).astype(np.uint8)
    chosen = cv2.resize(marked, new.shape[::-1], interpolation=cv2.INTER_NEAREST)[inner] > 0
    windows = sliding_window_view(old, _OFFSETS.shape[1:])[::step, ::step][chosen]
    taps, target = windows.reshape(len(windows), -1).astype(float), new[inner][chosen].astype(float)
    taps -= taps.mean(axis=0)
    target -= target.mean()
    products, wanted = taps.T @ taps, taps.T @ target

    def error(filters: np.ndarray) -> float:
        steadied = filters.T @ products @ filters + 1e-3 * np.eye(filters.shape[1])
        explained = wanted @ filters @ np.linalg.solve(steadied, wanted @ filters)
        return float(target @ target - explained) / len(target)

    least = error(np.eye(len(products)))
    # The thumbnails' own JPEG noise stays under this, and grows with their detail.
    if least > roughness(old) / 14:
        return None
    # Some of what more taps explain is chance.
    chance = len(products) / len(target)
    return "lopsided" if error(_ROUND_FILTERS) > (1.17 + 2 * chance) * least else "round"


def roughness(luma: np.ndarray) -> float:
    return float(np.diff(luma, axis=0).var() + np.diff(luma, axis=1).var())
