"""KITTI raw, tracking and object."""

import re

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.layouts.layout import Layout, NotPhotos, Photos, camera_is, update
from sedd_ops.datasets.layouts.twins import twin
from sedd_ops.datasets.night import Hint
from sedd_ops.datasets.storage.containers import read_files
from sedd_ops.datasets.storage.inventory import Inventory

_RAW_DRIVE = r"\d{4}_\d\d_\d\d_drive_\d{4}"


def _describe(frames: pl.DataFrame, inventory: Inventory) -> pl.DataFrame:
    full = pl.col("full")
    sequence = full.str.extract(r"(?i)/image_0\d/(\d{4})/[^/]*$")
    # Tracking's numbers restart in testing/, whose drives have no clones.
    part = full.str.extract(r"(?i)/(training|testing)/image_\d+/(?:\d{4}/)?[^/]*$")
    folder = pl.col("drive").str.replace(r"(?i)/?image_\d$", "").replace("", ".")
    frames = frames.with_columns(
        drive=pl.when(sequence.is_null())
        .then(folder)
        .otherwise(pl.concat_str(part, sequence, separator="/", ignore_nulls=True)),
        twin=pl.when(part.ne_missing("testing")).then(twin(sequence)),
        night_hint=pl.lit(Hint.DAY.value),
    )
    number = full.str.extract(r"(?i)/training/image_\d/(\d{6})$").cast(pl.Int64)
    if frames.select(number.count()).item():
        frames = update(frames, _object_drives(inventory), on=number)
    return frames


def _object_drives(inventory: Inventory) -> pl.DataFrame:
    """The raw drive and frame of each shuffled object image, where the devkit is at hand."""
    text = {}
    for found in inventory.with_neighbours("training", ["mapping", "devkit_object/mapping"]):
        files = found.matching(r"train_(?:rand|mapping)\.txt")
        for stored, content, _ in read_files(found.location, files):
            text[stored.frame.endswith("rand.txt")] = (content or b"").decode(errors="replace")
    rows = []
    if len(text) == 2:
        lines = re.findall(rf"({_RAW_DRIVE})\w*\s+(\d+)", text[False])
        for key, line in enumerate(map(int, re.findall(r"\d+", text[True]))):
            if not 0 < line <= len(lines):
                raise SeddError(
                    f"KITTI's train_mapping.txt has no line {line}, which train_rand.txt names: "
                    "download the devkit again, or remove it."
                )
            rows.append((key, lines[line - 1][0], int(lines[line - 1][1])))
    schema = pl.Schema({"key": pl.Int64, "drive": pl.String, "index": pl.Int64})
    return pl.DataFrame(rows, schema=schema, orient="row")


KITTI = Layout(
    "kitti",
    (
        NotPhotos(rf"/{_RAW_DRIVE}_(?:extract/image_0\d|sync/proj_depth)/"),
        Photos(rf"/(?P<drive>{_RAW_DRIVE})(?:_sync)?/(?P<camera>image_0\d)/data/(?P<index>\d+)$"),
        Photos(r"/(?P<camera>image_0[0-3])/(?:\d{4}|data)/(?P<index>\d{6,10})$"),
        Photos(r"/(?P<camera>image_[23])/(?P<index>\d{6})(?:_1[01])?$"),
        Photos(r"/(?:training|testing|sequences/\d\d)/(?P<camera>image_[01])/\w+$"),
        NotPhotos(r"/(?:(?:disp|flow)_(?:noc|occ)\w*|obj_map|gt_image_2|prev_[23])/\w+$"),
    ),
    front=camera_is("image_02", "image_2"),
    describe=_describe,
)
