"""A location's files in streams, such as one camera's depth maps, and which of them are photos.

A stream is the files whose paths differ only in numbers, ids and rare words. Its name and its
pixels are weighed against the other streams: see docs/datasets.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from sedd_ops.datasets.appearance import Look
from sedd_ops.datasets.layouts.layout import VIDEO_LEAF
from sedd_ops.datasets.names import (
    CAMERA_NUMBER,
    FRONT,
    SENSOR_NUMBER,
    UNTOLD,
    Name,
    camera_rank,
    is_known_word,
    read_name,
    without_ids,
    without_numbers,
)

_MOST_STREAMS = 32  # beyond it, words are taken for the names of drives
_MOST_NUMBERED = 24  # streams that differ only by short numbers, such as cameras times passes
_RARE_SHARES = (0.01, 0.03)  # of the files, below which a word is rare: tried in turn
_LEAST_SHARE = 0.001  # the same for a word such as `depth` or `left`
_PHOTOS = (Look.PHOTO, Look.GREY, None)


@dataclass(eq=False)
class Stream:
    name: str  # a template such as `route_#/rgb/#.png`, a topic, or a layout's camera
    files: pl.DataFrame
    look: Look | None = None  # None where no file was read, or none could be
    peaks: list[int] = field(default_factory=list)  # the highest value of each 16-bit sample
    kind: str | None = None  # what it was taken for, if not for photos
    is_by_pixels: bool = False  # whether its name gave no hint of that
    camera: str | None = None

    @cached_property
    def topic(self) -> str | None:
        return self.files["topic"][0]

    @cached_property
    def is_video(self) -> bool:
        return self.files["video"][0]

    @cached_property
    def is_known(self) -> bool:
        """Whether a published dataset's layout says what it is."""
        return self.files["known"][0]

    @cached_property
    def parts(self) -> list[str]:
        """The templates of its folders and, last, of its files."""
        if self.topic or self.is_known:
            return [self.name]
        return self.name.rpartition(".")[0].split("/")

    @cached_property
    def names(self) -> list[Name]:
        return [read_name(part) for part in self.parts]

    @cached_property
    def pass_folder(self) -> str | None:
        """The pass that a folder or video plainly names, unless a nearer name says photos."""
        is_like_folder = self.is_video and not self.topic
        for name in reversed(self.names if is_like_folder else self.names[:-1]):
            if name.is_pass or name.is_photo_folder:
                return name.kind if name.is_pass else None
        return None

    @cached_property
    def direction(self) -> int:
        """Where its name says that it looks, as `camera_rank` gives it."""
        cameras = [name.camera.template for name in self.names if name.camera]
        return camera_rank(cameras[0])[0] if cameras else UNTOLD

    def repeats(self, other: "Stream") -> bool:
        """Whether its files bear the numbers of the other's: it shows the same moments."""
        shared = self.files["moment"].is_in(other.files["moment"].implode()).sum()
        return shared >= 0.8 * len(self.files)

    def lies_beside(self, photos: "Stream") -> bool:
        """Whether the paths part as those of two sensors do, and not as those of two drives.

        Where they part, the photos' name says that they are photos, or is the barer file name.
        """
        for depth, (mine, theirs) in enumerate(zip(self.parts, photos.parts, strict=False)):
            if mine == theirs:
                continue
            own, other = self.names[depth], photos.names[depth]
            is_file = depth == len(photos.parts) - 1
            if is_file != (depth == len(self.parts) - 1):
                return False
            is_named = other.says_photo or (other.camera and other.camera.is_certain)
            is_barer = is_file and other.words < own.words
            return bool(is_barer or (is_named and other.words != own.words))
        return self.parts == photos.parts and self.repeats(photos)  # only the extensions differ


def group_into_streams(files: pl.DataFrame) -> list[Stream]:
    """Adds `stream`, unless a layout has set it, and `moment`, the numbers in a file's name."""
    path = pl.col("path").str.strip_suffix(f"/{VIDEO_LEAF}")
    files = files.with_columns(
        folder=path.str.replace(r"[^/]*$", ""), name=path.str.extract(r"([^/]*)$")
    )
    templates = _templates(files)
    files = files.with_columns(
        stream=pl.coalesce("stream", "topic", templates),
        moment=pl.col("name").str.replace_all(r"[^0-9]+", " ").str.strip_chars().hash(),
    ).drop("folder", "name")
    groups = files.partition_by("stream", as_dict=True)
    return [Stream(name, rows) for (name,), rows in sorted(groups.items())]


