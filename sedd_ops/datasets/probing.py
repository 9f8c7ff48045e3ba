"""Reading a few frames of each stream, to see what it shows and how many bits it uses."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations, starmap

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.parallel import map_ahead, usable_cores
from sedd_ops.datasets.appearance import (
    Look,
    is_blended_over,
    is_drawn_over,
    is_same_picture,
    look_of,
)
from sedd_ops.datasets.decoding import UnreadableFrame, decode, read_samples
from sedd_ops.datasets.reading import Payload, read_at
from sedd_ops.datasets.source import advice
from sedd_ops.datasets.storage.filesystem import Location
from sedd_ops.datasets.storage.memo import remembered
from sedd_ops.datasets.streams import Stream

_MOST_STREAMS = 96
_FIRST, _MOST = 2, 8  # frames read of a stream: more where the first are not plain photos
_VIDEO_FRAMES = [0, 15, 150, 300]  # of each of two videos: past a title, yet soon decoded
_LONGEST_SIDE = 640
_SENSOR_BITS = (8, 10, 12, 14)
_FOUND = pl.Schema(
    {"stream": pl.String(), "look": pl.String(), "kind": pl.String(), "peaks": pl.List(pl.Int64)}
)


@dataclass(frozen=True)
class _Sample:
    look: Look
    pixels: np.ndarray  # thinned out to at most `_LONGEST_SIDE`
    width: int  # as stored
    peak: int | None  # the highest value of a 16-bit file


_Samples = dict[tuple[int, int | None], _Sample]  # by moment, and by number in a video


def probe(location: Location, streams: Sequence[Stream]) -> None:
    """Sets each stream's `look` and `peaks`, and its `kind` if it is drawn from another."""
    streams = sorted(streams, key=lambda stream: -len(stream.files))[:_MOST_STREAMS]
    if not streams:
        return
    picks = pl.concat(_pick(stream) for stream in streams)
    key = ("looks", picks.select("stream", "frame", "index", "size", "offset").rows())
    found = remembered(location, picks["version"].to_list(), key, lambda: _probe(location, picks))
    by_name = {stream.name: stream for stream in streams}
    for name, look, kind, peaks in found.iter_rows():
        stream = by_name[name]
        stream.look, stream.peaks = Look(look), peaks
        if kind and not stream.is_known:
            stream.kind, stream.is_by_pixels = kind, True


def bits_in_use(streams: Sequence[Stream], given: int | None) -> tuple[dict[str, int], list[str]]:
    """For each 16-bit stream that does not use all its bits, how many it uses; and notes."""
    deep = [stream for stream in streams if any(stream.peaks)]
    notes = []
    bits = {s.name: given for s in deep if given and max(s.peaks).bit_length() <= given}
    if given and len(bits) < len(deep):
        notes.append(f"Some 16-bit files hold values beyond {given} bits, and are not cut to them.")
    dim = [s for s in deep if s.name not in bits and max(s.peaks) < 2 ** _SENSOR_BITS[-1]]
    if dim:
        peaks = [peak for stream in dim for peak in stream.peaks]
        used = next(count for count in _SENSOR_BITS if max(peaks) < 2**count)
        # Highlights at a range's very top show that it is the sensor's, and not just a dark scene.
        if sum(peak >= 0.9 * 2**used for peak in peaks) < min(2, len(peaks)):
            raise SeddError(
                f"16-bit files such as {dim[0].files['frame'][0]} hold values from 0 to only "
                f"{max(peaks):,}, which may be {used} bits or a dark picture in more: "
                f"say how many bits are used, as with {advice('bits', used)}."
            )
        bits |= dict.fromkeys((stream.name for stream in dim), used)
        notes.append(
            f"Its 16-bit files were read as {used} bits, since their values reach {max(peaks):,}. "
            f"If they are only dark, use {advice('bits', 16)}."
        )
    if bits:  # streams that were not looked at are taken to be like those that were
        bits |= {s.name: max(bits.values()) for s in streams if s.look is None}
    return {name: count for name, count in bits.items() if count < 16}, notes


def _pick(stream: Stream) -> pl.DataFrame:
    """By the lowest `moment`, a hash, so that streams which run together give the same ones."""
    sound = stream.files.filter(pl.col("fault").is_null())
    count = _MOST // len(_VIDEO_FRAMES) if stream.is_video else _MOST
    picks = sound.bottom_k(count, by=["moment", "path"]).sort("moment", "path").drop("times")
    if stream.is_video:
        picks = picks.with_columns(index=pl.lit(_VIDEO_FRAMES)).explode("index")
        picks = picks.with_columns(frame=pl.format("{}/{}", "frame", "index"))
    return picks.with_row_index("turn")


