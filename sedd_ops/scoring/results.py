"""What a refresh or a comparison returns."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from sedd_ops.gap.gate import EXIT_CODES
from sedd_ops.gap.score import Gap
from sedd_ops.gap.screening import Screening
from sedd_ops.reports.inputs import Provenance, Row


@dataclass(frozen=True)
class Results:
    provenance: Provenance
    rows: tuple[Row, ...]
    floor: Gap | None
    # A comparison's reference and baseline: shown beside the candidates, and not among them.
    context: tuple[Row, ...] = ()
    screenings: tuple[Screening, ...] = ()
    # Other measures, such as FID, by dataset and then by measure.
    peers: dict[str, dict[str, float]] = field(default_factory=dict)
    report: str | None = None
    decoded_frames: int = 0

    def __getitem__(self, name: str) -> Row:
        return {row.name: row for row in (*self.context, *self.rows)}[name]

    @property
    def model_version(self) -> str:
        return self.provenance.model_version

    @property
    def table(self) -> pl.DataFrame:
        columns = ("name", "role", "status", "frames", "sedd1", "sedd1_interval", "sedd2")
        return pl.DataFrame([{key: row.as_dict()[key] for key in columns} for row in self.rows])

    @property
    def exit_code(self) -> int:
        """Of the gravest verdict: 1 for a fail, else 3 for an inconclusive one, else 0."""
        outcomes = {row.verdict["outcome"] for row in self.rows if row.verdict}
        return next((code for outcome, code in EXIT_CODES.items() if outcome in outcomes), 0)

    def as_dict(self) -> dict[str, Any]:
        return {
            "model_version": self.model_version,
            "reference_version": self.provenance.reference_version,
            "datasets": [row.as_dict() | self.peers.get(row.name, {}) for row in self.rows],
            "context": [row.as_dict() | self.peers.get(row.name, {}) for row in self.context],
            "floor": self.floor.as_dict() if self.floor else None,
            "screenings": [screening.as_dict() for screening in self.screenings],
            "report": self.report,
            "decoded_frames": self.decoded_frames,
        }
