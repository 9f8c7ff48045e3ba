"""What `sedd.toml` may say."""

import tomllib
import zoneinfo
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.names import check_name
from sedd_ops.base.options import checked
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.source import Source
from sedd_ops.gap.rule import GateRule
from sedd_ops.style.compute import Compute
from sedd_ops.training.recipe import Recipe

SETTINGS_FILE = "sedd.toml"
SETTINGS_FORMAT = 1

Role = Literal["reference", "training", "candidate"]


def _has_no_key(location: str) -> str:
    if location.startswith(("s3://", "s3a://")) and redact(location) != location:
        raise ValueError(
            "it holds credentials: give them in the environment, "
            "as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    return location


Place = Annotated[str, AfterValidator(_has_no_key)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class DatasetSettings(Source):
    role: Role = "candidate"
    origin: Literal["real", "synthetic", "neural", "enhanced"] | None = None
    family: str | None = None
    series: Annotated[str, Field(min_length=1)] | None = None

    @property
    def source(self) -> Source:
        return Source(**self.model_dump(include=set(Source.model_fields)))


class ModelSettings(Table):
    weights: str | None = None
    version: PositiveInt | None = None
    frozen: str | None = None

    @model_validator(mode="after")
    def _has_one_pin(self) -> "ModelSettings":
        if self.version and self.frozen:
            raise ValueError("set version or frozen, not both")
        return self


class InboxSettings(Table):
    location: Place = "inbox"
    role: Literal["candidate", "training"] = "candidate"
    quiet_seconds: NonNegativeFloat = 60
    poll_seconds: PositiveInt = 10
    keep: PositiveInt | None = None
    # Dataset settings, such as `night`, for every batch.
    batches: dict[str, Any] = {}

    @field_validator("batches")
    @classmethod
    def _are_dataset_settings(cls, batches: dict[str, Any]) -> dict[str, Any]:
        checked(DatasetSettings, {**batches, "location": "."}, f"{SETTINGS_FILE}: inbox.batches")
        return batches


class ScheduleSettings(Table):
    cron: str = "0 3 * * *"
    timezone: str = "UTC"

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        from croniter import croniter

        if len(cron.split()) not in (1, 5) or not croniter.is_valid(cron):
            raise ValueError('it is not a cron line such as "0 3 * * *"')
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_timezone(cls, timezone: str) -> str:
        if timezone not in zoneinfo.available_timezones():
            raise ValueError('it is not a time zone such as "Europe/Berlin"')
        return timezone


class GateSettings(GateRule):
    """A `max` is a distance under one model and to one reference, so it names both."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    rolling: bool = False
    model: str | None = None
    reference: str | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> "GateSettings":
        if self.max is None and self.against is None and not self.rolling:
            raise ValueError("set max or against, or rolling = true")
        return self

    @cached_property
    def key(self) -> str:
        return fingerprint(self.model_dump())


class AlertSettings(Table):
    urls: tuple[str, ...] = Field((), repr=False)

    @field_validator("urls", mode="before")
    @classmethod
    def _one_may_stand_alone(cls, urls: object) -> object:
        return [urls] if isinstance(urls, str) else urls


class ScreeningSettings(Table):
    datasets: Annotated[tuple[str, ...], Field(min_length=1)]
    baseline: str | None = None
    by: str | None = None


class StorageSettings(Table):
    output: Place = "."
    mlflow: str | None = None
    mlflow_model: Annotated[str, Field(pattern=r"^[\w.-]+$")] = "sedd-style"


class Settings(Table):
    format: int = SETTINGS_FORMAT
    datasets: dict[Annotated[str, AfterValidator(check_name)], DatasetSettings] = {}
    model: ModelSettings = ModelSettings()
    training: Recipe = Recipe()
    compute: Compute = Compute()
    inbox: InboxSettings = InboxSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    gate: GateSettings | None = None
    alerts: AlertSettings = AlertSettings()
    screenings: tuple[ScreeningSettings, ...] = ()
    storage: StorageSettings = StorageSettings()


def read_settings_text(root: Path) -> str:
    path = root / SETTINGS_FILE
    try:
        return path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError) as error:
        raise SeddError(
            f"{root} is not a workspace, since it has no {SETTINGS_FILE}: start one with "
            "`sedd add NAME LOCATION --role reference`, or name one with -w."
        ) from error
    except UnicodeError as error:
        raise SeddError(f"{path} is not UTF-8 text: save it as UTF-8.") from error


def parse_settings(text: str) -> Settings:
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "put paths with backslashes in single quotes" if "\\" in text else "correct it"
        raise SeddError(f"{SETTINGS_FILE} is not valid TOML: {error}; {hint}.") from error
    if isinstance(found := values.get("format"), int) and found > SETTINGS_FORMAT:
        raise SeddError(f"{SETTINGS_FILE} has format {found}, from a later SEDD: upgrade SEDD.")
    return checked(Settings, values, SETTINGS_FILE)
