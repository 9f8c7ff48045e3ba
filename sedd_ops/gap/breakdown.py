"""Where in a set the gap lies: by condition, camera, drive or attribute, and like for like."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sedd_ops.gap.distances import distances_to
from sedd_ops.gap.intervals import Estimate, Term, length_of_means
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.score import estimate_sedd1
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet, group_means, number_groups

SCHEMA = pl.Schema(
    {
        "by": pl.String,
        "value": pl.String,
        "frames": pl.Int64,
        "sedd1": pl.Float64,
        "sedd1_low": pl.Float64,
        "sedd1_high": pl.Float64,
    }
)
MOST_GROUPS = 1000
MOST_INTERVALS = 12
RANGES = 5


@dataclass(frozen=True)
class LikeForLike:
    """The gap to real frames of the same conditions, mixed in the candidate's proportions."""

    frames: int
    sedd1: Estimate
    conditions: pl.DataFrame  # in `SCHEMA`: each condition against its real counterpart


def break_down(embedded: EmbeddedSet, reference: Reference) -> pl.DataFrame:
    """Each group's SEDD1 to the whole reference, worst first, for each column that divides the set.

    Groups too small for a score come last, without an interval: noise inflates their gaps.
    """
    rows = []
    for column in embedded.grouping_columns:
        values = embedded.frames[column].cast(pl.String)
        if column.startswith("attr."):
            values = _ranges_if_numeric(values)
        names, groups = number_groups(values.fill_null("(none)"))
        counts = np.bincount(groups)
        if len(names) < 2 or (column != "drive" and counts.max() < 2):
            continue
        gaps = distances_to(group_means(embedded.embeddings, groups), reference.centre)
        worst_first = np.lexsort([-gaps, counts < FEWEST_FRAMES])
        for place, i in enumerate(worst_first[:MOST_GROUPS]):
            interval: tuple[float | None, ...] = (None, None)
            if place < MOST_INTERVALS and counts[i] >= FEWEST_FRAMES:
                group = embedded.take(np.flatnonzero(groups == i))
                interval = estimate_sedd1(group, reference).interval
            rows.append((column, names[i], int(counts[i]), float(gaps[i]), *interval))
    return pl.DataFrame(rows, SCHEMA, orient="row")


def like_for_like(embedded: EmbeddedSet, reference: Reference) -> LikeForLike | None:
    """Compare each condition with its real counterpart; None if both sides share too little."""
    matched, rows = [], []
    labels = [_conditions(real) for real in reference.sets]
    own = _conditions(embedded)
    for condition in sorted(set(own.unique().drop_nulls()) & set(pl.concat(labels).unique())):
        part = embedded.take((own == condition).arg_true().to_numpy())
        alike = [
            real.take((label == condition).arg_true().to_numpy())
            for real, label in zip(reference.sets, labels, strict=True)
        ]
        if min(len(part), sum(map(len, alike))) >= FEWEST_FRAMES:
            counterpart = Reference(alike, reference.bandwidth, optimism=reference.optimism)
            gap = estimate_sedd1(part, counterpart)
            matched.append((condition, len(part), counterpart))
            rows.append(("like for like", condition, len(part), gap.value, *gap.interval))
    if not matched:
        return None
    scored = embedded.take(own.is_in([name for name, _, _ in matched]).arg_true().to_numpy())
    terms = [Term(1, scored.units.counts)] + [
        replace(term, weight=term.weight * count / len(scored))
        for _, count, real in matched
        for term in real.terms
    ]
    means = np.concatenate([scored.unit_means] + [real.unit_means for _, _, real in matched])
    conditions = pl.DataFrame(rows, SCHEMA, orient="row").sort("sedd1", descending=True)
    sedd1 = reference.allow_for_fit(length_of_means(terms, means))
    return LikeForLike(len(scored), sedd1, conditions)


def _conditions(embedded: EmbeddedSet) -> pl.Series:
    return embedded.frames["condition"].cast(pl.String).str.to_lowercase()


def _ranges_if_numeric(values: pl.Series) -> pl.Series:
    """A setting with many numeric values, such as the sun's height, is grouped into ranges."""
    numbers = values.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.null_count() > values.null_count() or numbers.n_unique() <= MOST_INTERVALS:
        return values
    table = pl.DataFrame({"text": values, "number": numbers})
    part = (pl.col("number").rank("min").cast(pl.Int64) - 1) * RANGES // pl.col("number").count()
    ordered = pl.col("text").sort_by("number")
    return table.select(pl.format("{} to {}", ordered.first(), ordered.last()).over(part))[:, 0]
