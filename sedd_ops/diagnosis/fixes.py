"""The camera-side changes that are tried. They act on stored pixel values, from 0 to 255."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import cv2
import numpy as np

from sedd_ops.diagnosis.levels import LUMA, Colours, colours_of, noise_of, sharpness_of, to_lab
from sedd_ops.diagnosis.samples import Patches, Picture
from sedd_ops.training.camera import as_pixels, jpeg

Strength = tuple[float, ...]  # all zero for no change
Parameters = dict[str, float]


@dataclass(frozen=True)
class Fix:
    name: str
    # A colour fix looks at one pixel's colour alone, so a LUT can hold it.
    kind: Literal["colour", "shading", "detail"]
    grids: tuple[Sequence[float], ...]  # the values to try, for each number of a strength
    parameters: Callable[..., Parameters]  # from a strength's numbers
    change: Callable[..., np.ndarray]  # from a Picture and the parameters, to pixel values
    advice: str  # formatted with the parameters
    # Whether a changed sample is still within the reference's own level.
    is_allowed: Callable[[Sequence[Patches]], bool] = lambda _: True
    is_general: bool = False  # whether it can imitate several simpler fixes, and so names no cause

    def at(self, strength: Strength) -> "Setting":
        # Rounded first, so that the figures in the advice are the very ones that are measured.
        exact = self.parameters(*strength)
        return Setting(self, strength, {name: round(float(exact[name]), 2) for name in exact})


@dataclass(frozen=True, eq=False)
class Setting:
    """A fix at one strength."""

    fix: Fix
    strength: Strength
    parameters: Parameters

    @property
    def advice(self) -> str:
        return self.fix.advice.format(**self.parameters)

    def values(self, picture: Picture) -> np.ndarray:
        """The changed pixel values, not yet rounded."""
        return np.clip(self.fix.change(picture, **self.parameters), 0, 255)

    def __call__(self, picture: Picture) -> np.ndarray:
        return as_pixels(self.values(picture))


def fixes_for(sample: Sequence[Patches], real: Sequence[Patches]) -> list[Fix]:
    """Those that need the reference's own level are tried only when its pixels are at hand."""
    colours = colours_of(sample)
    fixes = _grading_fixes(colours)
    if real:
        fixes.append(_colour_transfer(colours, colours_of(real)))
        fixes += _detail_fixes(sharpness_of(real), noise_of(real))
    return fixes


def _both_ways(*values: float) -> list[float]:
    return [*(-value for value in values), *values]


def _grading_fixes(colours: Colours) -> list[Fix]:
    """A strength is the base-2 logarithm of a factor, but for vignetting."""
    return [
        Fix(
            "exposure",
            "colour",
            (_both_ways(0.3, 0.6, 1),),
            lambda log2: {"factor": 2**log2, "stops": 2.2 * log2},
            lambda picture, factor, stops: picture.pixels * np.float32(factor),
            "multiply pixel values by {factor:.2f} ({stops:+.1f} stops)",
        ),
        Fix(
            "tone_curve",
            "colour",
            (_both_ways(0.3, 0.7, 1.15, 1.5),),
            lambda log2: {"gamma": 2**log2},
            lambda picture, gamma: 255 * (picture.pixels / np.float32(255)) ** gamma,
            "raise pixel values, scaled from 0 to 1, to the power of {gamma:.2f}",
        ),
        Fix(
            "white_balance",
            "colour",
            (_both_ways(0.12, 0.3, 0.5), _both_ways(0.15, 0.35)),
            _channel_gains,
            lambda picture, red, green, blue: picture.pixels * np.array([red, green, blue], "f4"),
            "multiply red, green and blue by {red:.2f}, {green:.2f} and {blue:.2f}",
        ),
        Fix(
            "contrast",
            "colour",
            (_both_ways(0.3, 0.6, 1),),
            lambda log2: {"factor": 2**log2, "pivot": round(colours.grey)},
            lambda picture, factor, pivot: pivot + (picture.pixels - np.float32(pivot)) * factor,
            "multiply contrast by {factor:.2f} around the pixel value {pivot:.0f} of 255",
        ),
        Fix(
            "saturation",
            "colour",
            (_both_ways(0.3, 0.7, 1.2),),
            lambda log2: {"factor": 2**log2},
            _saturate,
            "multiply saturation by {factor:.2f} around the grey 0.299 R + 0.587 G + 0.114 B",
        ),
        Fix(
            "vignetting",
            "shading",
            (_both_ways(0.3, 0.55, 0.75),),
            lambda darkening: {"falloff": abs(darkening), "power": np.sign(darkening)},
            _vignette,
            "multiply pixel values by (1 - {falloff:.2f} r^2)^{power:.0f}, where r^2 = "
            "(x^2 + y^2) / 2 and x and y run from -1 to 1 across the frame",
        ),
    ]


