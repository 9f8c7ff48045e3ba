"""What validation measures under one yardstick: datasets as they are, changed, blended, mixed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.scoring.yardstick import Yardstick, embedded_set
from sedd_ops.studies.changes import (
    BREAKAGE,
    CHANGES,
    CODECS,
    DAMAGE,
    LADDERS,
    SHARES,
    SIZES,
    SOFTENING,
    Blends,
    ChangedFrames,
)
from sedd_ops.studies.datasets import StudyDataset
from sedd_ops.style.extraction import Copies
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.sample import capped

CHANGED_FRAMES = 12  # enough, since the same frames are compared before and after
OWN_DRIVES = "own drives"  # as an origin: the reference's camera, on drives that it lacks

Row = dict[str, Any]
_LABELS = {"recipe": str, "reference": str, "dataset": str, "trained_on": bool}
GAPS = _LABELS | {"origin": str, "frames": int, "sedd1": float, "sedd2": float, "spread": float}
# In a series, such as a ladder of worse builds, `before` is the gap at the previous step.
CHANGED = _LABELS | {"kind": str, "change": str, "before": float, "after": float}
HALVES = {"reference": str, "size": str, "sedd1": float, "sedd1_low": float, "floor_high": float}


@dataclass(frozen=True)
class Evidence:
    gaps: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=GAPS))
    changed: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=CHANGED))
    halves: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=HALVES))

    @classmethod
    def join(cls, parts: Iterable["Evidence"]) -> "Evidence":
        parts = [cls(), *parts]
        return cls(
            pl.concat(part.gaps for part in parts),
            pl.concat(part.changed for part in parts),
            pl.concat(part.halves for part in parts),
        )

    def of_recipe(self, recipe: str) -> "Evidence":
        gaps, changed = (table.filter(recipe=recipe) for table in (self.gaps, self.changed))
        return Evidence(gaps, changed, self.halves)


def gather_evidence(
    yardstick: Yardstick,
    store: FeatureStore,
    datasets: Sequence[StudyDataset],
    *,
    recipe: str,
    trained_families: set[str],
    blends: Sequence[Blends] = (),
    with_changes: bool = True,
) -> Evidence:
    """Score `datasets`, marking those whose family the model was trained on."""
    reference = " + ".join(real.name for real in yardstick.reference.sets)
    gaps: list[Row] = []
    changed: list[Row] = []
    sets = {one: yardstick.embed(one.dataset, store) for one in datasets}
    sets = {one: embedded for one, embedded in sets.items() if len(embedded) >= FEWEST_FRAMES}
    cameras = [embedded for one, embedded in sets.items() if one.origin == "real"]
    for one, embedded in sets.items():
        labels = {
            "recipe": recipe,
            "reference": reference,
            "dataset": one.name,
            "trained_on": one.family in trained_families,
        }
        gap = yardstick.gap(embedded)
        scores = {"sedd1": gap.sedd1, "sedd2": gap.sedd2, "spread": _spread(embedded, yardstick)}
        gaps.append(labels | {"origin": one.origin, "frames": gap.frames} | scores)
        if with_changes and one.origin == "synthetic":
            sample = capped(one.dataset.with_frames(embedded.frames), CHANGED_FRAMES)
            rows = [*_changes(sample, yardstick, store), *_mixtures(cameras, embedded, yardstick)]
            for blend in blends:
                if blend.raw.name == one.name:
                    rows += _blends(blend, yardstick, store)
            changed += [labels | row for row in rows]
    return Evidence(pl.DataFrame(gaps, GAPS), pl.DataFrame(changed, CHANGED))


def _spread(embedded: EmbeddedSet, yardstick: Yardstick) -> float | None:
    """The frames' standard deviation along the gap, as a share of the gap."""
    offset = embedded.centre - yardstick.reference.centre
    return float((embedded.embeddings @ offset).std() / (offset @ offset)) if offset.any() else None


def _changes(sample: Dataset, yardstick: Yardstick, store: FeatureStore) -> Iterator[Row]:
    def gaps_after(copies: ChangedFrames) -> dict[str, float]:
        return dict(zip(copies.names, _gaps_of(copies, sample, yardstick, store), strict=True))

    intact = gaps_after(ChangedFrames(tuple(CHANGES)))
    broken = gaps_after(ChangedFrames(("none", *DAMAGE), first=BREAKAGE))
    for kind, names, gaps in (
        ("codec", CODECS, intact),
        ("size", SIZES, intact),
        ("blur", SOFTENING, intact),
        ("damage", DAMAGE, intact),
        ("damage when broken", DAMAGE, broken),
    ):
        for name in names:
            yield {"kind": kind, "change": name, "before": gaps["none"], "after": gaps[name]}
    for ladder, steps in LADDERS.items():
        yield from _series("ladder", ladder, [intact[step] for step in ("none", *steps)])


def _blends(blends: Blends, yardstick: Yardstick, store: FeatureStore) -> list[Row]:
    frames = yardstick.embed(blends.raw, store).frames
    if len(frames) < FEWEST_FRAMES:
        return []
    gaps = _gaps_of(blends, blends.raw.with_frames(frames), yardstick, store)
    return _series("blend", f"into {blends.enhanced}", gaps)


def _mixtures(
    cameras: Sequence[EmbeddedSet], renders: EmbeddedSet, yardstick: Yardstick
) -> Iterator[Row]:
    # Mixing the means is the average over every choice of the frames to replace.
    shares = np.array(SHARES)[:, None]
    for camera in cameras:
        centres = (1 - shares) * camera.centre + shares * renders.centre
        gaps = np.linalg.norm(centres - yardstick.reference.centre, axis=1)
        yield from _series("mixture", f"mixed into {camera.name}", gaps.tolist())


def _gaps_of(
    copies: Copies, sample: Dataset, yardstick: Yardstick, store: FeatureStore
) -> list[float]:
    """The SEDD1 of each copy of a sample."""
    grams = store.with_featurizer(yardstick.model.featurizer).copy_grams(sample, copies)
    embeddings = yardstick.model.embed(grams).swapaxes(0, 1)  # (copies, frames, 64)
    return [yardstick.gap(embedded_set(sample, copy)).sedd1 for copy in embeddings]


def _series(kind: str, change: str, gaps: Sequence[float]) -> list[Row]:
    return [
        {"kind": kind, "change": change, "before": before, "after": after}
        for before, after in pairwise(gaps)
    ]
