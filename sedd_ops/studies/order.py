"""Order accuracy: how often real footage gets a smaller gap than renders do."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sedd_ops.gap.wording import counted

_MOST_NAMED = 3


@dataclass(frozen=True)
class Order:
    pairs: int
    wrong: tuple[str, ...]  # each as "FAR before NEAR"

    @property
    def accuracy(self) -> float | None:
        return 1 - len(self.wrong) / self.pairs if self.pairs else None

    def __str__(self) -> str:
        right = self.pairs - len(self.wrong)
        return f"{right} of {counted(self.pairs, 'pair')}{first_few('wrong', self.wrong)}"


def order_accuracy(
    gaps: pl.DataFrame,
    measure: str,
    *,
    near: Sequence[str] = ("real",),
    far: Sequence[str] = ("synthetic", "neural", "enhanced"),
) -> Order:
    """Pair each row of a `near` origin with each of a `far` one. A tie counts as wrong.

    Gaps under different yardsticks cannot be compared, so where the table has a `reference`
    column, rows are paired within each of its values.
    """
    origin = pl.col("origin").cast(pl.String)
    nearer, further = gaps.filter(origin.is_in(near)), gaps.filter(origin.is_in(far))
    label = pl.format("{} before {}", "dataset_far", "dataset")
    if "reference" in gaps:
        pairs = nearer.join(further, on="reference", suffix="_far", maintain_order="left_right")
        label = pl.format("{} against {}", label, "reference")
    else:
        pairs = nearer.join(further, how="cross", suffix="_far")
    wrong = pairs.filter(pl.col(measure) >= pl.col(f"{measure}_far"))
    return Order(len(pairs), tuple(wrong.select(label).to_series()))


def first_few(what: str, cases: Sequence[str]) -> str:
    """A clause that names the first cases, and is empty when there are none."""
    if not cases:
        return ""
    more = f" and {len(cases) - _MOST_NAMED} more" if len(cases) > _MOST_NAMED else ""
    return f"; {what}: {', '.join(cases[:_MOST_NAMED])}{more}"
