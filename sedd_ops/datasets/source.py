"""Where a dataset lies and which of its frames are wanted."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class Source(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    location: str = Field(min_length=1, description="A folder, archive, video or fsspec URL.")
    layout: str | None = Field(None, description="Overrides the layout that is recognised.")
    cameras: tuple[str, ...] = Field((), description="Cameras in place of the front one.")
    conditions: tuple[str, ...] = Field((), description="Conditions to keep, such as fog.")
    include: tuple[str, ...] = Field((), description="Globs of which a frame must match one.")
    exclude: tuple[str, ...] = Field((), description="Globs of frames to leave out.")
    drive_pattern: str | None = Field(None, description="A regex whose group names the drive.")
    attributes: str | None = Field(None, description="A CSV or Parquet table, one row a frame.")
    max_frames: int | None = Field(None, ge=1, description="A seeded cap on the frames read.")
    night: Literal["drop", "keep", "only"] = Field("drop", description="What to do with night.")
    video_fps: float = Field(
        1.0, gt=0, allow_inf_nan=False, description="Frames taken from each second of a video."
    )
    max_unreadable: float = Field(
        0.25, ge=0, le=1, description="The share of unreadable files past which the dataset fails."
    )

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
