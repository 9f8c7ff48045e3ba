"""What a diagnosis returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sedd_ops.gap.change import Change
from sedd_ops.gap.intervals import Estimate
from sedd_ops.gap.wording import figure, percent


@dataclass(frozen=True, eq=False)
class Trial:
    """One fix at its best strength, measured on frames that played no part in choosing it."""

    name: str
    strength: tuple[float, ...]
    advice: str
    change: Change
    # For a simple colour fix: how far the grading is from the reference's, before and after.
    mismatches: tuple[float, float] | None
    # Before and after, as RGB pixels: a whole frame, and one crop at full size.
    pictures: tuple[tuple[np.ndarray, np.ndarray], ...]

    @property
    def gain(self) -> float:
        return -self.change.difference.value

    @property
    def share_closed(self) -> float:
        return -(self.change.share or 0)

    @property
    def gain_interval(self) -> tuple[float, float]:
        return -self.change.difference.high, -self.change.difference.low

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "advice": self.advice,
            "strength": list(self.strength),
            "sedd1_before": self.change.before,
            "sedd1_after": self.change.after,
            "gain": self.gain,
            "gain_interval": list(self.gain_interval),
            "share_closed": self.share_closed,
        }


@dataclass(frozen=True)
class Diagnosis:
    name: str
    sedd1: Estimate
    stands_out: bool  # whether the gap is clear of the real-against-real floor
    tuned_on: int
    measured_on: int
    fixes: tuple[Trial, ...]  # recommended, best first
    others: tuple[Trial, ...]  # tried without a clear gain
    # The share of the gap that goes when both sides get the same "codec", or "resolution".
    storage_shares: dict[str, float]
    report: str | None = None

    @property
    def sentences(self) -> list[str]:
        gap = figure(self.sedd1.value)
        if not self.stands_out:
            return [f"Change nothing: {self.name}'s gap of {gap} cannot be told from real footage."]
        best = self.fixes[0] if self.fixes else None
        if best and best.gain <= 0:
            lead = (
                f"{self.name} is overexposed: in the renderer or camera, {best.advice}. "
                "Its highlights are clipped, so the gain cannot be measured on these frames."
            )
        elif best:
            lead = (
                f"To bring {self.name} closer to real, {best.advice}: that closes "
                f"{percent(best.share_closed)} of its gap of {gap}."
            )
        else:
            lead = (
                f"No camera-side change clearly closes {self.name}'s gap of {gap}: "
                "what is left lies in the scenes, the materials or the camera itself."
            )
        if not self.storage_shares:
            return [lead, "Without the reference's images, fewer changes could be tried."]
        codec, resolution = (percent(share) for share in self.storage_shares.values())
        return [lead, f"Of the gap, {codec} is only codec and {resolution} only resolution."]

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "sedd1": self.sedd1.value,
            "sedd1_interval": list(self.sedd1.interval),
            "summary": " ".join(self.sentences),
            "tuned_on": self.tuned_on,
            "measured_on": self.measured_on,
            "fixes": [trial.as_dict() for trial in self.fixes],
            "not_recommended": [trial.as_dict() for trial in self.others],
            "codec_share": self.storage_shares.get("codec"),
            "resolution_share": self.storage_shares.get("resolution"),
            "report": self.report,
        }
