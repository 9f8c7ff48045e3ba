"""Frames that a score cannot speak for: those left out, and those too broken to average."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.distances import distances_to, nearest
from sedd_ops.gap.faults import Faults, unusable_share
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.scenes import Missing, find_missing, pair_rows
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.gap.wording import listed, percent

BULK_FRAMES = 2000
# A stray frame lies this many times as far from the bulk as the median frame does.
BULK_RADII = 4.0
# These are in kernel bandwidths, the model's own unit, in which a renderer's gap is about one.
FAR_FROM_REAL, BEYOND_BULK, FAR_FROM_PARTNER, FAR_FROM_KNOWN = 1.2, 0.5, 0.4, 0.3
CHANCE = 2.5  # standard errors


@dataclass(frozen=True)
class Health:
    read: int
    excluded: dict[str, int]
    broken: dict[str, int]  # blank, unreadable, outlying, and the faults that thumbnails show
    broken_frames: tuple[str, ...]  # those that could be read
    missing: Missing | None = None  # None without a baseline

    @property
    def excluded_share(self) -> float:
        return sum(self.excluded.values()) / max(self.read, 1)

    @property
    def broken_share(self) -> float:
        return min(sum(self.broken.values()) / max(self.read, 1), 1)

    def as_dict(self) -> dict[str, Any]:
        return {
            "read": self.read,
            "excluded": self.excluded,
            "excluded_share": self.excluded_share,
            "broken": self.broken,
            "broken_share": self.broken_share,
            "missing": self.missing and asdict(self.missing) | {"share": self.missing.share},
        }


def require_sound_baseline(baseline: EmbeddedSet, batch: EmbeddedSet) -> None:
    """Any build would pass against itself, or against frames that show nothing."""
    if baseline is batch or _are_same_files(batch, baseline):
        raise SeddError(
            f"The baseline {baseline.name} is the very files of {batch.name}, so nothing would be "
            "judged: name an earlier build."
        )
    blank = int(baseline.frames["blank"].sum()) + baseline.lost_blank
    lost = blank + baseline.lost.get("unreadable", 0)
    if 2 * lost > baseline.read or unusable_share(baseline) > 0.5:
        raise SeddError(
            f"The baseline {baseline.name} is itself broken: most of its frames are blank, "
            "frozen or unreadable. Name a sound build."
        )
    baseline.require_enough()


def _are_same_files(batch: EmbeddedSet, baseline: EmbeddedSet) -> bool:
    # A stamp stands for a file's place and version. Equal bytes elsewhere are an unchanged build.
    if not len(batch) or any("stamp" not in one.frames.columns for one in (batch, baseline)):
        return False
    return bool(batch.frames["stamp"].is_in(baseline.frames["stamp"].implode()).all())


def check_health(
    batch: EmbeddedSet, reference: Reference, baseline: EmbeddedSet | None, faults: Faults
) -> Health:
    """Count the frames that are left out, missing or broken. Each counts as broken in one way."""
    names = batch.frames["frame"]
    blank = set(names.filter(batch.frames["blank"].fill_null(False)))
    seen = {name: kind for name, kind in faults.kinds.items() if name not in blank}
    outlying = set(names.filter(find_outlying(batch, reference, baseline))) - blank - seen.keys()
    broken = Counter({kind: round(n * faults.weight) for kind, n in Counter(seen.values()).items()})
    broken["blank"] += len(blank) + batch.lost_blank
    broken["unreadable"] = batch.lost.get("unreadable", 0)
    broken["outlying"] = len(outlying)
    return Health(
        read=batch.read,
        excluded={reason: n for reason, n in batch.lost.items() if n},
        broken={kind: n for kind, n in broken.most_common() if n},
        broken_frames=tuple(sorted({*blank, *seen, *outlying})),
        missing=find_missing(batch, baseline) if baseline else None,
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
        rows, partners = pair_rows(batch.frames, baseline.frames)
        if len(rows) >= FEWEST_FRAMES:
            moved = _own_moves(batch, rows, baseline, partners)
            before = distances_to(baseline.embeddings, reference.centre)[partners] / unit
            is_worse = from_real[rows] > before + FAR_FROM_PARTNER / 2
            outlying[rows] |= _strays(moved) & (moved > FAR_FROM_PARTNER * unit) & is_worse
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
    if baseline and health.missing and health.missing.share > rule.max_missing:
        failures.append(
            f"{describe_missing(health.missing, baseline.name)}, over the limit of "
            f"{rule.max_missing:.0%}; raise max_missing (--max-missing) if that is intended"
        )
    if failures and health.excluded.keys() <= health.broken.keys():
        return failures  # what was left out has been named as broken
    excluded = (
        f"{health.excluded_share:.0%} of its {health.read:,} frames were excluded from the score "
        f"({_counts(health.excluded)})"
    )
    if health.excluded_share > rule.max_excluded:
        failures.append(
            f"{excluded}, over the limit of {rule.max_excluded:.0%}; "
            "raise max_excluded (--max-excluded) if that is intended"
        )
    elif baseline:
        before = sum(baseline.lost.values()) / baseline.read
        # Other scenes bring another share of night by chance; the same scenes do not.
        variance = before * (1 - before) * (1 / baseline.read + 1 / max(health.read, 1))
        chance = 0 if paired else CHANCE * np.sqrt(variance)
        if health.excluded_share - before > max(rule.max_excluded_jump, chance):
            failures.append(f"{excluded}, up from {before:.0%} in {baseline.name}")
    return failures


def describe_missing(missing: Missing, baseline: str) -> str:
    clause = f"{missing.scenes:,} of the {missing.of:,} scenes of {baseline} are missing"
    named = [f"all of {listed(missing.drives)}"] if missing.drives else []
    named += [f"such as {listed(missing.examples[:2])}"] if missing.examples else []
    return f"{clause} ({'; '.join([percent(missing.share), *named])})"


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{n:,} {kind}" for kind, n in counts.items())
