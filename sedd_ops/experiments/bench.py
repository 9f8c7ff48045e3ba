"""What every study starts from, and how many frames it may use."""

from collections.abc import Sequence
from dataclasses import dataclass

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.sets import FEWEST_FRAMES
from sedd_ops.studies.folds import Subject
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Bench:
    subjects: Sequence[Subject]
    recipe: Recipe
    store: FeatureStore
    model: StyleModel
    weights: str | None
    max_frames: int | None

    def __post_init__(self) -> None:
        if self.max_frames is not None and self.max_frames < FEWEST_FRAMES:
            raise SeddError(
                f"A study cannot use {self.max_frames} frames a dataset: "
                f"give at least {FEWEST_FRAMES}."
            )

    def having(self, role: str) -> list[Subject]:
        return [subject for subject in self.subjects if subject.role == role]

    def cap(self, budget: int, datasets: int) -> int:
        """Frames a dataset. Sharing a budget keeps the time the same for any number of datasets."""
        return self.max_frames or max(budget // max(datasets, 1), FEWEST_FRAMES)


def cap_sentence(cap: int) -> str:
    return f"It used at most {cap:,} frames a dataset; --max-frames changes that."
