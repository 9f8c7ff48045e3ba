"""Drawn streets under different light."""

import cv2
import numpy as np

WIDTH, HEIGHT, HORIZON = 256, 144, 72


def _surfaces(rng):
    """The colours of a street in white light, and where its sky is."""
    colours = np.full((HEIGHT, WIDTH, 3), rng.uniform(0.35, 0.45), np.float32)
    sky = np.zeros((HEIGHT, WIDTH, 1), bool)
    sky[:HORIZON] = True
    for left in (*range(0, 96, 24), *range(160, WIDTH, 24)):
        house = slice(rng.integers(15, 55), HORIZON + 4), slice(left, left + 24)
        colours[house], sky[house] = rng.uniform(0.3, 0.6) + rng.uniform(-0.06, 0.06, 3), False
    cv2.line(colours, (128, HORIZON + 4), (int(rng.integers(60, 200)), HEIGHT), (0.8,) * 3, 2)
    return colours, sky


def _photographed(values, rng):
    return np.clip(values + rng.normal(0, 1, values.shape), 0, 255).astype(np.uint8)


def day(seed):
    rng = np.random.default_rng(seed)
    colours, sky = _surfaces(rng)
    return _photographed(np.where(sky, (150, 185, 230), 255 * colours), rng)


def under_trees(seed):
    """Deep shade, with sky between the leaves."""
    rng = np.random.default_rng(seed)
    colours, _ = _surfaces(rng)
    values = colours * (60, 66, 80)
    leaves = cv2.resize(rng.random((12, 36)), (WIDTH, HORIZON), interpolation=cv2.INTER_CUBIC)
    is_gap = leaves > np.linspace(0.75, 1.15, HORIZON)[:, None]
    values[:HORIZON] = np.where(is_gap[..., None], (170, 195, 235), (10, 18, 10))
    return _photographed(values, rng)


def night(seed):
    rng = np.random.default_rng(seed)
    colours, sky = _surfaces(rng)
    rows, columns = np.mgrid[:HEIGHT, :WIDTH][..., None]

    def glow(row, column, height, width):
        return np.exp(-(((rows - row) / height) ** 2) - ((columns - column) / width) ** 2)

    values = np.where(sky, (9, 8, 10), colours * (40 + 150 * glow(110, 128, 25, 55)))
    for lamp in [(255, 190, 110)] * 4 + [(255, 250, 235), (255, 40, 30)]:
        place = rng.uniform(25, HORIZON + 10), rng.uniform(20, WIDTH - 20)
        values += (2 * glow(*place, 2.5, 2.5) + 0.15 * glow(*place, 9, 9)) * lamp
    return _photographed(values, rng)
