"""A model, a reference and their version: the one way in which anything is scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from sedd_ops.datasets.account import tally
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.gate import Verdict, judge
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.score import Gap, measure_gap
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.scoring.versions import footage_key, reference_version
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
        version = reference_version(model.id, [footage_key(one.frames) for one in real])
        unseen = [one.take(np.flatnonzero(~is_trained_on(one.frames, model))) for one in real]
        return cls(model, model_version, Reference(unseen, model.bandwidth), version)

    def embed(self, dataset: Dataset, store: FeatureStore) -> EmbeddedSet:
        """The frames that a dataset is scored on, with their embeddings."""
        embeddings = store.embed(dataset, self.model)
        return self.leave_out_known(embedded_set(dataset, embeddings, store))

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
        return measure_gap(embedded, self.reference)

    def judge(
        self, candidate: EmbeddedSet, rule: GateRule, baseline: EmbeddedSet | None = None
    ) -> Verdict:
        return judge(candidate, self.reference, rule, baseline)


def is_trained_on(frames: pl.DataFrame, model: StyleModel) -> pl.Series:
    return frames["checksum"].is_in(list(model.trained_on))


def embedded_set(
    dataset: Dataset, embeddings: np.ndarray, store: FeatureStore | None = None
) -> EmbeddedSet:
    """A dataset's kept frames with their embeddings, and the count of those that it lost."""
    lost = dataset.table.filter(pl.col("excluded").is_not_null())
    return EmbeddedSet(
        dataset.name,
        dataset.frames,
        embeddings,
        lost=tally(lost["excluded"]),
        lost_blank=int(lost["blank"].sum()),
        thumbnails=store.thumbnails if store else None,
    )
