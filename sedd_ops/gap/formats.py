"""Comparing like with like when two builds were saved at other sizes, codecs or depths."""

from dataclasses import dataclass, replace

import polars as pl

from sedd_ops.gap.scenes import pair_rows
from sedd_ops.gap.sets import EmbeddedSet

LOSSY = ("jpeg", "video")
SAME_SIZE = 0.95  # rectified frames of one camera differ by a few pixels
SMALLER_SHARE = 0.05
# A worse JPEG is a fault of the build, which must not be copied onto its baseline.
LOWEST_QUALITY, USUAL_QUALITY = 70, 90
LEVEL_FRAMES = 5  # how many of each build's files are read again to count their levels
BANDED_STEP = 3  # levels


@dataclass(frozen=True)
class Format:
    width: int
    height: int
    codec: str

    @classmethod
    def of(cls, frames: pl.DataFrame) -> "Format":
        """The format of most frames."""
        counts = frames.group_by("width", "height", "codec").len()
        return cls(*counts.sort("len", "width", "height", "codec").row(-1)[:3])

    def __str__(self) -> str:
        codec = self.codec if self.codec == "video" else self.codec.upper()
        return f"{self.width}x{self.height} {codec}"


@dataclass(frozen=True)
class Alike:
    """Two sets with embeddings that can be compared."""

    new: EmbeddedSet
    old: EmbeddedSet
    notes: tuple[str, ...] = ()
    smaller: str | None = None  # a clause, when the new set's pictures are smaller


def like_with_like(new: EmbeddedSet, old: EmbeddedSet) -> Alike:
    """Bring the larger pictures to the smaller size, and each side through the other's codec.

    Both shrinking and compression hide faults such as aliasing, and so can pass for a gain.
    """
    if any("width" not in one.frames.columns for one in (new, old)):
        return Alike(new, old)
    new_format, old_format = Format.of(new.frames), Format.of(old.frames)
    smaller = _smaller(new, old, new_format, old_format)
    if new_format.codec == old_format.codec and _scale(new_format, old_format) == 1 == _scale(
        old_format, new_format
    ):
        return Alike(new, old, smaller=smaller)

    said = f"{new.name} is {new_format}, and {old.name} is {old_format}."
    after, before = _converted(new, old), _converted(old, new)
    if after is None or before is None:
        note = f"{said} The files are gone, so they could not be compared like with like."
        return Alike(new, old, (note,), smaller)
    if after is new and before is old:
        return Alike(new, old, (said,), smaller)
    note = f"{said} They were compared like with like, at the same size and in the same codec."
    return Alike(after, before, (note,), smaller)


def level_steps(new: EmbeddedSet, old: EmbeddedSet) -> tuple[float, float] | None:
    """The step between each set's levels, read from its files: thumbnails smooth banding away.

    None if the files are gone, or in two formats, since resizing and codecs fill the levels in.
    """
    if not (new.original and old.original) or Format.of(new.frames) != Format.of(old.frames):
        return None
    after = new.original.level_step(new.sample(LEVEL_FRAMES).frames)
    before = old.original.level_step(old.sample(LEVEL_FRAMES).frames)
    return None if after is None or before is None else (after, before)


def is_banded(step: float, other_step: float) -> bool:
    return step >= max(BANDED_STEP, 2 * other_step)


def _scale(own: Format, other: Format) -> float:
    """The factor that brings a picture down to the other's size. One of another shape is a crop."""
    scale = max(other.width / own.width, other.height / own.height)
    return scale if scale < SAME_SIZE else 1


def _converted(one: EmbeddedSet, other: EmbeddedSet) -> EmbeddedSet | None:
    """`one` as it would be in the other's format; None if its files are needed and gone."""
    own, wanted = Format.of(one.frames), Format.of(other.frames)
    scale = _scale(own, wanted)
    if scale == 1 and (wanted.codec == own.codec or wanted.codec not in LOSSY):
        return one
    if one.original is None:
        return None
    # Shrinking wipes out a side's own codec, so that is applied again.
    source, codec = (other, wanted.codec) if wanted.codec in LOSSY else (one, own.codec)
    quality = USUAL_QUALITY
    if codec == "jpeg" and source.original:
        quality = max(source.original.jpeg_quality(source.frames) or quality, LOWEST_QUALITY)
    embeddings = one.original.embed_as(
        one.frames, scale=scale, codec=codec if codec in LOSSY else None, quality=quality
    )
    return None if embeddings is None else replace(one, embeddings=embeddings)


def _smaller(
    new: EmbeddedSet, old: EmbeddedSet, new_format: Format, old_format: Format
) -> str | None:
    rows, partners = pair_rows(new.frames, old.frames)
    if 2 * len(rows) >= len(new):
        after, before = new.frames[rows], old.frames[partners]
        shrunk = (after["width"] < SAME_SIZE * before["width"]) | (
            after["height"] < SAME_SIZE * before["height"]
        )
        if shrunk.sum() < SMALLER_SHARE * len(rows):
            return None
        new_format, old_format = Format.of(after.filter(shrunk)), Format.of(before.filter(shrunk))
    elif (
        min(new_format.width / old_format.width, new_format.height / old_format.height) >= SAME_SIZE
    ):
        return None
    return (
        f"it has smaller pictures ({new_format}) than {old.name} ({old_format}), "
        "which can hide faults"
    )
