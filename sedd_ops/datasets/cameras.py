"""Which streams are cameras, and which camera is the front one. A camera is never a drive."""

import re
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from sedd_ops.datasets.appearance import Look
from sedd_ops.datasets.names import (
    CAMERA_NUMBER,
    FRONT,
    LEFT,
    UNTOLD,
    Camera,
    as_pattern,
    camera_rank,
    read_name,
)
from sedd_ops.datasets.streams import Stream

_TIMESTAMP = r"([0-9]{10,})"


def name_cameras(photos: Sequence[Stream]) -> None:
    """Sets the `camera` of each stream that has one, and takes it out of its files' drives."""
    rigs: dict[tuple[object, ...], list[tuple[Stream, Camera]]] = defaultdict(list)
    for stream in photos:
        if stream.topic:
            _set_camera(stream, stream.topic)
        for depth in range(0 if stream.topic else len(stream.parts)):
            camera = _camera_at(stream, depth)
            if camera:
                is_file = depth == len(stream.parts) - 1
                rigs[depth, *stream.parts[:depth], camera.rest, is_file].append((stream, camera))
    for place in sorted(rigs, key=str):
        if _is_rig(rigs[place], in_file_names=bool(place[-1])):
            for stream, camera in rigs[place]:
                _take_camera_from_names(stream, camera)
    _name_numbered_cameras([stream for stream in photos if not stream.camera])


def front_cameras(photos: Sequence[Stream]) -> set[str]:
    """The best camera of each rig, unless it is one that looks aside in a dataset with a front."""
    grey = {stream.camera for stream in photos if stream.look == Look.GREY}
    named = {stream.camera for stream in photos if stream.camera and not stream.is_known}
    if not named:
        return set()

    def order(camera: str) -> tuple[object, ...]:
        direction, lens = camera_rank(camera)
        number = re.sub(r"\d+", lambda digits: digits[0].zfill(9), camera.lower())
        return direction, camera in grey, lens, number

    rows = pl.concat(
        stream.files.select(rig=_rig_of(stream), camera=pl.lit(stream.camera, pl.String))
        for stream in photos
        if not stream.is_known
    )
    counts = rows.group_by("rig", "camera").len()
    # Frames without a camera's name count as the front ones, unless they are a few strays.
    counts = counts.filter(
        pl.col("camera").is_not_null() | (2 * pl.col("len") >= pl.col("len").max().over("rig"))
    )
    losers, winners = set(), set()
    for cameras in counts.group_by("rig").agg(pl.col("camera").sort())["camera"].unique().to_list():
        rivals = sorted(filter(None, cameras), key=order)
        losers.update(rivals[1:])
        if None in cameras and rivals and camera_rank(rivals[0])[0] > UNTOLD:
            losers.add(rivals[0])
        elif len(rivals) > 1:
            winners.add(rivals[0])
    directions = {camera: camera_rank(camera)[0] for camera in named - losers}
    has_known_front = any(stream.is_known and stream.files["front"].any() for stream in photos)
    best = UNTOLD if has_known_front else max(UNTOLD, min(directions.values(), default=0))
    return {
        camera
        for camera, direction in directions.items()
        if direction <= best or (direction == LEFT and camera in winners)
    }


def says_front(camera: str) -> bool:
    return camera_rank(camera)[0] == FRONT


def _camera_at(stream: Stream, depth: int) -> Camera | None:
    """What may be a camera in one part of a stream's name."""
    name, part = stream.names[depth], stream.parts[depth]
    if depth == len(stream.parts) - 1 or (name.camera and not name.camera.rest):
        return name.camera
    if depth and stream.parts[depth - 1].lower() == "cameras":
        return Camera(part, "", is_certain=True)
    if name.says_camera and "#" not in part:  # `Main Camera`, `cam_a`
        return Camera(part, "", is_certain=False)
    return name.camera


def _rig_of(stream: Stream) -> pl.Expr:
    """The cameras of one rig share a drive. Videos are drives each, and may start apart."""
    if stream.is_video and not stream.topic:
        return pl.col("drive").str.replace(r"/?[^/]*$", "/")
    return pl.col("drive")


def _is_rig(members: list[tuple[Stream, Camera]], *, in_file_names: bool) -> bool:
    """Whether these names are of cameras, and not of drives such as `turn_left`, `turn_right`."""
    if any(camera.is_certain for _, camera in members):
        return True
    templates = {camera.template for _, camera in members}
    if len(templates) < 2:
        return False
    if any(says_front(name) or re.search(CAMERA_NUMBER, name) for name in templates):
        return True
    (first, camera), *others = members
    if camera.rest and not in_file_names:
        return False
    return any(stream.repeats(first) or _are_simultaneous(stream, first) for stream, _ in others)


def _name_numbered_cameras(streams: Sequence[Stream]) -> None:
    """Files such as `img_0_0_#` and `img_1_0_#` are two cameras if their times overlap."""
    alike = defaultdict(list)
    for stream in streams:
        alike[*stream.parts[:-1], re.sub(r"\d+", "#", stream.parts[-1])].append(stream)
    for first, *others in alike.values():
        if any(o.parts != first.parts and _are_simultaneous(first, o) for o in others):
            for stream in (first, *others):
                _set_camera(stream, stream.parts[-1].replace("#", "").strip("-_. "))


def _are_simultaneous(one: Stream, other: Stream) -> bool:
    def span(stream: Stream) -> tuple[float, float]:
        name = stream.files["path"].str.extract(r"([^/]*)$")
        times = name.str.extract(_TIMESTAMP).cast(pl.Float64).to_numpy()
        return times.min(), times.max()  # not numbers, if any name lacks a time

    (start, end), (other_start, other_end) = span(one), span(other)
    return bool(start < other_end and other_start < end)


def _take_camera_from_names(stream: Stream, camera: Camera) -> None:
    pattern = as_pattern(camera.template)
    if not stream.camera:
        as_written = re.search(pattern, stream.files["path"][0])
        _set_camera(stream, as_written[0] if as_written else camera.template)
    whole = re.compile(rf"[-_. ]?(?:(?<![A-Za-z])|(?=[A-Z])){pattern}(?![a-z0-9])")
    drives = stream.files["drive"].unique()
    cleaned = []
    for drive in drives:
        parts = (part.strip("-_. ") for part in whole.sub("", drive).split("/"))
        cleaned.append("/".join(p for p in parts if p and not read_name(p).is_filler) or ".")
    stream.files = stream.files.with_columns(pl.col("drive").replace(drives, cleaned))


def _set_camera(stream: Stream, name: str) -> None:
    stream.camera = name
    stream.files = stream.files.with_columns(camera=pl.lit(name))
