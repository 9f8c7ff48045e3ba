"""What a workspace remembers of each dataset between runs.

Each result is stored beside a key made from its inputs. The plan compares keys to learn what is
outdated, so a run that was killed or left something out is completed by the next.
"""

import os
from contextlib import suppress
from datetime import UTC, datetime
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import write_atomically
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.names import slug
from sedd_ops.base.tables import read_table, write_table
from sedd_ops.datasets.account import Account, Findings
from sedd_ops.datasets.columns import FACT_COLUMNS, FRAME_COLUMNS, LISTING_COLUMNS, conform
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.facts import FACTS_VERSION
from sedd_ops.datasets.listing import Listing
from sedd_ops.datasets.source import Source
from sedd_ops.scoring.results import Row
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.series import series_of
from sedd_ops.workspace.settings import DatasetSettings

Stored = TypeVar("Stored", bound=BaseModel)
TableKind = Literal["listing", "facts", "frames", "embeddings"]
_COLUMNS = {"listing": LISTING_COLUMNS, "facts": FACT_COLUMNS, "frames": FRAME_COLUMNS}

# Later settings count only when they are set, so that stored keys outlive an upgrade.
_ALWAYS_IN_KEY = {
    *("location", "role", "layout", "cameras", "conditions", "include", "exclude", "attributes"),
    *("drive_pattern", "max_frames", "night", "video_fps", "max_unreadable"),
}
_NEVER_IN_KEY = {"origin", "family", "series"}


class Stage(IntEnum):
    """The stages in their order, named as their assets are."""

    RAW_FRAMES = 1
    FRAME_FEATURES = 2
    DAY_FRAMES = 3
    STYLE_MODEL = 4
    EMBEDDINGS = 5
    GAP_REPORT = 6
    BENCHMARK = 7

    @property
    def asset(self) -> str:
        return self.name.lower()


class TableLost(SeddError):
    """A stored table was missing or damaged. The next pass over the plan makes it again."""


