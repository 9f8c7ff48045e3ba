"""An interval for the length of a weighted sum of means.

SEDD1 is such a length among embeddings, and SEDD2 the square of one in the kernel's feature
space. Everything here needs only the inner products of the units' means, so it serves both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

LEVEL = 0.95
TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
TINY = 1e-300


@dataclass(frozen=True)
class Term:
    """One set's mean in the sum: +1 for a candidate, -1/k for each of k reference sets."""

    weight: float
    counts: np.ndarray  # (units,) frames in each

    @cached_property
    def shares(self) -> np.ndarray:
        return self.counts / self.counts.sum()

    @cached_property
    def _leverage(self) -> np.ndarray:
        # The mean's variance is sum(shares^2) times the variance between units, taken here with
        # frames as weights. For equal units this is the jackknife; for unequal ones the jackknife
        # rests on the largest unit alone, and its intervals are several times too wide.
        if len(self.counts) == 1:
            return np.zeros(1)
        concentration = self.shares @ self.shares
        return np.sqrt(self.shares * concentration / (1 - concentration))

    def deviations(self, means: np.ndarray) -> np.ndarray:
        """Each unit's pull on the sum, scaled so that the squares add up to the sum's variance."""
        return self.weight * self._leverage[:, None] * (means - self.shares @ means)

    @cached_property
    def freedom(self) -> float:
        """Degrees of freedom of that variance: units - 1, and fewer when a few units dominate."""
        mixing = self._leverage[:, None] * (np.eye(len(self.counts)) - self.shares)
        spread = mixing @ mixing.T
        return max(float(np.trace(spread) ** 2 / max(np.square(spread).sum(), TINY)), 1.0)


@dataclass(frozen=True)
class Estimate:
    """A value with its interval, and the degrees of freedom that the interval rests on."""

    value: float
    low: float
    high: float
    freedom: float
    reference_share: float  # of the variance; more candidate frames cannot shrink this part

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high


def student(freedom: float, level: float = LEVEL) -> float:
    """How many standard errors a two-sided interval reaches."""
    return float(special.stdtrit(freedom, (1 + level) / 2))


def joint_freedom(variances: Sequence[float], freedoms: Sequence[float]) -> float:
    """Welch and Satterthwaite's degrees of freedom for a sum of independent variances."""
    shares = np.asarray(variances) / max(sum(variances), TINY)
    return float(1 / (shares**2 / freedoms).sum()) if shares.any() else min(freedoms)


def ratio_interval(top: float, bottom: float, errors: np.ndarray) -> tuple[float, float]:
    """Fieller's interval for top / bottom, which is open on a side when `bottom` may be zero.

    `errors` is (units, 2): each unit's pull on the two, times the interval's reach.
    """
    if bottom <= 0:
        return -np.inf, np.inf
    ratio = top / bottom
    at_ratio, on_bottom = errors @ [1, -ratio], errors[:, 1]
    variance, tilt = at_ratio @ at_ratio, at_ratio @ on_bottom
    if not variance:
        return ratio, ratio
    discriminant = tilt**2 + variance * (bottom**2 - on_bottom @ on_bottom)
    if discriminant <= 0:
        return -np.inf, np.inf
    below, above = np.sqrt(discriminant) - tilt, np.sqrt(discriminant) + tilt
    return (
        ratio - variance / below if below > 0 else -np.inf,
        ratio + variance / above if above > 0 else np.inf,
    )


def by_term(terms: Sequence[Term], rows: np.ndarray) -> list[np.ndarray]:
    """Cut an array with one row per unit into one array per term."""
    return np.split(rows, np.cumsum([len(term.counts) for term in terms])[:-1])


def length_of_means(terms: Sequence[Term], means: np.ndarray) -> Estimate:
    """Estimate the length from the units' means, (units, dimensions), in the order of `terms`."""
    # The sum is formed first: a short one would drown in the rounding of large inner products.
    total = unit_weights(terms) @ means
    deviations = _deviations(terms, means)
    return _length(terms, total @ total, deviations @ total, deviations @ deviations.T)


def length_of_products(terms: Sequence[Term], products: np.ndarray) -> Estimate:
    """Estimate the length from the inner products of the units' means, (units, units)."""
    weights, mixed = unit_weights(terms), _deviations(terms, products)
    squared = max(weights @ products @ weights, 0.0)
    return _length(terms, squared, mixed @ weights, _deviations(terms, mixed.T))


def unbiased_mmd(terms: Sequence[Term], products: np.ndarray) -> float:
    """The squared MMD from the units' mean kernels, less each frame's pair with itself."""
    weights = unit_weights(terms)
    total = weights @ products @ weights
    for term, units in zip(terms, by_term(terms, np.arange(len(weights))), strict=True):
        within = term.shares @ products[np.ix_(units, units)] @ term.shares
        total -= term.weight**2 * (1 - within) / max(term.counts.sum() - 1, 1)
    return float(total)


def unit_weights(terms: Sequence[Term]) -> np.ndarray:
    """The weight of each unit's mean in the sum."""
    return np.concatenate([term.weight * term.shares for term in terms])


def _deviations(terms: Sequence[Term], rows: np.ndarray) -> np.ndarray:
    parts = zip(terms, by_term(terms, rows), strict=True)
    return np.concatenate([term.deviations(part) for term, part in parts])


def _length(
    terms: Sequence[Term], squared: float, along: np.ndarray, spread: np.ndarray
) -> Estimate:
    """Every true length L that could have given the measured square L^2 + 2 L a + |e|^2.

    e is the error of the sum and a its part along the sum. The last term is why a length is
    biased upward, and why a percentile bootstrap misses small gaps.
    """
    value = float(np.sqrt(squared))
    freedoms = [term.freedom for term in terms]
    noises = [max(float(part.sum()), 0.0) for part in by_term(terms, np.diag(spread))]
    noise = sum(noises)  # the expected |e|^2
    if noise < 1e-100:
        return Estimate(value, value, value, min(freedoms), 0.0)

    # Noise in a few dominant directions varies more than the same amount in many.
    directions = max(1 / np.square(spread / noise).sum(), 1.0)
    noise_freedom = directions * joint_freedom(noises, freedoms)
    least, most = noise * special.fdtri(directions, noise_freedom, TAILS)

    # The shorter the sum is beside its noise, the less its direction is known, and the more `a`
    # is taken to be as large as in a dominant direction.
    variances = [
        (float(part @ part) + own * noise / directions) / (squared + noise)
        for part, own in zip(by_term(terms, along), noises, strict=True)
    ]
    freedom = joint_freedom(variances, freedoms)
    reach = 4 * student(freedom) ** 2 * sum(variances)

    # Solve (excess - L^2)^2 = reach L^2 + slack^2: the two errors add in quadrature.
    excess = squared - noise
    middle, shared = excess + reach / 2, reach * excess + reach**2 / 4
    low = middle - np.sqrt(shared + (most - noise) ** 2) if squared > most else 0.0
    high = middle + np.sqrt(max(shared + (noise - least) ** 2, 0.0))
    from_reference = sum(v for v, term in zip(variances, terms, strict=True) if term.weight < 0)
    return Estimate(
        value,
        min(float(np.sqrt(max(low, 0.0))), value),
        max(float(np.sqrt(max(high, 0.0))), value),
        freedom,
        float(from_reference / sum(variances)),
    )
