"""The real footage that gaps are measured to, and the floor that chance sets within it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.distances import kernel_means
from sedd_ops.gap.intervals import TAILS, Estimate, Term, by_term, unbiased_mmd, unit_weights
from sedd_ops.gap.pictures import Look
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet, even_samples

MOST_KERNEL_FRAMES = 5000
HALVINGS = 100
LOOK_FRAMES = 100


@dataclass(frozen=True)
class Gap:
    """Both scores of a set, with their 95% intervals."""

    frames: int
    drives: int
    sedd1: float
    sedd2: float
    sedd1_interval: tuple[float, float]
    sedd2_interval: tuple[float, float]
    notes: tuple[str, ...] = ()
    # SEDD1 by cause (rendering, camera, damage), under a model that tells them apart.
    parts: dict[str, float] = field(default_factory=dict, hash=False)

    def as_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Gap":
        values: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()
        }
        return cls(**values)


class Reference:
    """Real datasets that each weigh the same. Sums over them are computed once, when first used."""

    def __init__(
        self,
        sets: Sequence[EmbeddedSet],
        bandwidth: float,
        *,
        look: Look | None = None,
        optimism: float = 0.0,
    ) -> None:
        """`look` is for sets that have no thumbnails to take it from.

        A model that was fitted to these frames flatters them: the same camera's other drives lie
        further off by `optimism`.
        """
        self.sets = tuple(sorted((real for real in sets if len(real)), key=lambda real: real.name))
        self.bandwidth = bandwidth
        self.optimism = optimism
        self._look = look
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
        """The same reference with `other` in place of the set of that name.

        It is for comparing the reference with its own frames, which a fit flatters alike.
        """
        sets = [other if real.name == other.name else real for real in self.sets]
        return Reference(sets, self.bandwidth, look=self._look)

    def allow_for_fit(self, gap: Estimate) -> Estimate:
        """Lower an interval's end by as much as the fit may have added to the gap."""
        return replace(gap, low=max(gap.low - self.optimism, 0.0))

    @cached_property
    def centre(self) -> np.ndarray:
        return np.mean([real.centre for real in self.sets], axis=0)

    @cached_property
    def look(self) -> Look | None:
        """The footage's median brightness, colour and sharpness; None without its thumbnails."""
        if self._look:
            return self._look
        samples = even_samples(list(self.sets), LOOK_FRAMES)
        looks = [picture.look for one in samples for picture in one.pictures(one.frames) if picture]
        return Look.median(looks) if looks else None

    @cached_property
    def terms(self) -> list[Term]:
        return [Term(-1 / len(self.sets), real.units.counts) for real in self.sets]

    @cached_property
    def unit_means(self) -> np.ndarray:
        return np.concatenate([real.unit_means for real in self.sets])

    @cached_property
    def sample(self) -> "Reference":
        """A reference of bounded size, for wherever frames are compared one with another."""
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
        """The mean kernel between each two units. It is quadratic, so ask it of `sample`."""
        side = (self.embeddings, self.unit_of_frame)
        return kernel_means(*side, *side, bandwidth=self.bandwidth)

    @cached_property
    def floor(self) -> Gap | None:
        """The gap that chance puts between halves of the reference; None if it is too small.

        It is the median over random halvings of the drives, with the range that holds 95% of them.
        """
        if sum(len(real) for real in self.sets if len(real) > 1) < 2 * FEWEST_FRAMES:
            return None
        sedd1 = [
            np.linalg.norm(unit_weights(terms) @ self.unit_means[units])
            for terms, units in self._halvings()
        ]
        sedd2 = [
            unbiased_mmd(terms, self.sample.kernel_means[np.ix_(units, units)])
            for terms, units in self.sample._halvings()
        ]
        # Both halves shaped the fit, and new footage of the same camera has not.
        optimism2 = 2 * (1 - np.exp(-(self.optimism**2) / (2 * self.bandwidth**2)))
        levels = [TAILS[0], 0.5, TAILS[1]]
        low1, median1, high1 = (np.quantile(sedd1, levels) + self.optimism).tolist()
        low2, median2, high2 = (np.quantile(sedd2, levels) + optimism2).tolist()
        few = ", ".join(real.name for real in self.sets if real.units.are_blocks)
        return Gap(
            frames=len(self),
            drives=sum(real.units.drives for real in self.sets),
            sedd1=median1,
            sedd2=median2,
            sedd1_interval=(low1, high1),
            sedd2_interval=(low2, high2),
            notes=(f"Halved in blocks of frames, for lack of drives: {few}.",) if few else (),
        )

    def _halvings(self) -> Iterator[tuple[list[Term], np.ndarray]]:
        """Yield the terms and units of one half minus the other.

        Each dataset is halved by itself, so that both sides keep the reference's equal weights.
        """
        rng = np.random.default_rng(0)
        counts = np.concatenate([term.counts for term in self.terms])
        by_dataset = by_term(self.terms, np.arange(len(counts)))
        divisible = [units for units in by_dataset if len(units) > 1]
        weight = 1 / len(divisible)
        for _ in range(HALVINGS):
            terms, halves = [], []
            for units in divisible:
                first, second = np.array_split(rng.permutation(units), 2)
                terms += [Term(weight, counts[first]), Term(-weight, counts[second])]
                halves += [first, second]
            yield terms, np.concatenate(halves)
