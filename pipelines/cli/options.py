"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _frames(flag: str, text: str) -> Any:
    return typer.Option(flag, help=text, rich_help_panel="Which frames", show_default=False)


def _gate(flag: str, text: str) -> Any:
    return typer.Option(flag, help=text, rich_help_panel="Gate", show_default=False)


Folder = Annotated[
    Path | None,
    typer.Option("--workspace", "-w", help="The workspace; else SEDD_WORKSPACE, else this folder."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Name = Annotated[str, typer.Argument(help="The dataset's name.")]
Location = Annotated[str, typer.Argument(help="A folder, archive, video or URL such as s3://...")]

Layout = Annotated[str | None, _frames("--layout", "Overrides the layout that is recognised.")]
Cameras = Annotated[list[str] | None, _frames("--camera", "In place of the front camera.")]
Conditions = Annotated[list[str] | None, _frames("--condition", "Keep only this, such as fog.")]
Include = Annotated[list[str] | None, _frames("--include", "Keep only frames that match a glob.")]
Exclude = Annotated[list[str] | None, _frames("--exclude", "Leave out frames that match a glob.")]
DrivePattern = Annotated[str | None, _frames("--drive-pattern", "A regex that names the drive.")]
Attributes = Annotated[str | None, _frames("--attributes", "A CSV or Parquet table of frames.")]
MaxFrames = Annotated[int | None, _frames("--max-frames", "A seeded cap on frames; 0 for none.")]
Night = Annotated[str | None, _frames("--night", "drop (the default), keep or only.")]
VideoFps = Annotated[float | None, _frames("--video-fps", "Frames a second of video (1).")]

Max = Annotated[float | None, _gate("--max", "Pass when SEDD1's interval lies under this.")]
Against = Annotated[str | None, _gate("--against", "Pass when no worse than this baseline.")]
Tolerance = Annotated[float | None, _gate("--tolerance", "A share of the baseline's gap (0.05).")]
MaxExcluded = Annotated[
    float | None, _gate("--max-excluded", "The share left out that fails (0.25).")
]


def given(context: typer.Context, *, besides: str) -> dict[str, Any]:
    """The options that the user typed, as settings, less the space-separated names `besides`."""
    skipped = {"workspace", "as_json", *besides.split()}
    values = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in context.params.items()
        if name not in skipped and value not in (None, (), [])
    }
    return values | {"max_frames": None} if values.get("max_frames") == 0 else values
