"""What a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Protocol

import numpy as np

from sedd_ops.gap.score import Gap


@dataclass(frozen=True)
class Row:
    """One dataset's line in the benchmark."""

    name: str
    role: str
    gap: Gap | None = None
    status: Literal["scored", "failed", "unscored", "expired"] = "scored"
    notes: tuple[str, ...] = ()
    account: dict[str, Any] | None = None  # what was kept and left out
    verdict: dict[str, Any] | None = None

    @property
    def all_notes(self) -> list[str]:
        return list(dict.fromkeys([*self.notes, *(self.gap.notes if self.gap else ())]))

    def as_dict(self) -> dict[str, Any]:
        scores = self.gap.as_dict() if self.gap else dict.fromkeys(f.name for f in fields(Gap))
        return {
            "name": self.name,
            "role": self.role,
            "status": self.status,
            **scores,
            "notes": self.all_notes,
            "account": self.account,
            "verdict": self.verdict,
        }


def ranked(rows: Sequence[Row]) -> list[Row]:
    """Closest to real first, and rows without a score last."""
    return sorted(rows, key=lambda row: (row.gap.sedd1 if row.gap else np.inf, row.name))


@dataclass(frozen=True)
class Provenance:
    model_version: str
    reference_version: str
    details: dict[str, str] = field(default_factory=dict)


class Pictures(Protocol):
    """What the cache holds of each frame. No image is read for a report."""

    def thumbnails(self, dataset: str, frames: Sequence[str]) -> list[bytes | None]:
        """JPEG bytes, or None where there is no picture."""

    def crops(self, dataset: str, frames: Sequence[str]) -> tuple[np.ndarray, np.ndarray] | None:
        """Boxes (frames, crops, 4) as top, left, bottom and right shares, and their embeddings."""

    def dropped_as_night(self, dataset: str) -> list[str]:
        """The frames that the night filter left out."""
