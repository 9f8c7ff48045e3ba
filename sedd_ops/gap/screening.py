"""Ranking variants of a renderer or an enhancement, and saying which differences are real."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import comb
from typing import Any

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.change import Change, measure_change
from sedd_ops.gap.intervals import LEVEL, Estimate
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.scenes import scene_of
from sedd_ops.gap.score import estimate_sedd1
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.gap.wording import figure, percent, span


@dataclass(frozen=True)
class Variant:
    name: str
    frames: int
    sedd1: Estimate


@dataclass(frozen=True)
class Contrast:
    name: str
    against: str
    change: Change

    @property
    def real(self) -> bool:
        low, high = self.change.difference.interval
        return low > 1e-9 or high < -1e-9

    @property
    def sentence(self) -> str:
        difference, shares = self.change.difference, self.change.share_interval
        if not self.real:
            return (
                f"{self.name} cannot be told from {self.against}: the difference is "
                f"{figure(difference.value, signed=True)} "
                f"({span(difference.interval, signed=True)})."
            )
        sign = -1 if difference.value < 0 else 1
        if shares is None:
            low, high = sorted(sign * end for end in difference.interval)
            return (
                f"{self.name} is {'closer to' if sign < 0 else 'further from'} real than "
                f"{self.against} by {figure(abs(difference.value))} ({span((low, high))})."
            )
        low, high = sorted(max(sign * end, 0) for end in shares)
        share = percent(abs(difference.value) / self.change.before)
        amount = f"closed {share} of the gap" if sign < 0 else f"widened the gap by {share}"
        interval = f"{percent(low).removesuffix('%')}-{percent(high)}"
        return f"{self.name} {amount} ({interval}) against {self.against}."

    def as_dict(self) -> dict[str, Any]:
        named = {"name": self.name, "against": self.against, "real": self.real}
        return named | self.change.as_dict() | {"sentence": self.sentence}


@dataclass(frozen=True)
class Screening:
    ranking: tuple[Variant, ...]  # closest to real first
    baseline: str | None
    contrasts: tuple[Contrast, ...]  # each against the baseline, then each against the next in rank

    @property
    def sentences(self) -> tuple[str, ...]:
        return tuple(contrast.sentence for contrast in self.contrasts)

    def as_dict(self) -> dict[str, Any]:
        return {
            "baseline": self.baseline,
            "ranking": [
                {
                    "name": variant.name,
                    "frames": variant.frames,
                    "sedd1": variant.sedd1.value,
                    "sedd1_interval": list(variant.sedd1.interval),
                }
                for variant in self.ranking
            ],
            "contrasts": [contrast.as_dict() for contrast in self.contrasts],
        }


def screen(
    variants: Sequence[EmbeddedSet], reference: Reference, *, baseline: str | None = None
) -> Screening:
    """Rank the variants, and compare each with the baseline and with the next in rank.

    Intervals widen with the number of comparisons, so that 95% holds for all of them at once.
    """
    sets = {variant.name: variant for variant in variants}
    if len(sets) < max(len(variants), 2):
        raise SeddError(
            f"Screening needs at least 2 variants with different names and {FEWEST_FRAMES} frames "
            f"each, and found {len(sets)}; name more datasets or choose another attribute."
        )
    if baseline is not None and baseline not in sets:
        raise SeddError(
            f"The baseline {baseline!r} is not a variant; use one of {', '.join(sets)}."
        )
    ranking = sorted(
        (Variant(name, len(one), estimate_sedd1(one, reference)) for name, one in sets.items()),
        key=lambda variant: (variant.sedd1.value, variant.name),
    )
    order = [variant.name for variant in ranking if variant.name != baseline]
    pairs = [(name, baseline) for name in order if baseline is not None] + list(pairwise(order))
    # The data choose who are neighbours, so every possible pair counts as a comparison.
    level = 1 - (1 - LEVEL) / comb(len(sets), 2)
    contrasts = (
        Contrast(new, old, measure_change(sets[new], sets[old], reference, level=level))
        for new, old in pairs
    )
    return Screening(tuple(ranking), baseline, tuple(contrasts))


def split_by(embedded: EmbeddedSet, column: str) -> list[EmbeddedSet]:
    """One variant for each value of an attribute that has enough frames, named by that value."""
    choices = {name.removeprefix("attr."): name for name in embedded.grouping_columns}
    wanted = column.removeprefix("attr.")
    caseless = {name.casefold(): full for name, full in choices.items()}
    chosen = choices.get(wanted) or caseless.get(wanted.casefold())
    if chosen is None:
        raise SeddError(
            f"{embedded.name} has no attribute {column!r}; use one of {', '.join(choices)}."
        )
    variants = []
    values = embedded.frames[chosen].cast(pl.String).to_frame("value").with_row_index()
    for value, rows in values.drop_nulls().group_by("value").agg("index").sort("value").iter_rows():
        if len(rows) >= FEWEST_FRAMES:
            part = embedded.frames[rows]
            part = part.with_columns(scene=_scene_without(part, value))
            variants.append(EmbeddedSet(value, part, embedded.embeddings[rows]))
    return variants


def _scene_without(frames: pl.DataFrame, value: str) -> pl.Series:
    """A key that is equal for fog/0001.png and clear/0001.png, or 0001_fog and 0001_clear."""
    for name in frames.columns:
        if name.casefold() == "attr.scene" and frames[name].is_unique().all():
            return frames[name]
    word = re.compile(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])")
    return pl.Series([word.sub("", scene) for scene in scene_of(frames)])
