"""The gaps that validation judges: datasets as they are, changed, and mixed, under one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.score import Gap, estimate_sedd1, measure_gap
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.scoring.yardstick import embedded_set
from sedd_ops.studies.changes import CHANGES, CODECS, SIZES, ChangedFrames
from sedd_ops.studies.folds import Subject
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.sample import capped

CHANGED_FRAMES = 12  # enough, since the same frames are compared before and after
MIXED_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Scores:
    """One fold's datasets as they are."""

    left_out: tuple[str, ...]
    real: dict[str, Gap]
    synthetic: dict[str, Gap]
    mixtures: dict[str, list[float]]  # SEDD1 as renders replace real frames, by MIXED_SHARES


@dataclass(frozen=True)
class Response:
    """How one dataset's SEDD1 answers to changes of its frames."""

    dataset: str
    is_synthetic: bool
    trained_against: bool
    before: float
    after: dict[str, float]


@dataclass(frozen=True)
class Trial:
    model: StyleModel
    store: FeatureStore
    reference_parts: Sequence[Dataset]
    frames: int  # the most that are scored of a dataset

    def scores(
        self, left_out: tuple[str, ...], real: Sequence[Dataset], synthetic: Sequence[Dataset]
    ) -> Scores:
        reals, renders = ([self._embed(d, self.frames) for d in side] for side in (real, synthetic))
        return Scores(
            left_out,
            {one.name: measure_gap(one, self._reference) for one in reals},
            {one.name: measure_gap(one, self._reference) for one in renders},
            {f"{a.name} to {b.name}": self._mixtures(a, b) for a in reals for b in renders},
        )

    def response(self, subject: Subject, part: Dataset, *, trained_against: bool) -> Response:
        is_synthetic = subject.origin == "synthetic"
        changes = ChangedFrames(tuple(CHANGES if is_synthetic else CODECS | SIZES))
        part = capped(part, CHANGED_FRAMES)
        grams = self.store.with_featurizer(self.model.featurizer).copy_grams(part, changes)
        changed = self.model.embed(grams).swapaxes(0, 1)  # (changes, frames, 64)
        gaps = [self._sedd1(embedded_set(part, embeddings)) for embeddings in changed]
        before = self._sedd1(self._embed(part, CHANGED_FRAMES))
        after = dict(zip(changes.names, gaps, strict=True))
        return Response(subject.name, is_synthetic, trained_against, before, after)

    @cached_property
    def _reference(self) -> Reference:
        sets = [self._embed(part, self.frames) for part in self.reference_parts if len(part.frames)]
        return Reference(sets, self.model.bandwidth)

    def _embed(self, dataset: Dataset, frames: int) -> EmbeddedSet:
        sample = capped(dataset, frames)
        return embedded_set(sample, self.store.embed(sample, self.model))

    def _sedd1(self, embedded: EmbeddedSet) -> float:
        return estimate_sedd1(embedded, self._reference).value

    def _mixtures(self, real: EmbeddedSet, renders: EmbeddedSet) -> list[float]:
        # Mixing the means is the average over every choice of the frames to replace.
        shares = np.array(MIXED_SHARES)[:, None]
        centres = (1 - shares) * real.centre + shares * renders.centre
        return np.linalg.norm(centres - self._reference.centre, axis=1).tolist()
