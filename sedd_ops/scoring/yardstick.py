"""A model, a reference and their version: the one way in which anything is scored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.account import OVER_THE_CAP, tally
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.gate import Verdict, judge
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.score import Gap, measure_gap, measure_own_gap
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.scoring.conversion import DatasetFiles
from sedd_ops.scoring.frozen import Frozen
from sedd_ops.scoring.results import Row
from sedd_ops.scoring.versions import footage_key, reference_version

if TYPE_CHECKING:  # a refresh with nothing to score does not wait for torch
    from sedd_ops.style.model import StyleModel
    from sedd_ops.style.store import FeatureStore


@dataclass(frozen=True, eq=False)
class Yardstick:
    model: StyleModel
    model_version: str
    reference: Reference
    reference_version: str

    @classmethod
    def from_datasets(
        cls,
        model: StyleModel,
        real: Sequence[Dataset],
        store: FeatureStore,
        *,
        model_version: str | None = None,
    ) -> Self:
        """Measure to `real` under the model as it is."""
        sets = [embedded_set(dataset, store.embed(dataset, model), store) for dataset in real]
        return cls.from_embeddings(model, sets, model_version=model_version or model.id)

    @classmethod
    def from_embeddings(
        cls, model: StyleModel, real: Sequence[EmbeddedSet], *, model_version: str
    ) -> Self:
        """`real` holds whole datasets. The reference is their frames that were not trained on."""
        version = reference_version(model.base_id, [footage_key(one.frames) for one in real])
        unseen = [_unseen(one, model) for one in real]
        reference = Reference(unseen, model.bandwidth, optimism=model.optimism)
        return cls(model, model_version, reference, version)

    @classmethod
    def from_frozen(cls, frozen: Frozen) -> Self:
        from sedd_ops.style.model import StyleModel

        model = StyleModel.from_bytes(frozen.model)
        return cls(model, frozen.model_version, frozen.reference, frozen.reference_version)

    def freeze(self) -> Frozen:
        model = self.model.to_bytes()
        return Frozen(model, self.model_version, self.reference, self.reference_version)

    def embed(self, dataset: Dataset, store: FeatureStore) -> EmbeddedSet:
        """The frames that a dataset is scored on, with their embeddings."""
        embeddings = store.embed(dataset, self.model)
        return self.leave_out_known(embedded_set(dataset, embeddings, store, self.model))

    def leave_out_trained(self, embedded: EmbeddedSet) -> EmbeddedSet:
        """A reference dataset's own frames, as far as they are part of the reference."""
        return _unseen(embedded, self.model)

    def leave_out_known(self, embedded: EmbeddedSet) -> EmbeddedSet:
        """Drop frames that were trained on or are in the reference: they would flatter a score."""
        frames = embedded.frames
        real = pl.concat(one.frames["checksum"] for one in self.reference.sets)
        known = is_trained_on(frames, self.model) | frames["checksum"].is_in(real.implode())
        if not known.any():
            return embedded
        return replace(
            embedded.take(np.flatnonzero(~known)),
            lost=embedded.lost | {"shared": int(known.sum())},
            lost_blank=embedded.lost_blank + int(frames["blank"].filter(known).sum()),
        )

    def gap(self, embedded: EmbeddedSet) -> Gap:
        gap = measure_gap(embedded, self.reference)
        return replace(gap, parts=self.model.split_gap(embedded.centre - self.reference.centre))

    def distance(self, embeddings: np.ndarray) -> float:
        """SEDD1 alone, without its interval."""
        return float(np.linalg.norm(embeddings.mean(axis=0) - self.reference.centre))

    def score(self, dataset: Dataset, embedded: EmbeddedSet, role: str) -> Row:
        """A dataset's row. If it cannot be scored, the row says why."""
        row = Row(dataset.name, role, account=dataset.account)
        try:
            dataset.require_usable()
            return replace(row, gap=self.gap(embedded))
        except SeddError as error:
            return replace(row, status="failed", notes=(str(error),))

    def score_reference(self, dataset: Dataset) -> Row:
        """The row of a dataset of the reference: half of it against the rest."""
        row = Row(dataset.name, "reference", account=dataset.account)
        try:
            return replace(row, gap=measure_own_gap(dataset.name, self.reference))
        except SeddError as error:
            return replace(row, status="unscored", notes=(str(error),))

    def judge(
        self,
        candidate: EmbeddedSet,
        rule: GateRule,
        baseline: EmbeddedSet | None = None,
        anchors: Sequence[EmbeddedSet] = (),
    ) -> Verdict:
        return judge(candidate, self.reference, rule, baseline, anchors, split=self.model.split_gap)


def _unseen(embedded: EmbeddedSet, model: StyleModel) -> EmbeddedSet:
    return embedded.take(np.flatnonzero(~is_trained_on(embedded.frames, model)))


def is_trained_on(frames: pl.DataFrame, model: StyleModel) -> pl.Series:
    return frames["checksum"].is_in(list(model.trained_on))


def embedded_set(
    dataset: Dataset,
    embeddings: np.ndarray,
    store: FeatureStore | None = None,
    model: StyleModel | None = None,
) -> EmbeddedSet:
    """A dataset's kept frames with their embeddings, and those that it lost.

    The gate needs the store for thumbnails, and the model too to compare like with like.
    """
    lost = dataset.table.filter(pl.col("excluded").is_not_null())
    return EmbeddedSet(
        dataset.name,
        dataset.frames,
        embeddings,
        lost=tally(lost["excluded"]),
        lost_blank=int(lost["blank"].sum()),
        thumbnails=store.thumbnails if store else None,
        left_out=lost,
        unread=dataset.skipped.get(OVER_THE_CAP, 0),
        original=DatasetFiles(dataset, store, model) if store and model else None,
    )
