"""The drives and frames that lie furthest from real, or that moved furthest from it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sedd_ops.gap.distances import distances_to
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.scenes import pair_rows
from sedd_ops.gap.sets import EmbeddedSet, group_means, number_groups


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
    rows, partner_rows = pair_rows(batch, partner) if partner else (np.arange(len(batch)),) * 2
    values = batch.frames[by].gather(rows)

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
