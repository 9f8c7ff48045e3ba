"""The camera-side changes that are tried. Each is neutral at strength 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from sedd_ops.diagnosis.levels import Colours, colours_of, noise_of, sharpness_of, to_lab
from sedd_ops.diagnosis.patches import Patches, Picture
from sedd_ops.training.camera import as_pixels, jpeg

Strength = tuple[float, ...]


@dataclass(frozen=True)
class Fix:
    name: str
    change: Callable[..., np.ndarray]  # a Picture and the strength's values, to pixel values
    grids: tuple[Sequence[float], ...]  # the strengths to try, for each of its values
    advice: Callable[..., str]
    # Whether a changed sample is still within the reference's own level.
    is_allowed: Callable[[Sequence[Patches]], bool] = lambda _: True
    is_grade: bool = False  # whether it is one simple change of colour

    def apply(self, picture: Picture, strength: Strength) -> np.ndarray:
        return as_pixels(self.change(picture, *strength))


def fixes_for(sample: Sequence[Patches], real: Sequence[Patches]) -> list[Fix]:
    """Those that need the reference's own level are tried only when its pixels are at hand."""
    colours, both_ways = colours_of(sample), (-1, -0.6, -0.3, 0.3, 0.6, 1)
    fixes = [
        Fix(
            "exposure",
            lambda picture, log2: picture.pixels * np.float32(2**log2),
            (both_ways,),
            lambda log2: f"multiply pixel values by {2**log2:.2f} ({2.2 * log2:+.1f} stops)",
        ),
        Fix(
            "white_balance",
            lambda picture, warm, green: picture.pixels * _gains(warm, green),
            ((-0.5, -0.3, -0.12, 0.12, 0.3, 0.5), (-0.35, -0.15, 0.15, 0.35)),
            lambda *strength: "multiply red, green and blue by {:.2f}, {:.2f} and {:.2f}".format(
                *_gains(*strength)
            ),
        ),
        Fix(
            "contrast",
            lambda picture, log2: _away_from(np.float32(colours.grey), picture.pixels, log2),
            (both_ways,),
            lambda log2: f"multiply contrast by {2**log2:.2f}",
        ),
        Fix(
            "saturation",
            lambda picture, log2: _away_from(_grey(picture.pixels), picture.pixels, log2),
            ((-1.2, -0.7, -0.3, 0.3, 0.7, 1.2),),
            lambda log2: f"multiply saturation by {2**log2:.2f}",
        ),
        Fix(
            "vignetting",
            _vignette,
            ((-0.75, -0.55, -0.3, 0.3, 0.55, 0.75),),
            lambda k: (
                f"darken the corners by {k:.0%}" if k > 0 else f"undo {-k:.0%} darker corners"
            ),
        ),
    ]
    if not real:
        return fixes
    sharpness, noise = sharpness_of(real), noise_of(real)
    return [
        *(replace(fix, is_grade=True) for fix in fixes),
        Fix(
            "blur",
            lambda picture, sigma: cv2.GaussianBlur(picture.pixels, (0, 0), sigma),
            ((0.35, 0.5, 0.7, 1, 1.4),),
            lambda sigma: f"blur with a sigma of {sigma:.2f} pixels",
            lambda changed: sharpness_of(changed) >= sharpness,
        ),
        Fix(
            "sharpening",
            _sharpen,
            ((0.3, 0.6, 1, 1.6),),
            lambda amount: f"sharpen with a 1-pixel unsharp mask of amount {amount:.2f}",
            lambda changed: sharpness_of(changed) <= sharpness,
        ),
        Fix(
            "sensor_noise",
            _add_noise,
            ((0.5, 1, 2, 3.5, 6),),
            lambda sigma: f"add noise with a sigma of {sigma:.1f} grey levels",
            lambda changed: noise_of(changed) <= noise,
        ),
        Fix(
            "jpeg",
            lambda picture, loss: jpeg(picture.pixels, round(100 - loss)),
            ((5, 15, 30),),
            lambda loss: f"compress as JPEG at quality {round(100 - loss)}",
        ),
        Fix(
            "colour_transfer",
            partial(_transfer_colours, colours, colours_of(real)),
            ((0.5, 1),),
            lambda share: f"move the Lab means and spreads {share:.0%} of the way to the reference",
        ),
    ]


def _gains(warm: float, green: float) -> np.ndarray:
    return np.exp2([warm - green / 3, 2 * green / 3, -warm - green / 3], dtype=np.float32)


def _grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels.astype(np.float32), cv2.COLOR_RGB2GRAY)[..., None]


def _away_from(neutral: np.ndarray | np.float32, pixels: np.ndarray, log2: float) -> np.ndarray:
    return neutral + (pixels - neutral) * np.float32(2**log2)


def _vignette(picture: Picture, darkening: float) -> np.ndarray:
    falloff = 1 - abs(darkening) * picture.radius2
    return picture.pixels * falloff if darkening > 0 else picture.pixels / falloff


def _sharpen(picture: Picture, amount: float) -> np.ndarray:
    pixels = picture.pixels.astype(np.float32)
    return pixels + amount * (pixels - cv2.GaussianBlur(pixels, (0, 0), 1))


def _add_noise(picture: Picture, sigma: float) -> np.ndarray:
    rng = np.random.default_rng(int(picture.pixels.sum()))
    return picture.pixels + sigma * rng.standard_normal(picture.pixels.shape, np.float32)


def _transfer_colours(own: Colours, real: Colours, picture: Picture, share: float) -> np.ndarray:
    """Reinhard's colour transfer, with one mapping for the whole dataset."""
    lab = to_lab(picture.pixels)
    moved = (lab - own.lab_mean) * (real.lab_deviation / own.lab_deviation) + real.lab_mean
    return 255 * cv2.cvtColor((lab + share * (moved - lab)).astype(np.float32), cv2.COLOR_Lab2RGB)
