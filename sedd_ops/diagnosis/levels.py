"""Plain measurements of a sample's colour, sharpness and noise, which bound what is advised."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sedd_ops.diagnosis.samples import Patches, Picture, all_crops

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_NOISE_FILTER = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6  # blind to smooth shading


@dataclass(frozen=True)
class Colours:
    grey: float
    lab_mean: np.ndarray
    lab_deviation: np.ndarray


def to_lab(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def colours_of(sample: Sequence[Patches]) -> Colours:
    pixels = np.concatenate([one.thumbnail.pixels.reshape(-1, 1, 3) for one in sample])
    lab = to_lab(pixels)[:, 0].astype(np.float64)
    grey = float((pixels @ LUMA).mean())
    return Colours(grey, lab.mean(axis=0), np.maximum(lab.std(axis=0), 0.5))


class Grading:
    """How the reference's cameras expose, balance, saturate and shade their frames."""

    def __init__(self, real: Sequence[Sequence[Patches]]) -> None:
        cues = [np.array([_grading_cues(one.thumbnail) for one in sample]) for sample in real]
        self._means = np.array([own.mean(axis=0) for own in cues])
        self._spread = np.sqrt(np.mean([own.var(axis=0) for own in cues], axis=0)) + 0.01

    def allows(self, changed: Sequence[Patches], original: Sequence[Patches]) -> bool:
        """Whether a sample came nearer to a camera, or lies as near as that camera's frames do."""
        return self.mismatch(changed) < max(self.mismatch(original), 1)

    def mismatch(self, sample: Sequence[Patches]) -> float:
        """The mean squared distance to the nearest camera, in units of its frames' own spread."""
        mean = np.mean([_grading_cues(one.thumbnail) for one in sample], axis=0)
        return float(np.square((mean - self._means) / self._spread).mean(axis=1).min())


def _grading_cues(picture: Picture) -> np.ndarray:
    """Five points of the grey histogram, and the logs of warmth, tint, chroma and shading."""
    pixels, radius2 = picture.pixels + np.float32(2), picture.radius2[..., 0]
    grey, (red, green, blue) = pixels @ LUMA, pixels.mean(axis=(0, 1))
    level = grey.mean()
    tones = np.quantile(grey, (0.01, 0.2, 0.5, 0.8, 0.99)) / 255
    chroma = abs(pixels - grey[..., None] * (red, green, blue) / level).mean()
    corners = np.average(grey, weights=radius2**2)
    middle = np.average(grey, weights=(1 - radius2) ** 4 + 1e-9)
    ratios = [red / blue, green / np.sqrt(red * blue), (chroma + 0.3) / level, corners / middle]
    return np.concatenate([tones, np.log(ratios)])


def clipped_share(sample: Sequence[Patches]) -> float:
    """The share of pixel values that lie at full white."""
    return float(np.mean([(one.thumbnail.pixels >= 250).mean() for one in sample]))


def sharpness_of(sample: Sequence[Patches]) -> float:
    """Edges' steps over one pixel as a share of their steps over three."""
    grey = all_crops(sample) @ LUMA
    fine, coarse = (np.square(grey[:, :, n:] - grey[:, :, :-n]).mean() for n in (1, 3))
    return float(np.sqrt(fine / max(coarse, 1e-9)))


def noise_of(sample: Sequence[Patches]) -> float:
    """The noise in grey levels, from the calmer crops, where detail does not pass for it."""
    grey = all_crops(sample) @ LUMA
    residues = [abs(cv2.filter2D(crop, -1, _NOISE_FILTER)).mean() for crop in grey]
    return float(np.sqrt(np.pi / 2) * np.quantile(residues, 0.25))
