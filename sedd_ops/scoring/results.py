"""What a refresh or a comparison returns."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from importlib.metadata import version
from typing import Any, Literal

import polars as pl

from sedd_ops.datasets.account import Account
from sedd_ops.gap.gate import EXIT_CODES, Verdict
from sedd_ops.gap.score import Gap
from sedd_ops.gap.screening import Screening


@dataclass(frozen=True)
class Row:
    """One dataset's line in the benchmark."""

    name: str
    role: str
    gap: Gap | None = None
    status: Literal["scored", "failed", "unscored", "expired"] = "scored"
    notes: tuple[str, ...] = ()  # the first says why a row has no gap
    account: Account | None = None
    verdict: Verdict | None = None
    series: str | None = None  # in a workspace

    @property
    def all_notes(self) -> list[str]:
        return list(dict.fromkeys([*self.notes, *(self.gap.notes if self.gap else ())]))

    def as_dict(self) -> dict[str, Any]:
        scores = self.gap.as_dict() if self.gap else dict.fromkeys(f.name for f in fields(Gap))
        return {
            "name": self.name,
            "role": self.role,
            "series": self.series,
            "status": self.status,
            **scores,
            "notes": self.all_notes,
            "account": self.account and self.account.as_dict(),
            "verdict": self.verdict and self.verdict.as_dict(),
        }


def ranked(rows: Iterable[Row]) -> list[Row]:
    """Closest to real first, and rows without a score last."""
    return sorted(rows, key=lambda row: (row.gap.sedd1 if row.gap else math.inf, row.name))


@dataclass(frozen=True)
class Provenance:
    """What is behind a set of scores."""

    model_version: str
    reference_version: str
    details: dict[str, str] = field(default_factory=dict)
    notice: str | None = None  # a limit on the model's use, shown wherever the model is named

    @property
    def sentence(self) -> str:
        versions = f"Model {self.model_version}, reference {self.reference_version}."
        return f"{versions} {self.notice}" if self.notice else versions


def model_details(*, recipe: str, model_id: str, trained_frames: int) -> dict[str, str]:
    return {
        "Recipe": recipe,
        "Model weights": model_id,
        "Frames trained on": f"{trained_frames:,}",
        "SEDD": version("sedd"),
    }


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
        return {row.name: row for row in self.all_rows}[name]

    @property
    def all_rows(self) -> tuple[Row, ...]:
        return (*self.context, *self.rows)

    @property
    def model_version(self) -> str:
        return self.provenance.model_version

    @property
    def verdicts(self) -> list[Verdict]:
        return [row.verdict for row in self.rows if row.verdict]

    @property
    def table(self) -> pl.DataFrame:
        columns = ("name", "role", "status", "frames", "sedd1", "sedd1_interval", "sedd2")
        rows = (row.as_dict() for row in self.rows)
        return pl.DataFrame([{column: row[column] for column in columns} for row in rows])

    @property
    def exit_code(self) -> int:
        """1 if any verdict is a fail, else 3 if any is inconclusive, else 0."""
        outcomes = {verdict.outcome for verdict in self.verdicts}
        return next((code for outcome, code in EXIT_CODES.items() if outcome in outcomes), 0)

    def as_dict(self) -> dict[str, Any]:
        return {
            "model_version": self.model_version,
            "model_notice": self.provenance.notice,
            "reference_version": self.provenance.reference_version,
            "datasets": [row.as_dict() | self.peers.get(row.name, {}) for row in self.rows],
            "context": [row.as_dict() | self.peers.get(row.name, {}) for row in self.context],
            "floor": self.floor.as_dict() if self.floor else None,
            "screenings": [screening.as_dict() for screening in self.screenings],
            "report": self.report,
            "decoded_frames": self.decoded_frames,
        }
