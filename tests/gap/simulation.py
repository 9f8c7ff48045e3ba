"""Embeddings with a known true gap, correlated the way footage is."""

import numpy as np
import polars as pl

from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet

DIMENSIONS = 64


def spectrum(decay):
    """Deviations by direction, of total variance 1: isotropic at 0, a few dominant ones at 1."""
    scales = np.arange(1, DIMENSIONS + 1) ** -float(decay)
    return scales / np.linalg.norm(scales)


def offset(length, direction=3):
    return length * np.eye(DIMENSIONS)[direction]


def embedded(name, embeddings, drives=None, *, prefix="", lost=None, lost_blank=0, **columns):
    """A set from bare embeddings; without `drives`, each frame is a drive of its own."""
    count = len(embeddings)
    drives = np.arange(count) if drives is None else np.asarray(drives)
    frames = pl.DataFrame({"drive": drives, "index": np.arange(count)}).select(
        frame=pl.format("{}d{}/{}.png", pl.lit(prefix), "drive", "index"),
        drive=pl.format("{}d{}", pl.lit(prefix), "drive"),
        index="index",
        camera=pl.lit(None, pl.String),
        condition=pl.lit(None, pl.String),
        checksum=pl.format("{}-{}", pl.lit(name), "index"),
        blank=pl.lit(False),
    )
    frames = frames.head(count).with_columns(pl.Series(k, v) for k, v in columns.items())
    return EmbeddedSet(name, frames, np.asarray(embeddings, np.float32), lost or {}, lost_blank)


def footage(rng, sizes, *, decay=1.0):
    """Embeddings around 0 and their drives: 60% of the variance is the drive's, the rest drifts."""
    drives = np.repeat(np.arange(len(sizes)), sizes)
    drift = rng.normal(size=(len(drives), DIMENSIONS))
    for i in np.flatnonzero(np.diff(drives) == 0):
        drift[i + 1] = 0.8 * drift[i] + 0.6 * drift[i + 1]
    own = rng.normal(size=(len(sizes), DIMENSIONS))[drives]
    return (np.sqrt(0.6) * own + np.sqrt(0.4) * drift) * spectrum(decay), drives


def simulated(name, rng, sizes, centre=0.0, *, decay=1.0, **options):
    embeddings, drives = footage(rng, sizes, decay=decay)
    return embedded(name, embeddings + centre, drives, prefix=f"{name}-", **options)


def real(rng, drives=30, frames=6, *, decay=1.0, bandwidth=2.0):
    return Reference([simulated("real", rng, [frames] * drives, decay=decay)], bandwidth)


def true_sedd2(centre, *, decay, bandwidth):
    """The squared MMD between two Gaussians that differ only in their means."""
    widths = bandwidth**2 + 2 * spectrum(decay) ** 2
    same = np.prod(bandwidth / np.sqrt(widths))
    return 2 * same * (1 - np.exp(-np.sum(centre**2 / widths) / 2))


def rebuilt(old, name, embeddings, **changes):
    """The same scenes with other embeddings."""
    return EmbeddedSet(name, old.frames, np.asarray(embeddings, np.float32), **changes)
