"""What a diagnosis returns."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from sedd_ops.diagnosis.fixes import Parameters, Setting
from sedd_ops.gap.change import Change
from sedd_ops.gap.intervals import Estimate
from sedd_ops.gap.wording import counted, figure, percent, span

# How much more of the pixel values may be clipped than in any reference before that is remarked on.
MORE_CLIPPED = 0.06


@dataclass(frozen=True, eq=False)
class Effect:
    """What an edit does to the gap, on frames that played no part in tuning it."""

    change: Change
    parts: dict[str, float]  # of the gap afterwards, under a model that tells them apart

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
            "sedd1_before": self.change.before,
            "sedd1_after": self.change.after,
            "gain": self.gain,
            "gain_interval": list(self.gain_interval),
            "share_closed": self.share_closed,
            "parts_after": self.parts,
        }


@dataclass(frozen=True, eq=False)
class Trial(Effect):
    """One fix alone, at its best strength."""

    setting: Setting
    # Before and after, as RGB pixels: a whole frame, and one crop at full size.
    pictures: tuple[tuple[np.ndarray, np.ndarray], ...]
    objection: str = ""  # why it is not advised

    @property
    def name(self) -> str:
        return self.setting.fix.name

    @property
    def strength(self) -> tuple[float, ...]:
        return self.setting.strength

    @property
    def parameters(self) -> Parameters:
        return self.setting.parameters

    @property
    def advice(self) -> str:
        return f"not advised: {self.objection}" if self.objection else self.setting.advice

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "advice": self.advice,
            "strength": list(self.strength),
            "parameters": self.parameters,
            **super().as_dict(),
        }


@dataclass(frozen=True, eq=False)
class LutEffect(Effect):
    """The advised colour fixes as one LUT, measured by looking the frames' colours up in it."""

    fixes: tuple[str, ...]
    cube: bytes

    def as_dict(self) -> dict[str, Any]:
        return {"fixes": list(self.fixes), **super().as_dict()}


@dataclass(frozen=True)
class Diagnosis:
    name: str
    date: datetime
    sedd1: Estimate
    parts: dict[str, float]  # of the measured frames' gap, before any fix
    stands_out: bool  # whether the gap is clear of the real-against-real floor
    tuned_on: int
    measured_on: int
    fixes: tuple[Trial, ...]  # advised, in the order in which to apply them
    others: tuple[Trial, ...]  # tried, each with an objection
    together: Effect | None  # of all advised fixes, when there are several
    lut: LutEffect | None  # None when no colour fix is advised
    # The share of the gap that goes when both sides get the same "codec", or "resolution".
    storage_shares: dict[str, float]
    # The share of pixel values at full white: here, and the most in any reference dataset.
    clipped: tuple[float, float] | None
    report: str | None = None

    @property
    def sentences(self) -> list[str]:
        sentences = self._verdict()
        if self.clipped and self.clipped[0] > self.clipped[1] + MORE_CLIPPED:
            own, real = map(percent, self.clipped)
            sentences.append(
                f"{own} of its pixel values are clipped, against {real} in the reference. No fix "
                "of finished frames brings those back; only a lower exposure at the source can."
            )
        if not self.storage_shares:
            sentences.append("Without the reference's images, fewer changes could be tried.")
        elif self.stands_out:
            codec, resolution = map(percent, self.storage_shares.values())
            sentences.append(f"Of the gap, {codec} is only codec and {resolution} only resolution.")
        return sentences

    def _verdict(self) -> list[str]:
        gap = figure(self.sedd1.value)
        if self.fixes:
            first = self.fixes[0]
            sentences = [
                f"To bring {self.name} closer to real, {first.advice}: that closes "
                f"{percent(first.share_closed)} of its gap of {gap}."
            ]
            if self.together:
                closed = percent(self.together.share_closed)
                sentences.append(f"The {len(self.fixes)} fixes, in their order, close {closed}.")
            return sentences
        if self.stands_out:
            return [
                f"No camera-side change clearly closes {self.name}'s gap of {gap}.",
                "It may lie in the scenes or the materials, or a gain needs more frames to show.",
            ]
        frames = counted(self.tuned_on + self.measured_on, "frame")
        return [
            f"No change is advised for {self.name}.",
            f"On {frames}, its gap of {gap} ({span(self.sedd1.interval)}) is not clear of what "
            "chance puts between drives of the real footage. A fainter fault needs more drives.",
        ]

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "date": self.date.isoformat(timespec="seconds"),
            "sedd1": self.sedd1.value,
            "sedd1_interval": list(self.sedd1.interval),
            "parts_before": self.parts,
            "summary": " ".join(self.sentences),
            "tuned_on": self.tuned_on,
            "measured_on": self.measured_on,
            "fixes": [trial.as_dict() for trial in self.fixes],
            "not_recommended": [trial.as_dict() for trial in self.others],
            "together": self.together.as_dict() if self.together else None,
            "lut": self.lut.as_dict() if self.lut else None,
            "codec_share": self.storage_shares.get("codec"),
            "resolution_share": self.storage_shares.get("resolution"),
            "report": self.report,
        }
