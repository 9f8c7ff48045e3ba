"""The t-SNE map: frames placed so that those alike in style lie together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet, even_samples
from sedd_ops.reports.marks import Mark, mark
from sedd_ops.reports.pictures import Album, evenly

MOST_POINTS = 2000
REAL_POINTS = 400
MOST_THUMBNAILS = 300
SIDE, MARGIN = 600, 14


@dataclass(frozen=True)
class Cloud:
    """One dataset on the map."""

    name: str
    mark: Mark
    points: list[tuple[int, int, str, str | None]]  # x, y, frame, thumbnail


def style_map(sets: Sequence[EmbeddedSet], reference: Reference, album: Album) -> list[Cloud]:
    others = [one for one in sets if len(one)]
    marks = [mark(i, real=True) for i in range(len(reference.sets))]
    marks += [mark(i) for i in range(len(others))]
    # A large reference would only bury a small batch, and take seconds to lay out.
    points_wanted = min(2 * sum(map(len, others)) + REAL_POINTS, MOST_POINTS)
    samples = even_samples([*reference.sets, *others], points_wanted)
    places = _lay_out(np.concatenate([sample.embeddings for sample in samples])).tolist()
    pictured = set(evenly(len(places), MOST_THUMBNAILS))

    clouds, start = [], 0
    for sample, own_mark in zip(samples, marks, strict=True):
        frames = dict(enumerate(sample.frames["frame"], start))
        chosen = [i for i in frames if i in pictured]
        urls = dict(zip(chosen, album.urls(sample.name, [frames[i] for i in chosen]), strict=True))
        points = [(places[i][0], places[i][1], frame, urls.get(i)) for i, frame in frames.items()]
        clouds.append(Cloud(sample.name, own_mark, points))
        start += len(sample)
    return clouds


def _lay_out(embeddings: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    points = embeddings - embeddings.mean(axis=0, dtype=np.float64)
    # Identical embeddings have no principal axes to start from, so all are nudged apart.
    points = points / (points.std() or 1) + np.random.default_rng(0).normal(0, 1e-4, points.shape)
    # A third of the usual iterations at a coarser angle: the clusters have settled by then.
    tsne = TSNE(perplexity=min(20, (len(points) - 1) / 3), max_iter=350, angle=0.8, random_state=0)
    # On a busy machine OpenMP's threads spend seconds waiting for each other at every step.
    with threadpool_limits(1, user_api="openmp"):
        places = tsne.fit_transform(points)
    places -= places.min(axis=0)
    places /= np.maximum(places.max(axis=0), 1e-9)
    return (MARGIN + places * (SIDE - 2 * MARGIN)).round().astype(int)
