"""Frames that a score cannot speak for: those left out, and those too broken to average."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sedd_ops.gap.distances import distances_to, nearest
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.scenes import pair_rows
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet

BULK_FRAMES = 2000
# A stray frame lies this many times as far from the bulk as the median frame does.
BULK_RADII = 4.0
# These are in kernel bandwidths, the model's own unit, in which a renderer's gap is about one.
FAR_FROM_REAL, BEYOND_BULK, FAR_FROM_PARTNER, FAR_FROM_KNOWN = 1.2, 0.5, 0.4, 0.3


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
    """Marks frames that stray from the rest of the batch and resemble no real or baseline frame."""
    if len(batch) < FEWEST_FRAMES:
        return np.zeros(len(batch), bool)
    unit, sample = reference.bandwidth, batch.sample(BULK_FRAMES)
    from_bulk = distances_to(batch.embeddings, np.median(sample.embeddings, axis=0))
    # Other weather lies apart from the bulk too, but about as far from real as the bulk does.
    from_real = distances_to(batch.embeddings, reference.centre) / unit
    beyond = from_real > max(FAR_FROM_REAL, float(np.median(from_real)) + BEYOND_BULK)
    outlying = _strays(from_bulk) & beyond
    known = [reference.sample.embeddings]
    if baseline:
        rows, partners = pair_rows(batch, baseline)
        if len(rows) >= FEWEST_FRAMES:
            moved = _own_moves(batch, rows, baseline, partners)
            outlying[rows] |= _strays(moved) & (moved > FAR_FROM_PARTNER * unit)
        known.append(baseline.sample(BULK_FRAMES).embeddings)
    for frames in known:
        outlying[outlying] = nearest(batch.embeddings[outlying], frames)[1] > FAR_FROM_KNOWN * unit
    return outlying


def _strays(distances: np.ndarray) -> np.ndarray:
    return distances > BULK_RADII * np.median(distances)


def _own_moves(
    batch: EmbeddedSet, rows: np.ndarray, baseline: EmbeddedSet, partners: np.ndarray
) -> np.ndarray:
    """How far each frame moved from its partner, apart from the move that most frames made."""

    def moves(part: slice) -> np.ndarray:
        return batch.embeddings[rows[part]] - baseline.embeddings[partners[part]]

    usual = np.median(moves(slice(None, None, len(rows) // BULK_FRAMES + 1)), axis=0)
    parts = (slice(start, start + BULK_FRAMES) for start in range(0, len(rows), BULK_FRAMES))
    return np.concatenate([distances_to(moves(part), usual) for part in parts])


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
        failures.append(
            f"{excluded}, over the limit of {rule.max_excluded:.0%}; "
            "raise max_excluded if that is intended"
        )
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
