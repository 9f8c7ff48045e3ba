"""Fits the weights of the night score: `python -m benchmarks.night_fit FRAMES...`.

Daytime frames are darkened in the ways that cameras and renderers darken them, so that the fit
cannot settle for darkness. FRAMES are as in benchmarks/night.py.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import simplejpeg
from scipy.optimize import minimize

from benchmarks.night import labelled
from sedd_ops.datasets.lighting import Cues, measure_cues

TERMS = (
    ("overhead", "highlights", "tint", "headlights"),
    ("backdrop", "lamps", "low_lamps"),
    ("brightness", "sky", "low_lamps"),
)
# Three wrong labels, and a generated night that is as bright as day.
LEFT_OUT = "b3c4e98b-2788a3e8|b4c755fa-1ce17fa3|b5be6006-83d630d5|av_car_output_10_"
COPIES = {"day": 6, "night": 14}
ORIGINAL_WEIGHT = 8  # against a copy's 1
RIDGE = 1.0


def under_trees(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    size = values.shape[1::-1]
    boughs = cv2.resize(rng.random((14, 26)), size, interpolation=cv2.INTER_CUBIC)
    leaves = boughs + 0.6 * cv2.resize(rng.random((40, 70)), size)
    gaps = np.clip(10 * (leaves - np.quantile(leaves, rng.uniform(0.6, 0.92))), 0, 1)
    canopy = np.maximum(gaps, rng.uniform(0.08, 0.3))
    ground = _ramp(values, 0.45, 0.55)
    return values * (canopy[..., None] * (1 - ground) + rng.uniform(0.25, 0.7) * ground)


def without_sky(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    blue = values[..., 2:]
    is_sky = blue >= 0.7 * np.quantile(blue[: len(blue) // 2], 0.95)
    is_sky[: int(rng.uniform(0, 0.4) * len(blue))] = True
    is_sky[len(blue) // 2 :] = False
    return np.where(is_sky, 0, values)


def without_street_lamps(values: np.ndarray) -> np.ndarray:
    dark = np.minimum(values, np.quantile(values[: len(values) // 3], 0.3))
    return dark + (values - dark) * _ramp(values, 0.3, 0.5)


def with_lit_sign(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    height, width = values.shape[:2]
    left, top = int(rng.uniform(0, 0.8) * width), int(rng.choice([0, 0.1]) * height)
    bottom, right = (
        top + int(rng.uniform(0.1, 0.25) * height),
        left + int(rng.uniform(0.08, 0.2) * width),
    )
    signed = values.copy()
    signed[top:bottom, left:right] = rng.uniform(0.2, 1.3, 3)
    return signed


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    return np.interp(np.linspace(0, 1, len(values)), [start, end], [0, 1])[:, None, None]


def varied(pixels: np.ndarray, light: str, rng: np.random.Generator) -> np.ndarray:
    values, draw = pixels / 255, rng.random()
    if light == "night":
        values = without_street_lamps(values) if draw < 0.25 else values
        values = with_lit_sign(values, rng) if draw > 0.85 else values
        values = rng.uniform(0.7, 1.5) * values ** rng.uniform(0.75, 1.25)
    elif draw < 0.25:
        values = under_trees(values, rng)
    elif draw < 0.5:
        values = rng.choice([1, rng.uniform(0.35, 1)]) * values ** rng.uniform(1.3, 2.2)
    elif draw < 0.625:
        values = without_sky(values, rng)
    elif draw < 0.875:
        values = values * 0.08 ** rng.random()
    if rng.random() < 0.4:
        values = values * (1 + rng.uniform(-0.22, 0.22) * np.array([1, 0, -1]))
    elif rng.random() < 0.12:
        values = values.mean(axis=2, keepdims=True).repeat(3, axis=2)
    return np.clip(255 * values + 0.5, 0, 255).astype(np.uint8)


def examples(frames: pl.DataFrame) -> pl.DataFrame:
    rng, rows = np.random.default_rng(0), []
    for thumbnail, light in frames.select("thumbnail", "light").iter_rows():
        pixels = simplejpeg.decode_jpeg(thumbnail)
        for copy in range(COPIES[light]):
            cues = measure_cues(varied(pixels, light, rng) if copy else pixels)
            weight = 1 if copy else ORIGINAL_WEIGHT
            rows.append({**cues._asdict(), "night": light == "night", "weight": weight})
    return pl.DataFrame(rows)


def fit(table: pl.DataFrame) -> None:
    night, weight = table["night"].to_numpy(), table["weight"].to_numpy()
    # Night weighs as much as day.
    weight = weight * np.where(night, weight[~night].sum() / weight[night].sum(), 1)
    cues = table.select(Cues._fields).to_numpy()
    mean, spread = cues.mean(axis=0), cues.std(axis=0)
    is_used = np.array([[name in names for name in Cues._fields] for names in TERMS])

    def unpack(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = np.zeros(is_used.shape)
        slopes[is_used] = flat[len(TERMS) :]
        return slopes, flat[: len(TERMS)]

    def loss(flat: np.ndarray) -> float:
        slopes, offsets = unpack(flat)
        terms = (cues - mean) / spread @ slopes.T + offsets
        evidence = -np.logaddexp.reduce(-terms, axis=1)
        errors = np.logaddexp(0, np.where(night, -evidence, evidence))
        return float(weight @ errors + RIDGE * (slopes**2).sum())

    best = minimize(loss, np.zeros(len(TERMS) + is_used.sum()), method="L-BFGS-B")
    for slopes, offset in zip(*unpack(best.x), strict=True):
        weights = (slopes / spread).round(1)
        named = zip(Cues._fields, weights.tolist(), strict=True)
        print({name: value for name, value in named if value}, round(offset - weights @ mean, 1))


if __name__ == "__main__":
    found = pl.concat(labelled(Path(argument)) for argument in sys.argv[1:])
    is_usable = (pl.col("light") != "dusk") & ~pl.col("file").str.contains(LEFT_OUT)
    fit(examples(found.filter(pl.col("fitted") & is_usable)))
