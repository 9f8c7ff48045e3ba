"""Changes to a frame's pixels. Each takes RGB pixels and a generator."""

from functools import partial

import cv2
import numpy as np


def apply(change, pixels, rng):
    return np.ascontiguousarray(np.rint(np.clip(change(pixels, rng), 0, 255)), np.uint8)


def blur(pixels, _, sigma):
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def noise(pixels, rng, sigma):
    return pixels + sigma * rng.standard_normal(pixels.shape, np.float32)


def saturate(pixels, _, factor):
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None].astype(np.float32)
    return grey + factor * (pixels - grey)


def fill(pixels, _, third, colour):
    filled = pixels.copy()
    np.array_split(filled, 3)[third][:] = colour
    return filled


def ghost(pixels, _, shifts):
    return np.mean([np.roll(pixels, shift, (0, 1)) for shift in (0, *shifts)], axis=0)


def bleed(pixels, _):
    planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    planes[..., 1:] = np.roll(cv2.blur(planes, (15, 15)), 15, axis=1)[..., 1:]
    return cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)


def traffic(pixels, rng):
    busy = pixels.copy()
    for left, source in rng.integers(0, pixels.shape[1] - 60, (2, 2)):
        busy[120:165, left : left + 60] = pixels[70:115, source : source + 60]
    return busy


HARMLESS = {
    "dithering": lambda pixels, rng: pixels + rng.integers(-1, 2, pixels.shape),
    "2% warmer": lambda pixels, _: pixels * [1.02, 1, 0.98],
    "other traffic": traffic,
}
# Only the model sees these.
ARTEFACTS = {
    "aliasing": lambda pixels, _: pixels[::2, ::2].repeat(2, axis=0).repeat(2, axis=1),
    "banding": lambda pixels, _: pixels // 16 * 16 + 8,
    "noise": partial(noise, sigma=15),
}
FAULTS = {
    "near ghosts": partial(ghost, shifts=((0, 3), (0, -3))),
    "far ghosts": partial(ghost, shifts=((0, 12), (9, 0))),
    "double exposure": lambda pixels, _: 0.7 * pixels + 0.3 * pixels[:, ::-1],
    "blur": partial(blur, sigma=3),
    "colour lost": partial(saturate, factor=0),
    "red and blue swapped": lambda pixels, _: pixels[..., ::-1],
    "colour bleeding": bleed,
    "haze": lambda pixels, _: pixels / 2 + 100,
    "half the exposure": lambda pixels, _: pixels // 2,
    "upside down": lambda pixels, _: pixels[::-1],
    "magenta sky": partial(fill, third=0, colour=(255, 0, 255)),
    "black sky": partial(fill, third=0, colour=(0, 0, 0)),
    "flat road": partial(fill, third=2, colour=(90, 90, 90)),
}
