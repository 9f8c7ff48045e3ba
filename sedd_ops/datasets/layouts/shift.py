"""SHIFT, as images or videos. Its time-of-day labels mislead, so the sun's altitude is used."""

import polars as pl

from sedd_ops.datasets.layouts.layout import (
    VIDEO_LEAF,
    Layout,
    NotPhotos,
    Photos,
    camera_is,
    update,
)
from sedd_ops.datasets.night import Hint
from sedd_ops.datasets.spreadsheet import read_spreadsheet
from sedd_ops.datasets.storage.containers import read_files
from sedd_ops.datasets.storage.inventory import Inventory

_SEQUENCE = r"[0-9a-f]{4}-[0-9a-f]{4}"
_VIEW = r"front|(?:left|right)_(?:45|90|stereo)"


def _describe(frames: pl.DataFrame, inventory: Inventory) -> pl.DataFrame:
    for found in inventory.with_neighbours("img[^/]*", ["seq.csv"]):
        for stored, content, _ in read_files(found.location, found.matching(r"seq\.csv")):
            table = read_spreadsheet(stored.frame, content or b"", known=["video"])
            frames = update(frames, _sequences(table), on=pl.col("drive"))
    return frames


def _sequences(table: pl.DataFrame) -> pl.DataFrame:
    def column(name: str) -> pl.Expr:
        return pl.col(name) if name in table.columns else pl.lit(None, pl.String)

    start, end = (
        column(f"{moment}_sun_altitude_angle").cast(pl.Float64, strict=False)
        for moment in ("start", "end")
    )
    return table.select(
        key=column("video"),
        condition=pl.coalesce(column("shift_type"), column("start_weather_coarse")),
        night_hint=pl.when(pl.max_horizontal(start, end) < 0)
        .then(pl.lit(Hint.NIGHT.value))
        .when(pl.min_horizontal(start, end) < 0)  # dark in part: only the pixels know when
        .then(pl.lit(Hint.LIKELY.value))
        .when(pl.min_horizontal(start, end) >= 15)
        .then(pl.lit(Hint.DAY.value)),
    )


SHIFT = Layout(
    "shift",
    (
        Photos(rf"(?:/(?P<drive>{_SEQUENCE}))?/(?P<index>\d{{8}})_img_(?P<camera>{_VIEW})$"),
        Photos(rf"(?:/(?P<camera>{_VIEW}))?/img/(?P<drive>{_SEQUENCE})/{VIDEO_LEAF}$"),
        NotPhotos(rf"/\d{{8}}_(?:semseg|depth|flow)\w*_(?:{_VIEW})$"),
    ),
    front=camera_is("front"),
    describe=_describe,
)
