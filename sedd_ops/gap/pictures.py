"""What a frame's thumbnail shows, in plain measures that no model has a say in."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import cv2
import numpy as np
import simplejpeg

ROWS, COLUMNS = 18, 32  # the grid of cells
# Luma, blue against red, and green against magenta.
_OPPONENTS = np.array([[0.299, 0.587, 0.114], [-0.5, 0, 0.5], [-0.289, 0.578, -0.289]], np.float32)
_SKY, _GROUND = slice(None, 5), slice(-6, None)

# All levels are of 255.
FEATURELESS = 4.0  # the spread of the cells' colours
GREY = 0.35  # the spread of their chroma
FLAT_CELL, SAME_COLOUR = 1.0, 3.0
SMALLEST_PATCH = 0.06  # of the frame
NOWHERE = np.zeros((ROWS, COLUMNS), bool)
EVERYWHERE = ~NOWHERE

# Each kind of fault is named in words that follow a count of frames.
BLANK, COLOURLESS, GARISH = "blank", "without colour", "with a missing texture"
HOLE, STATIC, BLACK_SKY = "with a hole", "with static", "with a black sky"

Box = tuple[float, float, float, float]  # top, left, bottom and right, as shares of the frame


@dataclass(frozen=True)
class Look:
    """The overall look of a picture, or the median of many."""

    brightness: float
    contrast: float
    colour: float  # how far the cells' colours spread around the tint
    sharpness: float  # the steepest edges, over their steepness after a blur
    blue_tint: float
    green_tint: float
    sky_blue: float  # how much bluer the top is than the bottom
    sky_light: float  # and how much brighter

    @classmethod
    def median(cls, looks: Sequence["Look"]) -> "Look":
        return cls(*np.median([astuple(look) for look in looks], axis=0).tolist())

    @property
    def uprightness(self) -> float:
        """Positive for daylight outdoors, where the sky is on top; about 1 is typical."""
        return self.sky_blue / 10 + self.sky_light / 50


# The median of five public cameras by day. It stands in for a reference without thumbnails.
TYPICAL_LOOK = Look(100.0, 44.0, 7.9, 2.6, 0.6, 1.0, 3.5, 22.0)


class Picture:
    """A decoded thumbnail. Each measure is computed when it is first asked for."""

    def __init__(self, rgb: np.ndarray) -> None:
        self.rgb = rgb

    @classmethod
    def decode(cls, jpeg: bytes) -> "Picture":
        rgb = simplejpeg.decode_jpeg(jpeg)
        if min(rgb.shape[:2]) < COLUMNS:  # a mere strip, which would not fill the grid
            rgb = cv2.resize(rgb, [max(side, COLUMNS) for side in rgb.shape[1::-1]])
        return cls(rgb)

    @cached_property
    def luma(self) -> np.ndarray:
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)

    @cached_property
    def blurred(self) -> np.ndarray:
        return cv2.GaussianBlur(self.luma, (0, 0), 2)

    @cached_property
    def cells(self) -> np.ndarray:
        """(rows, columns, 3): each cell's mean RGB."""
        return cell_means(self.rgb.astype(np.float32))

    @cached_property
    def tones(self) -> np.ndarray:
        """(rows, columns): each cell's luma."""
        return self.cells @ _OPPONENTS[0]

    @cached_property
    def chroma(self) -> np.ndarray:
        """(rows, columns, 2)."""
        return self.cells @ _OPPONENTS[1:].T

    @cached_property
    def tint(self) -> np.ndarray:
        return np.median(self.chroma.reshape(-1, 2), axis=0)

    @cached_property
    def detail(self) -> np.ndarray:
        """(rows, columns, 4): each cell's mean squared step between pixels, in four directions."""
        return _steps(self.luma)

    @cached_property
    def noise(self) -> np.ndarray:
        """(4,): the detail that even the calmest cells have."""
        return np.sort(self.detail.reshape(-1, 4), axis=0)[ROWS * COLUMNS // 10]

    @cached_property
    def shapes(self) -> np.ndarray:
        """The detail after a blur, which leaves only the scene's larger shapes."""
        return _steps(self.blurred)

    @cached_property
    def texture(self) -> np.ndarray:
        """(rows, columns): the typical step between pixels, in levels."""
        return np.sqrt(self.detail.mean(axis=2))

    @cached_property
    def outline(self) -> np.ndarray:
        """A small square map of local contrast, of length 1. It tells which scene this is."""
        small = cv2.resize(self.luma, (48, 48), interpolation=cv2.INTER_AREA)
        # Strong edges are capped, so that one bright vehicle cannot outweigh the scene.
        edges = small - cv2.GaussianBlur(small, (0, 0), 2)
        edges = np.tanh(edges / max(float(edges.std()), 1.0))
        return edges / max(float(np.linalg.norm(edges)), 1e-6)

    @cached_property
    def colour(self) -> float:
        return float(np.linalg.norm(self.chroma - self.tint, axis=2).mean())

    @cached_property
    def colour_fit(self) -> float:
        """The correlation between the edges of colour and those of brightness."""
        small = cv2.resize(self.rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        planes = cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb).astype(np.float32)
        slopes = np.abs(cv2.Sobel(planes, -1, 1, 0)) + np.abs(cv2.Sobel(planes, -1, 0, 1))
        luma, chroma = (
            one - one.mean() for one in (slopes[..., 0], slopes[..., 1] + slopes[..., 2])
        )
        return float((luma * chroma).sum() / (np.linalg.norm(luma) * np.linalg.norm(chroma) + 1))

    @cached_property
    def look(self) -> Look:
        blue = self.chroma[..., 0]
        return Look(
            brightness=float(self.tones.mean()),
            contrast=float(self.tones.std()),
            colour=self.colour,
            sharpness=_steepest(self.luma) / max(_steepest(self.blurred), 1e-3),
            blue_tint=float(self.tint[0]),
            green_tint=float(self.tint[1]),
            sky_blue=float(blue[_SKY].mean() - blue[_GROUND].mean()),
            sky_light=float(self.tones[_SKY].mean() - self.tones[_GROUND].mean()),
        )

    @cached_property
    def flat_patches(self) -> list[np.ndarray]:
        """The large areas of exactly one colour. Sound frames have them too, in sky and road."""
        patches: list[np.ndarray] = []
        flat = self.texture < FLAT_CELL
        while flat.mean() >= SMALLEST_PATCH and len(patches) < 3:
            codes = (self.cells // SAME_COLOUR) @ [1, 256, 256**2]
            values, counts = np.unique(codes[flat], return_counts=True)
            commonest = self.cells[flat & (codes == values[counts.argmax()])][0]
            alike = flat & (np.abs(self.cells - commonest).max(axis=2) < SAME_COLOUR)
            patches.append(large_area(alike))
            flat &= ~alike
        return [patch for patch in patches if patch.any()]

    @cached_property
    def hole(self) -> np.ndarray:
        """Marks a flat patch that no scene explains: a vivid one, or a hard-edged rectangle."""
        for patch in self.flat_patches:
            red, green, blue = colour = self.cells[patch].mean(axis=0)
            is_sky_blue = red <= green <= blue + 10 and green > 90
            if np.ptp(colour) > 80 and not is_sky_blue:
                return patch
            # A burnt-out sky between two buildings can be a rectangle too.
            is_wide = patch.any(axis=0).all()
            is_large = patch.mean() >= 2 * SMALLEST_PATCH and (is_wide or colour.min() < 235)
            if is_large and self._is_cut_out(patch):
                return patch
        return self.black if self.black.any() and self._is_cut_out(self.black) else NOWHERE

    @property
    def black_sky(self) -> np.ndarray:
        is_sky = self.black[0].mean() >= 0.3 and self.black.mean() >= SMALLEST_PATCH
        return self.black if is_sky else NOWHERE

    @cached_property
    def black(self) -> np.ndarray:
        """Marks an area of pure black in a frame that is lit elsewhere."""
        black = (self.texture < FLAT_CELL) & (self.cells.max(axis=2) < 6)
        black = large_area(black, SMALLEST_PATCH / 3)
        return NOWHERE if black.all() or np.median(self.tones[~black]) < 30 else black

    @cached_property
    def seams(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row of pixels, and each column, the share of its length that is an edge."""
        down, across = (
            cv2.cvtColor(cv2.absdiff(after, before), cv2.COLOR_RGB2GRAY) > 12
            for after, before in (
                (self.rgb[2:], self.rgb[:-2]),
                (self.rgb[:, 2:], self.rgb[:, :-2]),
            )
        )
        return down.mean(axis=1), across.mean(axis=0)

    @cached_property
    def garish(self) -> np.ndarray:
        """Marks a large area of the magenta or green that stands for a missing texture."""
        green = self.chroma[..., 1]
        red, _, blue = np.moveaxis(self.cells, 2, 0)
        is_magenta = (green < -65) & (np.minimum(red, blue) > 0.6 * np.maximum(red, blue))
        return large_area(is_magenta | (green > 110), SMALLEST_PATCH / 2)

    @cached_property
    def static(self) -> np.ndarray:
        """Marks a large area of strong noise or fine pattern that has no larger shapes."""
        is_busy = self.texture > 15
        if is_busy.mean() < 2 * SMALLEST_PATCH:
            return NOWHERE
        is_fine = self.detail.mean(axis=2) > 150 * self.shapes.mean(axis=2)
        area = large_area(is_busy & is_fine, 2 * SMALLEST_PATCH)
        # Falling snow is as busy, but unevenly so.
        is_even = area.any() and self.texture[area].std() < 0.2 * self.texture[area].mean()
        return area if is_even else NOWHERE

    @cached_property
    def defects(self) -> dict[str, np.ndarray]:
        """The signs of a broken render that need no other frame to be seen, with their cells."""
        if self.cells.std(axis=(0, 1)).max() < FEATURELESS:  # even if it is under noise
            return {BLANK: EVERYWHERE}
        signs = {
            GARISH: self.garish,
            BLACK_SKY: self.black_sky,
            HOLE: self.hole,
            STATIC: self.static,
            COLOURLESS: EVERYWHERE if self.colour < GREY else NOWHERE,
        }
        return {kind: cells for kind, cells in signs.items() if cells.any()}

    def _is_cut_out(self, patch: np.ndarray) -> bool:
        rows, columns = np.nonzero(patch)
        inside = patch[rows.min() + 1 : rows.max(), columns.min() + 1 : columns.max()]
        is_exact = np.median(self.texture[patch]) < 0.1
        if not (inside.all() and is_exact and inside.size):
            return False
        around = cv2.dilate(patch.astype(np.uint8), np.ones((5, 5))).astype(bool) & ~patch
        colour = self.cells[patch].mean(axis=0)
        differs = np.abs(self.cells[around] - colour).max(axis=1) > 4 * SAME_COLOUR
        return bool(around.any() and differs.mean() > 0.4)


def cell_means(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)


def large_area(marked: np.ndarray, smallest: float = SMALLEST_PATCH) -> np.ndarray:
    """The largest connected area of marked cells; nothing if it is under this share of all."""
    if marked.mean() >= smallest:
        labels = cv2.connectedComponents(marked.astype(np.uint8), connectivity=8)[1]
        largest = labels == np.bincount(labels[marked]).argmax()
        if largest.mean() >= smallest:
            return largest
    return NOWHERE


def bounding_box(marked: np.ndarray) -> Box:
    rows, columns = np.nonzero(marked)
    ends = (rows.min(), columns.min(), rows.max() + 1, columns.max() + 1)
    top, left, bottom, right = (np.array(ends) / [ROWS, COLUMNS, ROWS, COLUMNS]).tolist()
    return top, left, bottom, right


def place(box: Box) -> str:
    """Where a box lies, in words such as "top left"."""
    top, left, bottom, right = box
    is_tall, is_wide = bottom - top > 0.7, right - left > 0.7
    if is_tall and is_wide:
        return "whole frame"
    height = "" if is_tall else ("top", "middle", "bottom")[int(1.5 * (top + bottom))]
    side = "" if is_wide else ("left", "centre", "right")[int(1.5 * (left + right))]
    return f"{height} {side}".strip()


def _steepest(luma: np.ndarray) -> float:
    """The slope that one pixel in fifty exceeds."""
    slopes = cv2.magnitude(cv2.Sobel(luma, -1, 1, 0), cv2.Sobel(luma, -1, 0, 1)).ravel()[::3]
    return float(np.sort(slopes)[-len(slopes) // 50])


def _steps(luma: np.ndarray) -> np.ndarray:
    padded = cv2.copyMakeBorder(luma, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    right, below, diagonal = padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]
    steps = (right - luma, below - luma, diagonal - luma, right - below)
    return np.dstack([cell_means(step * step) for step in steps])
