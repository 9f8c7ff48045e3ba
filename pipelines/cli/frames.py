"""The options that choose a location's frames, and `sedd inspect`, which shows their effect."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sedd_ops
from pipelines.cli.display import show, show_json, show_table
from pipelines.cli.options import Json, option_group

if TYPE_CHECKING:
    from sedd_ops.datasets.account import Account, StreamAccount

_MOST_STREAMS = 40

Location = Annotated[
    str, typer.Argument(help="A folder, archive, video, bag, s3:// URL or .txt list.")
]

frame_options = option_group(
    "selection",
    "Which frames",
    layout=(str, "--layout", "Overrides the layout that is recognised."),
    cameras=(list[str], "--camera", "A camera or stream, as inspect names it."),
    conditions=(list[str], "--condition", "Keep only this, such as fog."),
    include=(list[str], "--include", "Keep only frames that match a glob."),
    exclude=(list[str], "--exclude", "Leave out frames that match a glob."),
    drive_pattern=(str, "--drive-pattern", "A regex that names the drive."),
    attributes=(str, "--attributes", "A CSV or Parquet table of frames."),
    max_frames=(int, "--max-frames", "A seeded cap on frames; 0 for none."),
    night=(str, "--night", "drop (the default), keep or only."),
    video_fps=(float, "--video-fps", "Frames per second of a video or bag (1)."),
    bits=(int, "--bits", "How many bits of 16-bit files are used."),
    max_unreadable=(float, "--max-unreadable", "The share of unreadable frames that fails (0.25)."),
)


@frame_options
def inspect(location: Location, *, selection: dict[str, Any], as_json: Json = False) -> None:
    """Say which frames of a location would be used, which left out, and why."""
    account = sedd_ops.inspect(location, **selection)
    if as_json:
        show_json(account.as_dict())
    else:
        show_account(account)


def show_account(account: "Account") -> None:
    cells = [("layout", account.layout), ("kept", f"{account.kept:,} of {account.total:,}")]
    for entry in account.left_out:
        cells.append(("left out", f"{entry.count:,} {entry.words}, such as {entry.example}"))
    cells.append(("drives", f"{account.drives:,}"))
    for title in ("sizes", "codecs", "cameras", "conditions"):
        if counts := list(getattr(account, title).items()):
            listed = ", ".join(f"{value} ({count:,})" for value, count in counts[:6])
            cells.append((title, listed + (f" and {len(counts) - 6} more" if counts[6:] else "")))
    show_table(["Frames", ""], cells, text_columns=2)
    if account.streams:
        show("")
        _show_streams(account.streams)
    if account.notes or account.unreadable:
        show("", *account.notes)
    show(*(f"Unreadable: {frame} ({fault})" for frame, fault in account.unreadable.items()))


def _show_streams(streams: Sequence["StreamAccount"]) -> None:
    rows = [
        (stream.name, f"{stream.files:,}", _taken_for(stream), stream.flag or "")
        for stream in streams[:_MOST_STREAMS]
    ]
    show_table(["Stream", "Files", "Taken for", "To score it"], rows, text_columns=4)
    if len(streams) > _MOST_STREAMS:
        show(f"and {len(streams) - _MOST_STREAMS} more, which --json lists")


def _taken_for(stream: "StreamAccount") -> str:
    return f"photos of {stream.camera}" if stream.camera and not stream.flag else stream.taken_for