def judge(streams: Sequence[Stream]) -> None:
    """Sets the `kind` of each stream that is not photos."""
    unknown = [stream for stream in streams if not stream.is_known and not stream.kind]
    for stream in unknown:
        stream.kind = stream.pass_folder
    candidates = [stream for stream in streams if not stream.kind]
    for stream in unknown:
        stream.kind = stream.kind or _named_kind(stream, candidates)
    photos = [s for s in streams if not s.kind and (s.is_known or s.look in _PHOTOS)]
    # Where nothing looks like photos, the build is broken. Its likeliest stream stands for them.
    for stream in sorted((s for s in unknown if not s.kind), key=_likelihood):
        rivals = [other for other in photos if _is_rival(other, stream)]
        if _is_pass_by_pixels(stream, rivals):
            stream.kind, stream.is_by_pixels = str(stream.look), True
        elif any(_is_version_of(stream, other) for other in rivals):
            stream.kind = "second copy"
        elif stream not in photos:
            photos.append(stream)


def _templates(files: pl.DataFrame) -> pl.Series:
    def of_distinct(column: str, template: pl.Expr) -> pl.Expr:
        distinct = files.select(pl.col(column).unique()).with_columns(template=template)
        return pl.col(column).replace_strict(distinct[column], distinct["template"])

    folder = without_numbers(without_ids(pl.col("folder")), keep=SENSOR_NUMBER)
    # A few folders that are only numbers may be passes, as `0`, `3` and `5` are in AirSim.
    number = pl.col("folder").str.extract(r"(?:^|/)([0-9])/$")
    is_numbered = number.is_not_null() & (number.n_unique().over(folder) <= _MOST_NUMBERED // 4)
    folder = pl.when(is_numbered).then(folder.str.head(-2) + number + "/").otherwise(folder)
    extension = pl.col("frame").str.extract(r"(\.[^./]*)$").str.to_lowercase()
    parts = files.select(
        "video",
        folder=of_distinct("folder", folder),
        name=without_ids(pl.col("name")),
        extension=extension.fill_null("."),
    )
    names = _name_templates(parts.group_by("name").agg(pl.col("video").all(), files=pl.len()))
    name = pl.col("name").replace_strict(names["name"], names["template"])
    paths = parts.select(pl.col("folder") + name).to_series()
    return _without_rare_words(paths) + parts["extension"]


def _name_templates(names: pl.DataFrame) -> pl.DataFrame:
    """Short numbers stay where few of them recur, as AirSim's do in `img_0_3_#`."""
    name = pl.col("name")
    coarse = without_numbers(name)
    but_the_last = name.str.replace(r"[0-9]+([^0-9]*)$", "#${1}")
    numbered_camera = without_numbers(name, keep=CAMERA_NUMBER)
    template = coarse
    for finer in (numbered_camera, but_the_last, name):  # the finest that holds wins
        count = finer.n_unique().over(coarse)
        recurs = pl.col("files").sum().over(coarse) >= 2 * count
        if finer is numbered_camera:
            holds = recurs | pl.col("video")
        else:
            has_frame_number = finer.str.contains("#", literal=True).all().over(coarse)
            # A date's fields are short too, and so is the number of `Town01`.
            numbers = finer.str.replace_all(CAMERA_NUMBER, "")
            is_plain = ~numbers.str.contains(r"[A-Za-z][0-9]|(?:[0-9]+[^0-9]+){3}[0-9]")
            holds = recurs & has_frame_number & is_plain.all().over(coarse) & ~pl.col("video")
            holds &= count > 1
        template = pl.when(holds & (count <= _MOST_NUMBERED)).then(finer).otherwise(template)
    return names.select("name", template=template)


def _without_rare_words(paths: pl.Series) -> pl.Series:
    """Too many templates mean that drives or frames are named in words. Those become `*`."""
    counts = paths.rename("path").value_counts().with_columns(template="path")
    for share in _RARE_SHARES:
        if counts["template"].n_unique() <= _MOST_STREAMS:
            break
        word = pl.col("template").str.extract_all(r"\p{L}+").list.unique()
        words = counts.select("count", word=word).explode("word").drop_nulls()
        words = words.group_by("word").agg(pl.col("count").sum())
        words = words.filter(pl.col("count") > max(1, _LEAST_SHARE * len(paths)))
        kept = [
            word for word, count in words.iter_rows() if _recurs(word, count / len(paths), share)
        ]
        token = pl.element()
        is_rare = token.str.contains(r"\p{L}") & ~token.is_in(kept)
        tokens = pl.col("template").str.extract_all(r"\p{L}+|\P{L}+")
        template = tokens.list.eval(pl.when(is_rare).then(pl.lit("*")).otherwise(token))
        template = template.list.join("").str.replace_all(r"[#*]*\*(?:[-_. ]*[#*])*", "*")
        counts = counts.with_columns(template=template)
    return paths.replace_strict(counts["path"], counts["template"])


def _recurs(word: str, share: float, rare_share: float) -> bool:
    if len(word) <= 2:  # random ids are full of these
        return share >= 0.1 and is_known_word(word)
    return share >= rare_share or is_known_word(word)


def _named_kind(stream: Stream, candidates: Sequence[Stream]) -> str | None:
    """The pass that a name mentions, if the pixels or the neighbours bear it out."""
    kind = next((name.kind for name in reversed(stream.names) if name.kind), None)
    if kind is None:
        return None
    own = stream.names[-1]
    others = [other for other in candidates if other is not stream]
    if stream.topic:
        is_plain = any(read_name(part).is_pass for part in stream.topic.split("/"))
        is_likely = kind in ("overlay", "preview") or stream.look != Look.PHOTO
        return kind if is_plain or (is_likely and _has_unnamed(others)) else None
    in_folder = [other for other in others if other.parts[:-1] == stream.parts[:-1]]
    if own.is_pass and _has_unnamed(in_folder):
        return kind
    if own.is_pass and stream.look not in (Look.PHOTO, None):
        return kind
    # A name such as `normal` or `flow_tests` must not turn a blank drive into a pass.
    looks_like_one = stream.look not in (*_PHOTOS, Look.FLAT, Look.BLANK)
    for other in others:
        if _mentions(other) >= _mentions(stream):
            continue
        is_neighbour = stream.lies_beside(other) or (own.kind and other in in_folder)
        is_neighbour = is_neighbour and 10 * len(stream.files) >= len(other.files)
        if looks_like_one or (is_neighbour and stream.repeats(other)):
            return kind
    return None


def _mentions(stream: Stream) -> int:
    return sum(name.kind is not None for name in stream.names)


def _has_unnamed(streams: Sequence[Stream]) -> bool:
    return any(not stream.names[-1].kind for stream in streams)


def _likelihood(stream: Stream) -> tuple[bool, int]:
    is_named = any(name.says_photo for name in stream.names[-2:])
    return not is_named, list(Look).index(stream.look or Look.PHOTO)


def _is_rival(photos: Stream, stream: Stream) -> bool:
    """A stray picture does not make passes of a thousand frames, nor does an unreadable one."""
    if photos is stream or photos.kind or photos.look is None:
        return False
    count, own_count = len(photos.files), len(stream.files)
    return photos.is_video or own_count <= (2 if count == 1 else 10 * count)


def _is_pass_by_pixels(stream: Stream, rivals: Sequence[Stream]) -> bool:
    if stream.look in (Look.PHOTO, None):
        return False
    rivals = [other for other in rivals if other.look != stream.look]
    if stream.direction == FRONT:  # a broken front camera is not replaced by one that looks aside
        rivals = [other for other in rivals if other.direction <= UNTOLD]
    is_beside = any(stream.lies_beside(other) for other in rivals)
    if stream.look in (Look.GREY, Look.BLANK):
        # Alone, these are what a monochrome camera and a failed render give.
        return is_beside and not stream.topic and not any(name.camera for name in stream.names)
    return is_beside or (bool(rivals) and not any(_is_drive_of(stream, o) for o in rivals))


def _is_drive_of(stream: Stream, photos: Stream) -> bool:
    """Whether it is named as another drive of those photos would be: then it is a broken one."""
    if stream.parts[-1] != photos.parts[-1]:
        return False
    same_folder = len(stream.parts) > 1 and stream.parts[-2:] == photos.parts[-2:]
    return (same_folder and stream.names[-2].says_photo) or not stream.repeats(photos)


def _is_version_of(stream: Stream, photos: Stream) -> bool:
    """Whether it is an EXR beside its PNG, or repeats a folder called `rgb` from beside it."""
    if stream.parts == photos.parts:
        return stream.name.endswith(".exr") and stream.repeats(photos)
    is_sibling = len(stream.parts) > 1 and stream.parts[:-2] == photos.parts[:-2]
    return (
        is_sibling
        and photos.parts[-2:-1] in (["rgb"], ["RGB"], ["rgba"])
        and stream.parts[-1] == photos.parts[-1]
        and not stream.is_video
        and not stream.names[-2].camera
        and stream.repeats(photos)
    )
