"""What a workspace remembers between runs.

Each result is stored beside a key made from its inputs. A stage compares keys to learn whether
it has work, so a run that was killed or left something out is completed by the next.
"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from pydantic import BaseModel, Field, ValidationError

from sedd_ops.base.files import write_atomically
from sedd_ops.base.names import slug
from sedd_ops.base.tables import read_table, write_table
from sedd_ops.workspace.home import Home

Stored = TypeVar("Stored", bound=BaseModel)


class DatasetRecord(BaseModel):
    name: str
    landed_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    error: str | None = None
    expired: bool = False
    # For an inbox batch: its files as last listed, and as last shown on the benchmark.
    listed_stamp: str | None = None
    published_stamp: str | None = None

    settings_key: str | None = None
    listing_key: str | None = None
    layout: str = ""
    skipped: dict[str, int] = {}
    listed: int = 0

    sifted_listing_key: str | None = None
    frames_key: str | None = None
    kept_key: str | None = None
    train_key: str | None = None
    account: dict[str, Any] | None = None
    splits: dict[str, int] = {}
    unusable: str | None = None

    score_key: str | None = None
    gap: dict[str, Any] | None = None
    score_error: str | None = None
    notes: tuple[str, ...] = ()
    verdict_key: str | None = None
    verdict: dict[str, Any] | None = None

    @property
    def problem(self) -> str | None:
        """Why this dataset's frames cannot be used."""
        return self.error or self.unusable


class ModelRecord(BaseModel):
    version: str
    id: str
    inputs_key: str
    recipe: str
    bandwidth: float
    trained_frames: int
    run_id: str
    experiment_id: str


class DatasetFolder:
    """One dataset's record and tables."""

    def __init__(self, home: Home, name: str) -> None:
        self.path = home.state / "datasets" / slug(name)
        self.record = read_record(self._record_path, DatasetRecord) or DatasetRecord(name=name)

    def update(self, **changes: Any) -> None:
        if (changed := self.record.model_copy(update=changes)) != self.record:
            write_record(self._record_path, changed)
            self.record = changed

    def table_path(self, kind: str, key: str | None) -> Path:
        return self.path / f"{kind}-{key}.parquet"

    def read(self, kind: str, key: str | None) -> pl.DataFrame | None:
        return read_table(self.table_path(kind, key))

    def write(self, kind: str, key: str, table: pl.DataFrame, **changes: Any) -> None:
        """The old table goes last, so the record always names one that exists."""
        write_table(self.table_path(kind, key), table)
        self.update(**changes)
        for path in set(self.path.glob(f"{kind}-*.parquet")) - {self.table_path(kind, key)}:
            path.unlink()

    @property
    def _record_path(self) -> Path:
        return self.path / "record.json"


def read_record(path: Path, kind: type[Stored]) -> Stored | None:
    try:
        return kind.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def write_record(path: Path, record: BaseModel) -> None:
    write_atomically(path, record.model_dump_json(indent=1).encode())
