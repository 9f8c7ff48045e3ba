"""The real footage that gaps are measured to."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.distances import kernel_means
from sedd_ops.gap.floor import measure_floor
from sedd_ops.gap.intervals import Term
from sedd_ops.gap.score import MOST_KERNEL_FRAMES, Gap
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet, even_samples


class Reference:
    """Real datasets that each weigh the same. Sums over them are computed once, when first used."""

    def __init__(self, sets: Sequence[EmbeddedSet], bandwidth: float) -> None:
        self.sets = tuple(sorted((real for real in sets if len(real)), key=lambda real: real.name))
        self.bandwidth = bandwidth
        if len(self) < FEWEST_FRAMES:
            raise SeddError(
                f"The reference has too few frames to score against: found {len(self)}, "
                f"need at least {FEWEST_FRAMES}; add more real footage."
            )
        if not 0 < bandwidth < np.inf:
            raise SeddError(f"The kernel's bandwidth is {bandwidth}; give a positive number.")

    def __len__(self) -> int:
        return sum(map(len, self.sets))

    def replacing(self, other: EmbeddedSet) -> "Reference":
        """The same reference with `other` in place of the set of that name."""
        sets = [other if real.name == other.name else real for real in self.sets]
        return Reference(sets, self.bandwidth)

    @cached_property
    def centre(self) -> np.ndarray:
        return np.mean([real.centre for real in self.sets], axis=0)

    @cached_property
    def terms(self) -> list[Term]:
        return [Term(-1 / len(self.sets), real.units.counts) for real in self.sets]

    @cached_property
    def unit_means(self) -> np.ndarray:
        return np.concatenate([real.unit_means for real in self.sets])

    @cached_property
    def sample(self) -> "Reference":
        """What is used wherever frames are compared one with another."""
        if len(self) <= MOST_KERNEL_FRAMES:
            return self
        return Reference(even_samples(list(self.sets), MOST_KERNEL_FRAMES), self.bandwidth)

    @cached_property
    def embeddings(self) -> np.ndarray:
        return np.concatenate([real.embeddings for real in self.sets])

    @cached_property
    def unit_of_frame(self) -> np.ndarray:
        firsts = np.cumsum([0] + [len(real.units.names) for real in self.sets[:-1]])
        return np.concatenate(
            [first + real.units.of_frame for first, real in zip(firsts, self.sets, strict=True)]
        )

    @cached_property
    def kernel_means(self) -> np.ndarray:
        """(units, units). Quadratic in the frames, so ask it of `sample`."""
        side = (self.embeddings, self.unit_of_frame)
        return kernel_means(*side, *side, bandwidth=self.bandwidth)

    @cached_property
    def floor(self) -> Gap | None:
        """The gap between halves of the reference itself; None when it is too small to halve."""
        return measure_floor(self)
