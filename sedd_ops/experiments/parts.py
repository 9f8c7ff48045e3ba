"""The frames that a study scores: one split of a dataset, less all that would flatter it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.experiments.bench import Bench
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.gap.wording import counted
from sedd_ops.scoring.yardstick import embedded_set
from sedd_ops.studies.folds import Subject
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.sample import capped

_SPLITS = {
    "val": ["val"],
    "test": ["test"],
    "held out": ["val", "test"],
    "all": ["train", "val", "test"],
}


@dataclass(frozen=True, eq=False)
class Part:
    subject: Subject
    split: str
    dataset: Dataset

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def labels(self) -> dict[str, object]:
        """The first columns of its row."""
        return {
            "dataset": self.name,
            "origin": self.subject.known_origin,
            "split": self.split,
            "frames": len(self.dataset.frames),
        }


class Parts:
    """Gaps are measured to the reference's validation split, so that its test split gets a row.

    No part holds a frame that the current model trained on, or one of those it is measured to.
    """

    def __init__(self, bench: Bench, cap: int) -> None:
        self._cap, self._barred = cap, bench.model.trained_on
        self._left_out: list[str] = []
        for split in ("val", "held out"):
            real = [self._cut(subject, split) for subject in bench.having("reference")]
            if sum(len(dataset.frames) for dataset in real) >= FEWEST_FRAMES:
                break
        else:
            raise SeddError(
                f"This study needs {FEWEST_FRAMES} real frames that training held out: "
                "add real footage with `sedd add NAME LOCATION --role reference`."
            )
        self._real_split = split
        self._barred |= checksums(real)
        self.real = [capped(dataset, cap) for dataset in real if len(dataset.frames)]

    def take(self, subjects: Iterable[Subject], split: str) -> list[Part]:
        """A split with too few frames gives way to all of the dataset's usable ones."""
        parts = []
        for subject in subjects:
            for tried in (split, "all"):
                if len((dataset := self._cut(subject, tried)).frames) >= FEWEST_FRAMES:
                    parts.append(Part(subject, tried, capped(dataset, self._cap)))
                    break
            else:
                self._left_out.append(subject.name)
        return parts

    @property
    def sentences(self) -> list[str]:
        frames = counted(sum(len(dataset.frames) for dataset in self.real), "frame")
        split = "validation split" if self._real_split == "val" else "held-out part"
        names = ", ".join(dataset.name for dataset in self.real)
        sentences = [f"Gaps are to {frames} from the {split} of {names}."]
        if self._left_out:
            sentences.append(
                f"Left out, with fewer than {FEWEST_FRAMES} frames that are neither trained on nor "
                f"measured to: {', '.join(sorted(set(self._left_out)))}."
            )
        return sentences

    def _cut(self, subject: Subject, split: str) -> Dataset:
        rows = subject.dataset.frames.filter(pl.col("split").is_in(_SPLITS[split]))
        return without(subject.dataset.with_frames(rows), self._barred)


def checksums(datasets: Iterable[Dataset]) -> frozenset[str]:
    return frozenset(checksum for dataset in datasets for checksum in dataset.frames["checksum"])


def without(dataset: Dataset, barred: Collection[str]) -> Dataset:
    return dataset.with_frames(dataset.frames.filter(~pl.col("checksum").is_in(list(barred))))


def embed(
    real: Sequence[Dataset], others: Sequence[Dataset], model: StyleModel, store: FeatureStore
) -> tuple[Reference, list[EmbeddedSet]]:
    sets = [embedded_set(dataset, store.embed(dataset, model)) for dataset in (*real, *others)]
    return Reference(sets[: len(real)], model.bandwidth), sets[len(real) :]