def _probe(location: Location, picks: pl.DataFrame) -> pl.DataFrame:
    samples: dict[str, _Samples] = defaultdict(dict)
    evidence: dict[str, list[tuple[Look, int | None]]] = defaultdict(list)

    def read(rows: pl.DataFrame, *, keep_pixels: bool) -> None:
        places = rows.select("frame", "stream", "moment", "video", "index")
        place_of = places.rows_by_key("frame", unique=True)
        threads = usable_cores()
        payloads = read_at(location, rows)
        for frame, sample in map_ahead(_sample, payloads, threads=threads, ahead=threads):
            stream, moment, is_video, index = place_of[frame]
            if sample:
                evidence[stream].append((sample.look, sample.peak))
            if sample and keep_pixels:
                samples[stream][moment, index if is_video else None] = sample

    read(picks.filter(pl.col("turn") < _FIRST), keep_pixels=True)
    settled = [name for name, seen in evidence.items() if set(seen) == {(Look.PHOTO, None)}]
    is_open = ~pl.col("stream").is_in(pl.Series(settled, dtype=pl.String).implode())
    read(picks.filter(pl.col("turn") >= _FIRST, is_open), keep_pixels=False)
    kinds = _derived_kinds(samples)
    rows = [
        (
            name,
            _overall_look([look for look, _ in seen]).value,
            kinds.get(name),
            [peak for _, peak in seen if peak is not None],
        )
        for name, seen in evidence.items()
    ]
    return pl.DataFrame(rows, schema=_FOUND, orient="row")


def _sample(payload: Payload) -> tuple[str, _Sample | None]:
    try:
        stored = read_samples(payload.content or b"")
    except UnreadableFrame:
        return payload.frame, None
    step = -(-max(stored.values.shape[:2]) // _LONGEST_SIDE)
    values = np.ascontiguousarray(stored.values[::step, ::step])
    peak = look = bits = None
    if values.dtype == np.uint16:
        peak = int(stored.values.max())
        bits = max(8, peak.bit_length())
        if np.array_equal(values % 257, np.zeros_like(values)):  # 8 bits, stretched to all 16
            peak = None
    elif values.dtype != np.uint8:
        values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
        if np.mean(values < -0.1) > 0.05:  # light is never negative
            look = Look.NORMALS if np.abs(values).max() < 1.01 else Look.FALSE_COLOUR
        elif values.any() and not np.ptp(values, axis=2).any():
            look = Look.DEPTH
        values /= max(1.0, float(np.percentile(values, 75)))
    pixels = decode(replace(stored, values=values), bits).pixels
    return payload.frame, _Sample(look or look_of(pixels), pixels, stored.values.shape[1], peak)


def _overall_look(looks: list[Look]) -> Look:
    """A few odd frames do not spoil photos, and any stream may begin with blank ones."""
    shown = [look for look in looks if look != Look.BLANK] or looks
    if 3 * shown.count(Look.PHOTO) >= len(shown):
        return Look.PHOTO
    return Counter(shown).most_common(1)[0][0]


def _derived_kinds(samples: dict[str, _Samples]) -> dict[str, str]:
    """The streams that show another's very pictures: drawn over, resized, or encoded again."""
    kinds: dict[str, str] = {}
    for name, other in permutations(sorted(samples), 2):
        shared = samples[name].keys() & samples[other].keys()
        pairs = [(samples[name][moment], samples[other][moment]) for moment in shared]
        if not pairs or other in kinds or any(b.look != Look.PHOTO for _, b in pairs):
            continue
        pixels = [(a.pixels, b.pixels) for a, b in pairs]
        if any(starmap(is_drawn_over, pixels)) or all(starmap(is_blended_over, pixels)):
            kinds[name] = "overlay"
        elif all(starmap(is_same_picture, pixels)):
            is_rgb, other_is_rgb = ("/rgb/" in f"/{each.lower()}" for each in (name, other))
            is_smaller = all(a.width <= 0.75 * b.width for a, b in pairs)
            if other_is_rgb > is_rgb or other == name.rpartition(".")[0] + ".png":
                kinds[name] = "second copy"
            elif is_smaller and is_rgb == other_is_rgb:
                kinds[name] = "preview"
    return kinds
