"""The drives and frames that lie furthest from real, or that moved furthest from it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sedd_ops.gap.distances import distances_to
from sedd_ops.gap.intervals import LEVEL, TINY, student
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.scenes import pair_rows
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet, group_means, number_groups


@dataclass(frozen=True)
class Offender:
    name: str
    frames: int
    distance: float  # from the reference's centre: for a drive, its own SEDD1
    change: float | None  # against the same scenes of the baseline


def find_worst(
    batch: EmbeddedSet,
    reference: Reference,
    *,
    by: str,
    count: int,
    partner: EmbeddedSet | None = None,
) -> tuple[Offender, ...]:
    """The worst values of the column `by`; with a paired set, those that grew most against it."""
    rows = partner_rows = np.arange(len(batch))
    if partner:
        rows, partner_rows = pair_rows(batch.frames, partner.frames)
    values = batch.frames[by].gather(rows)
    if values.n_unique() < 2:  # a lone drive is not the worst of anything
        return ()

    def distances(embedded: EmbeddedSet, own_rows: np.ndarray) -> np.ndarray:
        if by == "frame":
            return distances_to(embedded.embeddings, reference.centre)[own_rows]
        return distances_to(group_means(embedded.embeddings, groups, own_rows), reference.centre)

    if by == "frame":
        table = pl.DataFrame({"name": values}).with_columns(frames=1)
    else:
        names, groups = number_groups(values)
        table = pl.DataFrame({"name": names, "frames": np.bincount(groups)})
    distance = distances(batch, rows)
    change = pl.Series(distance - distances(partner, partner_rows)) if partner else None
    table = table.with_columns(distance=pl.Series(distance), change=change)
    order = ["change", "distance", "name"] if partner else ["distance", "name"]
    worst = table.top_k(count, by=order).sort(order, descending=True)
    return tuple(Offender(**row) for row in worst.iter_rows(named=True))


@dataclass(frozen=True)
class Setback:
    """A part of a build that lies further from real than the baseline does."""

    part: str
    growth: float  # of the gap
    least: float  # the lower end of its interval
    before: float


def find_setbacks(
    batch: EmbeddedSet, baseline: EmbeddedSet, reference: Reference, *, smallest: float
) -> list[Setback]:
    """How much worse each drive, and the new scenes, became. A mean over all would hide one.

    Parts under the share `smallest` of the frames are passed over.
    """
    rows, partners = pair_rows(batch.frames, baseline.frames)
    if 2 * len(rows) < len(batch):
        return []
    fewest = max(smallest * len(batch), FEWEST_FRAMES)
    names, drives = number_groups(batch.frames["drive"].gather(rows))
    large = np.flatnonzero((np.bincount(drives) >= fewest) & (len(names) > 1))
    setbacks = []
    for drive in large:
        new, old = batch.embeddings[rows[drives == drive]], partners[drives == drive]
        after, pulls = _gap_and_pulls(new, reference)
        before, old_pulls = _gap_and_pulls(baseline.embeddings[old], reference)
        error = np.std(pulls - old_pulls, ddof=1) / np.sqrt(len(new))
        reach = student(len(new) - 1, 1 - (1 - LEVEL) / len(large)) * float(error)
        growth = after - before
        setbacks.append(Setback(f"its drive {names[drive]}", growth, growth - reach, before))

    added = np.setdiff1d(np.arange(len(batch)), rows)
    if len(added) >= fewest:
        after, pulls = _gap_and_pulls(batch.embeddings[added], reference)
        # A sound new route differs from the old ones as much as they do from each other.
        gaps = distances_to(baseline.unit_means, reference.centre)
        error = np.sqrt(gaps.var(ddof=1) * (1 + 1 / len(gaps)) + pulls.var(ddof=1) / len(added))
        before = float(gaps.mean())
        part = (
            f"its new part ({len(added):,} frames, such as {batch.frames['frame'][int(added[0])]})"
        )
        reach = student(len(gaps) - 1) * float(error)
        setbacks.append(Setback(part, after - before, after - before - reach, before))
    return setbacks


def _gap_and_pulls(embeddings: np.ndarray, reference: Reference) -> tuple[float, np.ndarray]:
    """These frames' SEDD1, and how far each frame lies in its direction."""
    offset = embeddings.mean(axis=0, dtype=np.float64) - reference.centre
    gap = float(np.linalg.norm(offset))
    return gap, embeddings @ (offset / max(gap, TINY))
