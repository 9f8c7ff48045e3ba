"""The columns of the three tables of frames: listed, measured and filtered.

A listing and its filtered frames also carry a text column `attr.<header>` for each attribute.
"""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl


class Column(NamedTuple):
    dtype: type[pl.DataType]
    description: str


LISTING_COLUMNS = {
    "frame": Column(pl.String, "The frame's path below the location, unique in its dataset."),
    "drive": Column(pl.String, "The recording or route that the frame belongs to."),
    "index": Column(pl.Int64, "Its place in the drive."),
    "camera": Column(pl.String, "The camera, where the names tell one."),
    "condition": Column(pl.String, "The weather or variation, where the dataset states one."),
    "twin": Column(pl.String, "The moment that KITTI and Virtual KITTI share, as drive/index."),
    "night_hint": Column(pl.String, "What metadata says of the light: night, likely or day."),
    "split": Column(pl.String, "train, val or test."),
    "stamp": Column(pl.String, "A digest that changes whenever the frame's file does."),
    "size": Column(pl.Int64, "The bytes of the image, video or bag."),
    "file": Column(pl.String, "The file that holds those bytes: their own, or an archive."),
    "version": Column(pl.String, "That file's times or ETag when it was listed."),
    "span": Column(pl.Int64, "How many bytes of that file to read."),
    "offset": Column(pl.Int64, "Where they start."),
    "packing": Column(pl.Int64, "-1 for none, -2 in a compressed tar, or else a zip method."),
    "packed": Column(pl.Int64, "The compressed size of a zip member."),
    "crc": Column(pl.Int64, "The CRC-32 of a zip member."),
    "fault": Column(pl.String, "Why the frame cannot be read, if listing already showed it."),
    "video": Column(pl.Boolean, "Whether the frame is taken from a video or a ROS bag."),
    "topic": Column(pl.String, "The image topic, for a frame of a ROS bag."),
    "bits": Column(pl.Int64, "How many bits of a 16-bit file are used; null for all of them."),
}
FACT_COLUMNS = {
    "frame": LISTING_COLUMNS["frame"],
    "checksum": Column(pl.String, "A digest of the frame's bytes."),
    "width": Column(pl.Int64, "In pixels, without black bars."),
    "height": Column(pl.Int64, "In pixels, without black bars."),
    "codec": Column(pl.String, "How the frame is stored, such as png, jpeg or video."),
    "night": Column(pl.Float64, "From 0 for day to 1 for night, by the pixels alone."),
    "blank": Column(pl.Boolean, "Whether the frame is black, white or of one colour."),
    "grey": Column(pl.Boolean, "Whether the frame has no colour."),
    "bars": Column(pl.Boolean, "Whether black bars were cropped from it."),
    "curve": Column(pl.String, "The transfer curve that was converted to sRGB: linear, pq or hlg."),
    "error": Column(pl.String, "Why the frame is unreadable."),
}
FRAME_COLUMNS = {
    **LISTING_COLUMNS,
    **FACT_COLUMNS,
    "excluded": Column(pl.String, "Why the frame is left out; null for one that is kept."),
}


def schema_of(columns: Mapping[str, Column]) -> pl.Schema:
    return pl.Schema({name: column.dtype for name, column in columns.items()})


def conform(table: pl.DataFrame, columns: Mapping[str, Column]) -> pl.DataFrame:
    """The declared columns in their order and types, then any others.

    A column that the table lacks is null, so a table stored by an earlier release still opens.
    """
    declared = [
        pl.col(name).cast(column.dtype)
        if name in table.columns
        else pl.repeat(None, table.height, dtype=column.dtype).alias(name)
        for name, column in columns.items()
    ]
    return table.select(*declared, *(table[name] for name in table.columns if name not in columns))
