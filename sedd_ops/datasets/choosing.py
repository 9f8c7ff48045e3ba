"""Which streams of a location are scored, and the notes that say how that was decided."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sedd_ops.datasets.account import StreamAccount
from sedd_ops.datasets.appearance import Look
from sedd_ops.datasets.cameras import front_cameras, name_cameras, says_front
from sedd_ops.datasets.layouts.recognition import ALL
from sedd_ops.datasets.probing import bits_in_use, probe
from sedd_ops.datasets.source import Source, advice
from sedd_ops.datasets.storage.filesystem import Location
from sedd_ops.datasets.streams import Stream, group_into_streams, judge

_MOST_SHOWN = 200
_MOST_IN_A_NOTE = 5
_SUSPECT = {
    Look.MASK: "masks",
    Look.FALSE_COLOUR: "masks, or depth or flow in false colours",
    Look.POINTS: "points or lines on black",
    Look.DEPTH: "depth maps",
    Look.NORMALS: "maps of normals",
}


@dataclass(frozen=True)
class Choice:
    files: pl.DataFrame  # with `camera`, `bits`, a `reason` for passes, and `front` if chosen
    streams: tuple[StreamAccount, ...] = ()
    notes: tuple[str, ...] = ()
    looks_like: str | None = None


def choose_streams(location: Location, files: pl.DataFrame, source: Source) -> Choice:
    if files.is_empty():
        return Choice(files.drop("stream").with_columns(bits=pl.lit(None, pl.Int64)))
    takes_all = (source.layout or "").lower() == ALL
    wanted = {_plain(name) for name in source.cameras}
    streams = group_into_streams(files)
    for stream in streams:
        if stream.is_known:
            stream.camera = stream.files["camera"][0]
            stream.kind = "not a photo" if stream.files["reason"][0] else None
    is_out = {s: bool(s.kind or s.pass_folder) and not takes_all for s in streams}
    probe(location, [s for s in streams if not is_out[s] or _plain(s.name) in wanted])
    judge(streams)
    for stream in streams:
        if takes_all or _plain(stream.name) in wanted:
            stream.kind = None
    photos = [stream for stream in streams if not stream.kind]
    name_cameras([stream for stream in photos if not stream.is_known])
    if wanted:
        chosen = [s for s in photos if wanted & _names_of(s) or _is_lost(s)]
    elif takes_all:
        chosen = photos
    else:
        front = front_cameras(photos)
        chosen = [stream for stream in photos if _is_front(stream, front)]

    bits, notes = bits_in_use(chosen or photos, source.bits)
    notes += _notes_on_passes(streams) + _notes_on_looks(chosen)
    if not wanted:
        notes += _notes_on_cameras(photos, chosen)
    elif chosen:
        unmatched = [
            n for n in source.cameras if not any(_plain(n) in _names_of(s) for s in photos)
        ]
        notes += [f"No stream or camera is called {name}." for name in unmatched]
    decided = pl.concat(
        stream.files.drop("stream", "moment").with_columns(
            front=stream in chosen,
            bits=pl.lit(bits.get(stream.name), pl.Int64),
            reason=pl.lit("not_a_photo" if stream.kind else None, pl.String),
        )
        for stream in streams
    )
    largest = sorted(streams, key=lambda stream: (stream not in chosen, -len(stream.files)))
    accounts = tuple(_account(stream, stream in chosen) for stream in largest[:_MOST_SHOWN])
    return Choice(decided, accounts, tuple(notes), _looks_like(chosen))


def _plain(name: str) -> str:
    return name.lower().replace("\\", "/").strip("/")


def _names_of(stream: Stream) -> set[str]:
    """What a user may call it: by its own name, its camera's, or that of one of its folders."""
    return {_plain(name) for name in (stream.name, stream.camera, *stream.parts[:-1]) if name}


def _is_lost(stream: Stream) -> bool:
    """A bag or archive that cannot be opened may have held any camera."""
    return not stream.camera and stream.is_video and stream.files["fault"].null_count() == 0


def _is_front(stream: Stream, front: set[str]) -> bool:
    if stream.is_known:
        return stream.files["front"][0]
    return stream.camera is None or stream.camera in front


def _account(stream: Stream, is_chosen: bool) -> StreamAccount:
    if is_chosen:
        return StreamAccount(stream.name, len(stream.files), "photos", stream.camera, None)
    flag = f"--camera {shlex.quote(stream.camera or stream.name)}"
    taken_for = stream.kind or "other camera"
    return StreamAccount(stream.name, len(stream.files), taken_for, stream.camera, flag)


def _looks_like(chosen: Sequence[Stream]) -> str | None:
    suspect = [stream for stream in chosen if stream.look in _SUSPECT]
    if 2 * sum(len(s.files) for s in suspect) <= sum(len(s.files) for s in chosen):
        return None
    return str(max(suspect, key=lambda stream: len(stream.files)).look)


def _notes_on_passes(streams: Sequence[Stream]) -> list[str]:
    guessed = [stream for stream in streams if stream.kind and stream.is_by_pixels]
    if not guessed:
        return []
    named = _listed([f"{stream.name} ({stream.kind})" for stream in guessed])
    return [
        f"Left out because of how they look: {named}. "
        f"To score such a stream, name it: {advice('cameras', guessed[0].name)}."
    ]


def _notes_on_looks(chosen: Sequence[Stream]) -> list[str]:
    return [
        f"{_listed(names)} does not look like photos but like {words}: check what wrote it."
        for look, words in _SUSPECT.items()
        if (names := [stream.name for stream in chosen if stream.look == look])
    ]


def _notes_on_cameras(photos: Sequence[Stream], chosen: Sequence[Stream]) -> list[str]:
    others = sorted({s.camera for s in photos if s.camera and s not in chosen and not s.is_known})
    if not others or not chosen:
        return []
    taken = sorted({stream.camera for stream in chosen if stream.camera})
    if not taken:
        choice = "The frames that name no camera were taken as the front one's"
    elif all(map(says_front, taken)):
        choice = f"{_listed(taken)} was taken as the front camera"
    else:
        choice = f"No name says which camera is the front one, so {_listed(taken)} was taken"
    return [f"{choice}, and not {_listed(others)}. For another: {advice('cameras', others[0])}."]


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_IN_A_NOTE
    return ", ".join(names[:_MOST_IN_A_NOTE]) + (f" and {more} more" if more > 0 else "")
