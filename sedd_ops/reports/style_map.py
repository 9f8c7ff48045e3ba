"""The t-SNE map: frames placed so that those alike in style lie together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet, even_samples
from sedd_ops.reports.marks import Mark, mark
from sedd_ops.reports.pictures import Album, evenly

MOST_POINTS = 400
MOST_THUMBNAILS = 200
SIDE, MARGIN = 600, 14
_PERPLEXITY = 20
_STEPS, _EARLY_STEPS = 120, 30


@dataclass(frozen=True)
class Cloud:
    """One dataset on the map."""

    name: str
    mark: Mark
    points: list[tuple[int, int, str, str | None]]  # x, y, the frame's location, its thumbnail


def style_map(sets: Sequence[EmbeddedSet], reference: Reference, album: Album) -> list[Cloud]:
    others = [one for one in sets if len(one)]
    marks = [mark(i, real=True) for i in range(len(reference.sets))]
    marks += [mark(i) for i in range(len(others))]
    samples = even_samples([*reference.sets, *others], MOST_POINTS)
    places = t_sne(np.concatenate([sample.embeddings for sample in samples]))
    places -= places.min(axis=0)
    places /= np.maximum(places.max(axis=0), 1e-9)
    pixels = (MARGIN + places * (SIDE - 2 * MARGIN)).round().astype(int).tolist()
    pictured = set(evenly(len(pixels), MOST_THUMBNAILS))

    clouds, start = [], 0
    for sample, own_mark in zip(samples, marks, strict=True):
        wanted = {i - start for i in pictured}
        shown = album.thumbnails(sample.name, sample.frames["frame"].to_list(), only=wanted)
        placed = zip(pixels[start:], shown, strict=False)
        points = [(x, y, one.location, one.url) for (x, y), one in placed]
        clouds.append(Cloud(sample.name, own_mark, points))
        start += len(sample)
    return clouds


def t_sne(embeddings: np.ndarray) -> np.ndarray:
    """Exact t-SNE into two dimensions.

    For a few hundred points it is done ten times over before scikit-learn's has been imported.
    """
    points = embeddings - embeddings.mean(axis=0, dtype=np.float64)
    # Identical embeddings have no principal axes to start from, so all are nudged apart.
    points = points / (points.std() or 1) + np.random.default_rng(0).normal(0, 1e-4, points.shape)
    affinities = _affinities(points)
    places = points @ np.linalg.eigh(points.T @ points)[1][:, :-3:-1]
    places = (1e-2 * places / places[:, 0].std()).astype(np.float32)
    velocity = np.zeros_like(places)
    for step in range(_STEPS):
        is_early = step < _EARLY_STEPS
        nearness = 1 / (1 + _squared_distances(places))
        total = nearness.sum() - len(places)
        forces = (affinities * (4 if is_early else 1) - nearness / total) * nearness
        gradient = forces.sum(axis=1, keepdims=True) * places - forces @ places
        velocity = 0.8 * velocity - len(places) / (4 if is_early else 1) * gradient
        places += velocity
    return places


def _affinities(points: np.ndarray) -> np.ndarray:
    """Each point's Gaussian neighbourhood at one perplexity, made symmetric and summing to 1."""
    perplexity = min(_PERPLEXITY, (len(points) - 1) / 3)
    squared = _squared_distances(points)
    neighbours = squared.argsort(axis=1)[:, 1 : 1 + round(3 * perplexity)]
    near = np.take_along_axis(squared, neighbours, axis=1)
    near = (near - near[:, :1]) / np.maximum(np.ptp(near, axis=1, keepdims=True), 1e-12)
    log_sharpness = np.zeros((len(points), 1))
    for halving in range(12):
        weights = np.exp(-near * np.exp(log_sharpness))
        weights /= weights.sum(axis=1, keepdims=True)
        entropy = -(weights * np.log(weights + 1e-12)).sum(axis=1, keepdims=True)
        log_sharpness += np.sign(entropy - np.log(perplexity)) * 4 / 2**halving
    affinities = np.zeros(squared.shape, np.float32)
    np.put_along_axis(affinities, neighbours, weights, axis=1)
    return (affinities + affinities.T) / (2 * len(points))


def _squared_distances(points: np.ndarray) -> np.ndarray:
    squares = (points**2).sum(axis=1, keepdims=True)
    ones = np.ones_like(squares)
    return np.hstack([points, squares, ones]) @ np.hstack([-2 * points, ones, squares]).T
