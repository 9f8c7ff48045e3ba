"""What validation measures under one yardstick: datasets as they are, changed, blended, mixed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import polars as pl

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.scoring.yardstick import Yardstick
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
_GAP = {
    "frames": int,
    "drives": int,
    "sedd1": float,
    "sedd2": float,
    "sedd1_interval": list[float],
    "sedd2_interval": list[float],
    "notes": list[str],
}
# `recoded` is a camera's SEDD1 after H.264, where it is set against neural renders.
GAPS: dict[str, Any] = _LABELS | {"origin": str} | _GAP | {"spread": float, "recoded": float}
# In a series, such as a ladder of worse builds, `before` is the gap at the previous step.
CHANGED = _LABELS | {"kind": str, "change": str, "step": str, "before": float, "after": float}
HALVES = {"reference": str, "size": str, "sedd1": float, "sedd1_low": float, "floor_high": float}
PEER_GAPS = _LABELS | {"origin": str, "fid": float, "kid": float}
_MIXED_INTO = "mixed into "


@dataclass(frozen=True)
class Evidence:
    gaps: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=GAPS))
    changed: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=CHANGED))
    halves: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=HALVES))
    peers: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=PEER_GAPS))

    @classmethod
    def join(cls, parts: Iterable["Evidence"]) -> "Evidence":
        tables = zip(*(vars(part).values() for part in (cls(), *parts)), strict=True)
        return cls(*map(pl.concat, tables))

    def of_recipe(self, recipe: str) -> "Evidence":
        gaps, changed = (table.filter(recipe=recipe) for table in (self.gaps, self.changed))
        return replace(self, gaps=gaps, changed=changed)

    def as_dict(self) -> dict[str, Any]:
        """One recipe's evidence: `scores` per reference, and `responses` per changed dataset."""
        single = self.changed.filter(pl.col("kind").is_in(["codec", "size", "blur", "damage"]))
        ladders = self.changed.filter(kind="ladder")
        changed = pl.concat([single, ladders]).partition_by("reference", "dataset")
        return {
            "scores": [self._scores(rows) for rows in self.gaps.partition_by("reference")],
            "responses": [
                {
                    "reference": rows["reference"][0],
                    "dataset": rows["dataset"][0],
                    "is_synthetic": True,
                    "trained_against": rows["trained_on"][0],
                    "before": rows["before"][0],
                    "after": dict(rows.select("step", "after").rows()),
                }
                for rows in changed
            ],
        }

    def _scores(self, gaps: pl.DataFrame) -> dict[str, Any]:
        reference = gaps["reference"][0]
        by_origin = {
            origin.replace(" ", "_"): dict(
                gaps.filter(origin=origin).select("dataset", pl.struct(*_GAP)).rows()
            )
            for origin in ("real", "synthetic", "neural", OWN_DRIVES)
        }
        mixtures: dict[str, list[float]] = {}
        for step in self.changed.filter(reference=reference, kind="mixture").to_dicts():
            pair = f"{step['change'].removeprefix(_MIXED_INTO)} to {step['dataset']}"
            mixtures.setdefault(pair, [step["before"]]).append(step["after"])
        left_out = gaps.filter(trained_on=False)["dataset"].to_list()
        return {"reference": reference, "left_out": left_out, **by_origin, "mixtures": mixtures}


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
    has_neural = any(one.origin == "neural" for one in sets)
    for one, embedded in sets.items():
        labels = {
            "recipe": recipe,
            "reference": reference,
            "dataset": one.name,
            "trained_on": one.family in trained_families,
        }
        others = {"origin": one.origin, "spread": _spread(embedded, yardstick)}
        if has_neural and one.origin == "real":
            scored = one.dataset.with_frames(embedded.frames)
            (others["recoded"],) = _gaps_of(ChangedFrames(("H.264",)), scored, yardstick, store)
        gaps.append(labels | yardstick.gap(embedded).as_dict() | others)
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
            yield from _series(kind, name, {step: gaps[step] for step in ("none", name)})
    for ladder, steps in LADDERS.items():
        yield from _series("ladder", ladder, {step: intact[step] for step in ("none", *steps)})


def _blends(blends: Blends, yardstick: Yardstick, store: FeatureStore) -> list[Row]:
    frames = yardstick.embed(blends.raw, store).frames
    if len(frames) < FEWEST_FRAMES:
        return []
    gaps = _gaps_of(blends, blends.raw.with_frames(frames), yardstick, store)
    return _series("blend", f"into {blends.enhanced}", dict(zip(SHARES, gaps, strict=True)))


def _mixtures(
    cameras: Sequence[EmbeddedSet], renders: EmbeddedSet, yardstick: Yardstick
) -> Iterator[Row]:
    # Mixing the means is the average over every choice of the frames to replace.
    for camera in cameras:
        centres = {share: (1 - share) * camera.centre + share * renders.centre for share in SHARES}
        gaps = {share: yardstick.distance(centre[None]) for share, centre in centres.items()}
        yield from _series("mixture", _MIXED_INTO + camera.name, gaps)


def _gaps_of(
    copies: Copies, sample: Dataset, yardstick: Yardstick, store: FeatureStore
) -> list[float]:
    """The SEDD1 of each copy of a sample."""
    grams = store.with_featurizer(yardstick.model.featurizer).copy_grams(sample, copies)
    embeddings = yardstick.model.embed(grams).swapaxes(0, 1)  # (copies, frames, 64)
    return [yardstick.distance(copy) for copy in embeddings]


def _series(kind: str, change: str, gaps: Mapping[Any, float]) -> list[Row]:
    """A row for each step after the first."""
    return [
        {"kind": kind, "change": change, "step": str(step), "before": before, "after": after}
        for (_, before), (step, after) in pairwise(gaps.items())
    ]
