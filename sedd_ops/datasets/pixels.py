"""From a file's samples to the 8-bit sRGB picture that is scored."""

import numpy as np

_BAR_NOISE = 4  # levels by which a codec may disturb a bar's row, on average
_THINNEST_BAR = 4
_REFERENCE_WHITE = {"pq": 203 / 10_000, "hlg": 0.265}  # of the curve's peak: ITU-R BT.2408
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def from_linear(light: np.ndarray) -> np.ndarray:
    """Applies the sRGB curve. 1 is white, and brighter values are clipped."""
    light = np.clip(np.nan_to_num(light.astype(np.float32)), 0, 1)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.rint(255 * signal).astype(np.uint8)


def from_hdr_video(samples: np.ndarray, curve: str) -> np.ndarray:
    """16-bit BT.2020 samples on the `pq` or `hlg` curve, with reference white as white."""
    signal = np.linspace(0, 1, 2**16)
    if curve == "pq":
        power = signal ** (1 / 78.84375)
        light = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        light **= 1 / 0.1593017578125
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, bright)
    table = (light / _REFERENCE_WHITE[curve]).astype(np.float32)
    return from_linear(table[samples] @ _BT2020_TO_BT709.T)


def may_have_bars(pixels: np.ndarray) -> bool:
    """Whether the four corners are of one neutral shade, as they are in any padded frame."""
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    return int(corners.max()) - int(corners.min()) <= _BAR_NOISE


def without_bars(pixels: np.ndarray) -> np.ndarray:
    """Crops the black, grey or white bars that pad a picture on two opposite sides."""
    if not may_have_bars(pixels):
        return pixels
    shade = int(pixels[0, 0, 1])
    rows = _between_bars(pixels, shade)
    columns = _between_bars(pixels[rows].swapaxes(0, 1), shade)
    return np.ascontiguousarray(pixels[rows, columns])


def _between_bars(pixels: np.ndarray, shade: int) -> slice:
    """The rows of the picture.

    Bars come in pairs of about one width and end in a straight edge. A dark sky or a sky that
    failed to render does neither, and must stay in the picture.
    """
    height, width = pixels.shape[:2]
    difference = np.abs(pixels[:, :: max(1, width // 64)].astype(np.int16) - shade).max(axis=2)
    levels = difference.mean(axis=1)
    top, bottom = _bar_rows(levels), _bar_rows(levels[::-1])
    thinner = min(top, bottom)
    if thinner < _THINNEST_BAR or top + bottom > 0.75 * height:
        return slice(None)
    edges = difference[[top, -bottom - 1]] > 2 * _BAR_NOISE
    if abs(top - bottom) > 2 + thinner / 8 or edges.mean() < 0.5:
        return slice(None)
    return slice(top, height - bottom)


def _bar_rows(levels: np.ndarray) -> int:
    start = int(np.argmax(levels > _BAR_NOISE))
    block = levels[start : start + 9]  # JPEG rings for up to one block outside the picture
    return start + int(np.argmax(block >= block.max() / 3))
