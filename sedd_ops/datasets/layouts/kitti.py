"""KITTI raw, tracking and object."""

import re

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.layouts.layout import Layout, NotPhotos, Photos, camera_is, update
from sedd_ops.datasets.night import Hint
from sedd_ops.datasets.storage.containers import read_files
from sedd_ops.datasets.storage.inventory import Inventory

_RAW_DRIVE = r"\d{4}_\d\d_\d\d_drive_\d{4}"
_RAW_FRAME = r"(?P<camera>image_0\d)/data/(?P<index>\d+)$"
# The tracking drives that Virtual KITTI clones, frame for frame.
# Their splits are fixed, so that every dataset agrees. By length these come to 60:24:16.
TWIN_SPLITS = {1: "train", 20: "train", 2: "val", 6: "val", 18: "test"}


def twin(drive_number: pl.Expr) -> pl.Expr:
    """`<drive>/<index>` without padding, or null for a drive that has no clone."""
    number = drive_number.cast(pl.Int64)
    return pl.when(number.is_in(list(TWIN_SPLITS))).then(pl.format("{}/{}", number, "index"))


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
    texts = {}
    for found in inventory.with_neighbours("training", ["mapping", "devkit_object/mapping"]):
        files = found.matching(r"train_(?:rand|mapping)\.txt")
        for stored, content, _ in read_files(found.location, files):
            name = stored.frame.rpartition("/")[2].lower()
            texts[name] = (content or b"").decode(errors="replace")
    rows = []
    if len(texts) == 2:
        lines = re.findall(rf"({_RAW_DRIVE})\w*\s+(\d+)", texts["train_mapping.txt"])
        for key, line in enumerate(map(int, re.findall(r"\d+", texts["train_rand.txt"]))):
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
        NotPhotos(rf"/{_RAW_DRIVE}_sync/proj_depth/"),
        Photos(rf"/(?P<drive>{_RAW_DRIVE})_extract/{_RAW_FRAME}", is_second_copy=True),
        Photos(rf"/(?P<drive>{_RAW_DRIVE})(?:_sync)?/{_RAW_FRAME}"),
        Photos(r"/(?P<camera>image_0[0-3])/(?:\d{4}|data)/(?P<index>\d{6,10})$"),
        Photos(r"/(?P<camera>image_[23])/(?P<index>\d{6})(?:_1[01])?$"),
        Photos(r"/(?:training|testing|sequences/\d\d)/(?P<camera>image_[01])/\d{6}(?:_1[01])?$"),
        NotPhotos(r"/(?:(?:disp|flow)_(?:noc|occ)\w*|obj_map|gt_image_2|prev_[23])/\w+$"),
    ),
    front=camera_is("image_02", "image_2"),
    describe=_describe,
    unless=r"/image_4/",  # other rigs are converted to these folders, with the front as image_0
)
