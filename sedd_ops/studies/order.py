"""Order accuracy: how often real footage gets a smaller gap than renders do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Order:
    pairs: int
    wrong: tuple[tuple[str, str], ...]  # (real, synthetic), where the real gap is not the smaller

    @property
    def accuracy(self) -> float | None:
        return 1 - len(self.wrong) / self.pairs if self.pairs else None


def order_accuracy(folds: Iterable[tuple[Mapping[str, float], Mapping[str, float]]]) -> Order:
    """Each fold gives the gaps of real and of synthetic datasets, by name, under one model.

    Gaps are compared within a fold only. A tie counts as wrong.
    """
    pairs = [
        (real, synthetic, real_gap < synthetic_gap)
        for real_gaps, synthetic_gaps in folds
        for real, real_gap in real_gaps.items()
        for synthetic, synthetic_gap in synthetic_gaps.items()
    ]
    return Order(len(pairs), tuple((real, other) for real, other, right in pairs if not right))