class DatasetRecord(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants", validate_by_name=True)

    name: str
    entry: str | None = None  # in the inbox
    landed_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    error: str | None = None  # why it could not be read
    error_stage: Stage = Stage.RAW_FRAMES
    expired: bool = False

    attempt_key: str | None = None  # the settings and code of the last listing, even a failed one
    settings_key: str | None = None  # the settings of the stored listing
    listing_key: str | None = None
    layout: str = ""
    skipped: dict[str, int] = {}
    findings: Findings = Findings()
    listed: int = 0
    decoded: int = 0  # frames that the cache lacked

    filtered_listing_key: str | None = Field(None, alias="sifted_listing_key")
    frames_key: str | None = None
    frames_at: datetime | None = None  # when `frames_key` last changed
    half_copies: tuple[str, ...] = ()  # earlier values of it that proved to be unfinished copies
    kept_key: str | None = None
    train_key: str | None = None
    account: Account | None = None
    splits: dict[str, int] = {}
    unusable: str | None = None  # why the frames that were read cannot be used

    embeddings_key: str | None = None
    embeddings_part: int = 0  # the published file that holds them; 0 for the one that is open
    attributes: list[str] = []

    score_key: str | None = None
    report_key: str | None = None
    row: Row | None = None
    judged_against: frozenset[str] = frozenset()
    announced_key: str | None = None

    @field_validator("account", mode="before")
    @classmethod
    def _from_first_release(cls, account: object) -> object:
        if not isinstance(account, dict) or "total" in account:
            return account
        total = account["kept"] + sum(account["excluded"].values())
        return account | {
            "total": total,
            "left_out": (),
            "streams": (),
            "looks_like": None,
            "notes": (),
        }

    @property
    def is_listed(self) -> bool:
        """Datasets that no refresh has looked at yet stay off the benchmark."""
        return bool(self.listing_key or self.error)

    @property
    def problem(self) -> str | None:
        """Why this dataset's frames cannot be used, with its name."""
        cause = self.error or self.unusable
        return cause and f"{self.name}: {cause.removeprefix(f'{self.name}: ')}"

    @property
    def has_frames(self) -> bool:
        """Whether there is anything to read and filter."""
        return bool(self.listed and not self.error)

    @property
    def is_usable(self) -> bool:
        return bool(self.frames_key and not self.problem)

    @property
    def failure(self) -> str | None:
        """Why it should have a score and has none."""
        if self.row and self.row.status == "failed":
            return self.row.notes[0]
        return None if self.expired else self.problem

    @property
    def failed_stage(self) -> Stage | None:
        """The first stage that could not do its work."""
        if self.error:
            return self.error_stage
        if self.unusable:
            return Stage.DAY_FRAMES if self.listed else Stage.RAW_FRAMES
        return Stage.GAP_REPORT if self.failure else None


class DatasetFolder:
    """One dataset's settings, record and tables."""

    def __init__(
        self,
        home: Home,
        name: str,
        settings: DatasetSettings,
        *,
        entry: str | None = None,
        is_in_reference: bool = False,
    ) -> None:
        self._home = home
        self.name = name
        self.settings = settings
        self.role = settings.role
        self.entry = entry  # in the inbox, if it is a batch
        self.is_in_reference = is_in_reference
        self.series = settings.series or series_of(name)
        self.path = home.state / "datasets" / slug(name)
        self.record = read_record(self._record_path, DatasetRecord) or DatasetRecord(name=name)
        self.record.entry = entry

    @property
    def is_batch(self) -> bool:
        return self.entry is not None

    @cached_property
    def source(self) -> Source:
        return self._home.resolved(self.settings.source)

    @cached_property
    def settings_key(self) -> str:
        values = self.settings.model_dump(exclude_defaults=True, exclude=_NEVER_IN_KEY)
        return fingerprint(values | self.settings.model_dump(include=_ALWAYS_IN_KEY))

    @cached_property
    def attempt_key(self) -> str:
        return fingerprint(self.settings_key, FACTS_VERSION)

    def require_usable(self) -> None:
        if self.record.problem:
            raise SeddError(self.record.problem)

    def update(self, **changes: Any) -> None:
        if any(getattr(self.record, field) != value for field, value in changes.items()):
            self.replace(self.record.model_copy(update=changes))

    def replace(self, record: DatasetRecord) -> None:
        if record != self.record:
            write_record(self._record_path, record)
            self.record = record

    def has(self, kind: TableKind, key: str | None) -> bool:
        # The plan asks this of every dataset several times, and pathlib would triple its cost.
        return os.path.exists(f"{self.path}/{kind}-{key}.parquet")  # noqa: PTH110

    def read(self, kind: TableKind, key: str | None) -> pl.DataFrame:
        table = read_table(self._table_path(kind, key))
        if table is None:
            self._table_path(kind, key).unlink(missing_ok=True)
            raise TableLost(f"{self.name}: its stored {kind} table is lost or damaged.")
        return conform(table, _COLUMNS[kind]) if kind in _COLUMNS else table

    def write(
        self, kind: TableKind, key: str | None, table: pl.DataFrame, record: DatasetRecord
    ) -> None:
        """Store a table and then its record. The old table goes last, so the record's exists."""
        write_table(self._table_path(kind, key), table)
        self.replace(record)
        for path in set(self.path.glob(f"{kind}-*.parquet")) - {self._table_path(kind, key)}:
            path.unlink()

    def read_listing(self) -> Listing:
        record = self.record
        frames = self.read("listing", record.listing_key)
        return Listing(record.layout, frames, record.skipped, record.findings)

    def read_dataset(self) -> Dataset:
        """The filtered frames, also of a dataset that has too few to be used."""
        record = self.record
        table = self.read("frames", record.filtered_listing_key)
        return Dataset(
            self.name, self.source, record.layout, record.skipped, table, record.findings
        )

    def _table_path(self, kind: TableKind, key: str | None) -> Path:
        return self.path / f"{kind}-{key}.parquet"

    @property
    def _record_path(self) -> Path:
        return self.path / "record.json"


def spare_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.spare")


def read_record(path: Path, kind: type[Stored]) -> Stored | None:
    """None if it is missing, or damaged together with its spare copy."""
    for copy in (path, spare_of(path)):
        with suppress(FileNotFoundError, ValidationError):
            return kind.model_validate_json(copy.read_bytes())
    return None


def write_record(path: Path, record: BaseModel, *, spare: bool = True) -> None:
    """An expired batch's records cannot be made again, so each is kept twice."""
    content = record.model_dump_json(by_alias=True).encode()
    write_atomically(path, content)
    if spare:
        write_atomically(spare_of(path), content)
