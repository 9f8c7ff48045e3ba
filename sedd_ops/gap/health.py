"""Frames that a score cannot speak for: those left out, and those too broken to average."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sedd_ops.gap.distances import distances_to, nearest
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet

BULK_FRAMES = 2000
BULK_RADII = 4.0
BANDWIDTHS = 1.0


@dataclass(frozen=True)
class Health:
    read: int
    excluded: dict[str, int]
    broken: dict[str, int]  # blank, unreadable, outlying
    broken_frames: tuple[str, ...]  # those among the scored frames

    @property
    def excluded_share(self) -> float:
        return sum(self.excluded.values()) / max(self.read, 1)

    @property
    def broken_share(self) -> float:
        return sum(self.broken.values()) / max(self.read, 1)

    def as_dict(self) -> dict[str, Any]:
        return {
            "read": self.read,
            "excluded": self.excluded,
            "excluded_share": self.excluded_share,
            "broken": self.broken,
            "broken_share": self.broken_share,
        }


def check_health(batch: EmbeddedSet, reference: Reference, baseline: EmbeddedSet | None) -> Health:
    blank = batch.frames["blank"].fill_null(False).to_numpy().astype(bool)
    outlying = find_outlying(batch, reference, baseline) & ~blank
    broken = {
        "blank": int(blank.sum()) + batch.lost_blank,
        "unreadable": batch.lost.get("unreadable", 0),
        "outlying": int(outlying.sum()),
    }
    return Health(
        read=len(batch) + sum(batch.lost.values()),
        excluded={reason: n for reason, n in batch.lost.items() if n},
        broken={kind: n for kind, n in broken.items() if n},
        broken_frames=tuple(batch.frames["frame"].filter(blank | outlying).sort()),
    )


def find_outlying(
    batch: EmbeddedSet, reference: Reference, baseline: EmbeddedSet | None
) -> np.ndarray:
    """Marks frames far from the batch's bulk that resemble no real frame and no baseline frame."""
    if len(batch) < FEWEST_FRAMES:
        return np.zeros(len(batch), bool)
    bulk = np.median(batch.sample(BULK_FRAMES).embeddings, axis=0)
    from_bulk = distances_to(batch.embeddings, bulk)
    far = BANDWIDTHS * reference.bandwidth
    outlying = from_bulk > max(BULK_RADII * float(np.median(from_bulk)), far)
    known = [reference.sample.embeddings]
    if baseline:
        known.append(baseline.sample(BULK_FRAMES).embeddings)
    for frames in known:
        outlying[outlying] = nearest(batch.embeddings[outlying], frames)[1] > far
    return outlying


def health_failures(
    health: Health, rule: GateRule, baseline: EmbeddedSet | None, *, paired: bool
) -> list[str]:
    """Why the batch fails whatever its score, as clauses."""
    failures = []
    if health.broken_share >= rule.max_broken:
        failures.append(
            f"{health.broken_share:.0%} of its {health.read:,} frames are grossly broken "
            f"({_counts(health.broken)}), and {rule.max_broken:.0%} is enough to fail"
        )
    excluded = (
        f"{health.excluded_share:.0%} of its {health.read:,} frames were excluded from the score "
        f"({_counts(health.excluded)})"
    )
    if health.excluded_share > rule.max_excluded:
        failures.append(f"{excluded}, over the limit of {rule.max_excluded:.0%} (max_excluded)")
    elif baseline:
        read = len(baseline) + sum(baseline.lost.values())
        before = sum(baseline.lost.values()) / read
        # Other scenes bring another share of night by chance; the same scenes do not.
        chance = (
            0 if paired else 2.5 * np.sqrt(before * (1 - before) * (1 / read + 1 / health.read))
        )
        if health.excluded_share - before > max(rule.max_excluded_jump, chance):
            failures.append(f"{excluded}, up from {before:.0%} in {baseline.name}")
    return failures


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{n:,} {kind}" for kind, n in counts.items())