def _detail_fixes(sharpness: float, noise: float) -> list[Fix]:
    return [
        Fix(
            "blur",
            "detail",
            ((0.35, 0.5, 0.7, 1, 1.4),),
            lambda sigma: {"sigma": sigma},
            lambda picture, sigma: cv2.GaussianBlur(picture.pixels, (0, 0), sigma),
            "blur with a Gaussian of sigma {sigma:.2f} pixels",
            lambda changed: sharpness_of(changed) >= sharpness,
        ),
        Fix(
            "sharpening",
            "detail",
            ((0.3, 0.6, 1, 1.6),),
            lambda amount: {"amount": amount, "sigma": 1},
            _sharpen,
            "sharpen with an unsharp mask of amount {amount:.2f} and sigma {sigma:.0f} pixel",
            lambda changed: sharpness_of(changed) <= sharpness,
        ),
        Fix(
            "sensor_noise",
            "detail",
            ((0.5, 1, 2, 3.5, 6),),
            lambda sigma: {"sigma": sigma},
            _add_noise,
            "add Gaussian noise of sigma {sigma:.2f} in 255 to each channel independently",
            lambda changed: noise_of(changed) <= noise,
        ),
        Fix(
            "jpeg",
            "detail",
            ((5, 15, 30),),
            lambda loss: {"quality": round(100 - loss)},
            lambda picture, quality: jpeg(picture.pixels, int(quality)),
            "compress as JPEG at quality {quality:.0f}, with 4:2:0 chroma",
        ),
    ]


def _colour_transfer(own: Colours, real: Colours) -> Fix:
    """Reinhard's colour transfer, with one mapping for the whole dataset."""
    scales = real.lab_deviation / own.lab_deviation
    offsets = real.lab_mean - scales * own.lab_mean
    return Fix(
        "colour_transfer",
        "colour",
        ((0.5, 1),),
        partial(_lab_mapping, scales, offsets),
        _map_lab,
        "in CIE Lab, turn L into {l_scale:.2f} L {l_offset:+.2f}, a into {a_scale:.2f} a "
        "{a_offset:+.2f} and b into {b_scale:.2f} b {b_offset:+.2f}",
        is_general=True,
    )


def _lab_mapping(scales: np.ndarray, offsets: np.ndarray, share: float) -> Parameters:
    mapping: Parameters = {}
    for axis, scale, offset in zip("lab", scales, offsets, strict=True):
        mapping |= {f"{axis}_scale": 1 + share * (scale - 1), f"{axis}_offset": share * offset}
    return mapping


def _map_lab(picture: Picture, **mapping: float) -> np.ndarray:
    scales = np.array([mapping[f"{axis}_scale"] for axis in "lab"], np.float32)
    offsets = np.array([mapping[f"{axis}_offset"] for axis in "lab"], np.float32)
    return 255 * cv2.cvtColor(to_lab(picture.pixels) * scales + offsets, cv2.COLOR_Lab2RGB)


def _channel_gains(warmth: float, tint: float) -> Parameters:
    logs = {"red": warmth - tint / 3, "green": 2 * tint / 3, "blue": -warmth - tint / 3}
    return {channel: 2**log2 for channel, log2 in logs.items()}


def _saturate(picture: Picture, factor: float) -> np.ndarray:
    grey = (picture.pixels @ LUMA)[..., None]
    return grey + (picture.pixels - grey) * factor


def _vignette(picture: Picture, falloff: float, power: float) -> np.ndarray:
    return picture.pixels * (1 - falloff * picture.radius2) ** power


def _sharpen(picture: Picture, amount: float, sigma: float) -> np.ndarray:
    pixels = picture.pixels.astype(np.float32)
    return pixels + amount * (pixels - cv2.GaussianBlur(pixels, (0, 0), sigma))


def _add_noise(picture: Picture, sigma: float) -> np.ndarray:
    rng = np.random.default_rng(int(picture.pixels.sum()))
    return picture.pixels + sigma * rng.standard_normal(picture.pixels.shape, np.float32)
