"""What kind of picture some pixels are: a photo, or one of a renderer's other passes."""

from enum import StrEnum

import cv2
import numpy as np


class Look(StrEnum):
    """In the order of how likely each is to be what a camera was meant to show."""

    PHOTO = "photo"
    GREY = "grey"  # a photo without colour, or a pass such as ambient occlusion
    FLAT = "flat"  # even areas in natural colours: a mask, or a render without textures
    BLANK = "blank"
    MASK = "mask"
    FALSE_COLOUR = "false colour"  # depth, flow or the like, coded as colours
    DEPTH = "depth"
    NORMALS = "normals"


def is_blank(pixels: np.ndarray) -> bool:
    return bool(cv2.meanStdDev(pixels)[1].max() < 1.5)


def is_grey(pixels: np.ndarray) -> bool:
    red, green, blue = cv2.split(pixels)
    colour = cv2.max(cv2.absdiff(red, green), cv2.absdiff(green, blue))
    return bool(np.count_nonzero(colour > 2) <= colour.size / 1000)


def look_of(pixels: np.ndarray) -> Look:
    """`pixels` is RGB, and not smoothed by resizing: noise and texture are the evidence."""
    if is_blank(pixels):
        return Look.BLANK
    is_flat = _flat_share(pixels) > 0.6
    if is_grey(pixels):
        if is_flat:
            return Look.MASK
        return Look.DEPTH if _textured_share(pixels) < 0.08 else Look.GREY
    if _holds_unit_vectors(pixels):
        return Look.NORMALS
    # In a photo, light and shade move the three channels together. Lamps at night do not, and
    # neither does heavy noise, so the picture must also be bright and smooth.
    colour_change = _colour_change(pixels)
    if is_flat:
        return Look.MASK if colour_change > 0.6 else Look.FLAT
    if colour_change > 0.75 and pixels.max(axis=2).mean() > 80 and _has_smooth_channel(pixels):
        return Look.FALSE_COLOUR
    return Look.PHOTO


def is_same_picture(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether they differ only by their size and codec."""
    small = [cv2.resize(pixels, (32, 18), interpolation=cv2.INTER_AREA) for pixels in (one, other)]
    return bool(cv2.absdiff(*small).mean() < 2.5)


def is_drawn_over(copy: np.ndarray, original: np.ndarray) -> bool:
    """Whether `copy` is `original` with boxes, lines or labels in pure colours."""
    if copy.shape != original.shape:
        return False
    difference = cv2.absdiff(copy, original).max(axis=2)
    drawn = difference > 60
    if not drawn.any() or np.mean(difference <= 8) < 0.7:
        return False
    vivid_in_copy = np.mean(np.ptp(copy[drawn], axis=1) > 100)
    return bool(vivid_in_copy > 0.5 > np.mean(np.ptp(original[drawn], axis=1) > 100))


def _flat_share(pixels: np.ndarray) -> float:
    """The share of pixels that equal one nearby. Clipped black and white do so in photos too."""
    here, nearby = pixels[:-4, :-4], pixels[4:, 4:]
    is_equal = (here == nearby).all(axis=2)
    is_exposed = (here.max(axis=2) > 12) & (here.min(axis=2) < 243)
    if not is_exposed.any():  # a binary mask, a map of small class numbers, or a dark photo
        return float(np.mean(is_equal)) if is_equal.size else 0.0
    return float(np.mean(is_equal[is_exposed]))


def _textured_share(grey: np.ndarray) -> float:
    """The share of pixels with fine detail, which is neither an even slope nor an outline."""
    detail = np.abs(cv2.Laplacian(grey[..., 1], cv2.CV_16S))
    return float(np.mean((detail > 2) & (detail <= 16)))


def _holds_unit_vectors(pixels: np.ndarray) -> bool:
    colours = pixels[::4, ::4].reshape(-1, 3)
    colours = colours[np.ptp(colours, axis=1) > 20]  # the sky has no normal, and is grey or black
    if len(colours) < pixels[::4, ::4, 0].size / 3:
        return False
    lengths = np.linalg.norm(colours / 127.5 - 1, axis=1)
    return bool(np.mean(np.abs(lengths - 1) < 0.06) > 0.8)


def _colour_change(pixels: np.ndarray) -> float:
    """How much colour changes from place to place, relative to brightness."""
    small = cv2.resize(pixels, (160, 90), interpolation=cv2.INTER_AREA).astype(np.float32)
    steps = np.concatenate([np.diff(small, axis=axis).reshape(-1, 3) for axis in (0, 1)])
    brightness = steps.mean(axis=1, keepdims=True)
    return float(np.abs(steps - brightness).mean() / (np.abs(brightness).mean() + 1e-6))


def _has_smooth_channel(pixels: np.ndarray) -> bool:
    steps = np.abs(np.diff(pixels[::4].astype(np.int16), axis=1))
    return bool(steps.size and np.median(steps, axis=(0, 1)).min() <= 1)
