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
    POINTS = "points or lines"  # on black: lidar, a map, edges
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
    is_flat = _flat_share(pixels) > 0.6
    if is_blank(pixels):
        has_classes = is_flat and pixels.max() < 12 and cv2.meanStdDev(pixels)[1].max() > 0.2
        return Look.MASK if has_classes else Look.BLANK
    if _is_drawn_on_black(pixels):
        return Look.POINTS
    if is_grey(pixels):
        if is_flat:
            return Look.MASK
        return Look.DEPTH if _is_smooth(pixels[..., 1]) else Look.GREY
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
    if drawn.sum() < 50 or np.mean(difference <= 8) < 0.7:
        return False
    # Lines are thin. Another car in the same scene is not.
    if cv2.erode(drawn.astype(np.uint8), np.ones((5, 5), np.uint8)).sum() > drawn.sum() / 4:
        return False
    vivid_in_copy = np.mean(np.ptp(copy[drawn], axis=1) > 100)
    return bool(vivid_in_copy > 0.5 > np.mean(np.ptp(original[drawn], axis=1) > 100))


def is_blended_over(copy: np.ndarray, original: np.ndarray) -> bool:
    """Whether `copy` is `original`, seen through a half-transparent mask."""
    if copy.shape != original.shape or _colour_change(copy) < 0.2 + _colour_change(original):
        return False
    # At half the size, a JPEG's colours are as sharp as its brightness.
    copy, original = (_halved(pixels) for pixels in (copy, original))
    steps, own_steps = np.diff(original, axis=1), np.diff(copy, axis=1)
    inside = np.abs(own_steps).max(axis=2) <= np.abs(steps).max(axis=2)  # not at a mask's outline
    has_detail = inside & (np.abs(steps).max(axis=2) > 6)
    if has_detail.mean() < 0.01:
        return False
    # Any grade is a matrix, and fog adds one colour. Only a mask leaves flat areas of several.
    grade = np.linalg.lstsq(steps[inside], own_steps[inside])[0]
    rest = copy - original @ grade
    is_flat = np.abs(np.diff(rest, axis=1)).max(axis=2) < 4
    second_colour = np.linalg.eigvalsh(np.cov(rest.reshape(-1, 3).T))[1]  # as a variance
    is_dimmed = 0.25 < np.trace(grade) / 3 < 0.85
    return bool(is_dimmed and is_flat[has_detail].mean() > 0.4 and second_colour > 10**2)


def _halved(pixels: np.ndarray) -> np.ndarray:
    size = (pixels.shape[1] // 2 + 1, pixels.shape[0] // 2 + 1)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA).astype(np.float32)


def _is_drawn_on_black(pixels: np.ndarray) -> bool:
    """Lamps at night fade into the dark around them, and drawn points do not."""
    level = pixels.max(axis=2)
    is_black, is_bright = level <= 10, level > 60
    if is_black.mean() < 0.7 or not is_bright.any():
        return False
    touches_black = cv2.dilate(is_black.astype(np.uint8), np.ones((3, 3), np.uint8))
    return bool(touches_black[is_bright].mean() > 0.8)


def _flat_share(pixels: np.ndarray) -> float:
    """The share of pixels that equal one nearby. Clipped black and white do so in photos too."""
    here, nearby = pixels[:-4, :-4], pixels[4:, 4:]
    is_equal = (here == nearby).all(axis=2)
    is_exposed = (here.max(axis=2) > 12) & (here.min(axis=2) < 243)
    if not is_exposed.any():  # a binary mask, a map of small class numbers, or a dark photo
        return float(np.mean(is_equal)) if is_equal.size else 0.0
    return float(np.mean(is_equal[is_exposed]))


def _is_smooth(grey: np.ndarray) -> bool:
    """Whether it is made of even slopes and outlines, with little texture between them."""
    coarse = cv2.resize(grey, (160, 90), interpolation=cv2.INTER_NEAREST)
    fine_detail, detail = (np.abs(cv2.Laplacian(each, cv2.CV_16S)) for each in (grey, coarse))
    textured = (fine_detail > 2) & (fine_detail <= 16)
    return bool(textured.mean() < 0.08 or np.mean(detail > 2) < 0.3)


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
