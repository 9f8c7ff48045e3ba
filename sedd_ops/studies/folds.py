"""Which datasets validation trains on and which it scores, fixed by names and roles alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.sets import FEWEST_FRAMES

Origin = Literal["real", "synthetic"]
_ORIGINS: dict[str, Origin] = {"reference": "real", "training": "synthetic"}


@dataclass(frozen=True, eq=False)
class Subject:
    dataset: Dataset
    role: str
    origin: Origin | None = None  # None: as its role implies, which a candidate's does not
    family: str | None = None  # its fleet or renderer. None: a family of its own

    @property
    def name(self) -> str:
        return self.dataset.name

    @property
    def known_origin(self) -> Origin | None:
        return self.origin or _ORIGINS.get(self.role)

    @property
    def training_part(self) -> Dataset:
        return self.dataset.with_frames(self.dataset.frames.filter(split="train"))

    @property
    def held_out(self) -> Dataset:
        return self.dataset.with_frames(self.dataset.frames.filter(pl.col("split") != "train"))


@dataclass(frozen=True)
class Fold:
    left_out: tuple[str, ...]  # families
    reference: tuple[Subject, ...]  # the real class, whose held-out frames gaps are measured to
    renders: tuple[Subject, ...]  # the synthetic classes
    unseen: tuple[Subject, ...]  # scored whole: nothing of their families is trained on


def settle_subjects(subjects: Sequence[Subject]) -> tuple[list[Subject], list[str]]:
    """The subjects that can be used, with origin and family filled in, and why others cannot."""
    usable, notes = [], []
    for subject in sorted(subjects, key=lambda subject: subject.name):
        origin = subject.known_origin
        if origin is None:
            notes.append(f"{subject.name} is left out: state its origin, real or synthetic.")
        elif len(subject.dataset.frames) < FEWEST_FRAMES:
            notes.append(f"{subject.name} is left out: it has fewer than {FEWEST_FRAMES} frames.")
        else:
            usable.append(replace(subject, origin=origin, family=subject.family or subject.name))
    return usable, notes


def plan_folds(subjects: Sequence[Subject]) -> list[Fold]:
    """One fold for each pair of a synthetic family and a real one, where enough is left to train.

    Real candidates are never trained on, so those of other fleets than the reference's share the
    folds that keep the whole reference. They come first.
    """
    references = [s for s in subjects if s.role == "reference" and s.origin == "real"]
    renders = [s for s in subjects if s.origin == "synthetic"]
    fleets = _families(references)
    strangers = [s for s in subjects if s.origin == "real" and s.family not in fleets]
    groups: list[tuple[tuple[str, ...], list[Subject]]] = [
        ((fleet,), [s for s in subjects if s.origin == "real" and s.family == fleet])
        for fleet in fleets
    ]
    if strangers or len(fleets) == 1:
        groups.insert(0, ((), strangers))
    folds = [
        Fold(
            left_out=(*fleet, renderer),
            reference=tuple(s for s in references if s.family not in fleet),
            renders=tuple(s for s in renders if s.family != renderer),
            unseen=(*real, *(s for s in renders if s.family == renderer)),
        )
        for fleet, real in groups
        for renderer in _families(renders)
    ]
    return [fold for fold in folds if _is_workable(fold)]


def _families(subjects: Sequence[Subject]) -> list[str]:
    return sorted({str(subject.family) for subject in subjects})


def _is_workable(fold: Fold) -> bool:
    sides = (fold.reference, fold.renders)
    can_train = all(any(len(s.training_part.frames) for s in side) for side in sides)
    return can_train and sum(len(s.held_out.frames) for s in fold.reference) >= FEWEST_FRAMES
