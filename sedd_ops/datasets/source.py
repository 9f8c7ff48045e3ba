"""Where a dataset lies and which of its frames are wanted."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import require_outside
from sedd_ops.datasets.storage.filesystem import Location
from sedd_ops.datasets.storage.locations import address_of, common_folder, locate


def advice(key: str, value: str | float) -> str:
    """How to set a key of `Source`, for users of the command line and of a workspace alike."""
    flag = {"cameras": "camera", "conditions": "condition"}.get(key, key).replace("_", "-")
    setting = json.dumps(value, ensure_ascii=False)
    if key in ("cameras", "conditions", "include", "exclude"):
        setting = f"[{setting}]"
    return f"--{flag} {shlex.quote(str(value))} ({key} = {setting} in sedd.toml)"


class Source(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    location: str = Field(
        min_length=1, description="A folder, archive, video, bag, fsspec URL, or list of them."
    )
    paths: tuple[str, ...] = Field((), description="The list, where `location` was given as one.")
    layout: str | None = Field(None, description="Overrides the layout that is recognised.")
    cameras: tuple[str, ...] = Field(
        (), description="Cameras or streams in place of the front one."
    )
    conditions: tuple[str, ...] = Field((), description="Conditions to keep, such as fog.")
    include: tuple[str, ...] = Field((), description="Globs of which a frame must match one.")
    exclude: tuple[str, ...] = Field((), description="Globs of frames to leave out.")
    drive_pattern: str | None = Field(None, description="A regex whose group names the drive.")
    attributes: str | None = Field(None, description="A CSV or Parquet table, one row per frame.")
    max_frames: int | None = Field(None, ge=1, description="A seeded cap on the frames read.")
    night: Literal["drop", "keep", "only"] = Field("drop", description="What to do with night.")
    video_fps: float = Field(
        1.0, gt=0, allow_inf_nan=False, description="Frames per second of a video or bag."
    )
    max_unreadable: float = Field(
        0.25, ge=0, le=1, description="The share of unreadable frames that fails the dataset."
    )
    bits: int | None = Field(None, ge=8, le=16, description="The bits used in 16-bit files.")

    @property
    def places(self) -> tuple[str, ...]:
        """The folders and files that were named, inside which nothing may be written."""
        return self.paths or (self.location,)

    def require_outside(self, target: Path) -> None:
        """Refuse to write `target` inside this dataset, or inside a folder that it lists."""
        for place in self.places:
            require_outside(target, place)
        is_list = self.location.lower().endswith(".txt") and "://" not in self.location
        if is_list and self.locate().holds(target.expanduser().absolute() / "any"):
            raise SeddError(
                f"{target} lies inside a folder that {self.location} lists, where nothing is ever "
                "written: choose a place outside it."
            )

    def locate(self) -> Location:
        return locate(self.paths or self.location)

    @model_validator(mode="before")
    @classmethod
    def _accept_paths(cls, values: Any) -> Any:
        """A list is held in `paths`, so that `location` is always text that can be shown."""
        location = values.get("location") if isinstance(values, dict) else None
        if isinstance(location, os.PathLike):
            return {**values, "location": os.fspath(location)}
        if not isinstance(location, list | tuple):
            return values
        if not location or not all(
            path and isinstance(path, str | os.PathLike) for path in location
        ):
            raise ValueError("a list as the location must hold one or more paths or URLs")
        paths = [address_of(os.fspath(path)) for path in location]
        return {**values, "location": common_folder(paths) or "/", "paths": paths}

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Stored fingerprints of settings that use neither key must stay as they are."""
        values = dump(self)
        return {
            key: value for key, value in values.items() if value or key not in ("paths", "bits")
        }

    @field_validator("max_frames", mode="before")
    @classmethod
    def _zero_is_no_cap(cls, cap: object) -> object:
        return None if cap == 0 else cap

    @field_validator("drive_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"it is not a regular expression ({error})") from None
        return pattern
