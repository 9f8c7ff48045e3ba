"""BDD100K. Each still is from a ride of its own, whose name it bears."""

import polars as pl

from sedd_ops.datasets.layouts.layout import Layout, NotPhotos, Photos, update
from sedd_ops.datasets.layouts.records import read_records
from sedd_ops.datasets.night import hint_from_label
from sedd_ops.datasets.storage.inventory import Inventory

_RIDE = r"[0-9a-f]{8}-[0-9a-f]{8}"
_LABELS = [
    f"labels/{table}_{part}.json"
    for table in ("det_20/det", "bdd100k_labels_images")
    for part in ("train", "val")
]


def _describe(frames: pl.DataFrame, inventory: Inventory) -> pl.DataFrame:
    ride = pl.col("full").str.extract(f"(?i)({_RIDE})[^/]*(?:/[^/]*)?$")
    # Frames that somebody has sorted into folders of their own keep those as drives.
    as_published = pl.col("full").str.contains(
        rf"(?i)/(?:train|val|test|10+k|bdd[^/]*|{_RIDE})/[^/]*$"
    )
    is_flat = pl.col("drive").n_unique() == 1
    frames = frames.with_columns(
        drive=pl.when(as_published | is_flat).then(ride).otherwise("drive")
    )
    for found in inventory.with_neighbours("images", _LABELS):
        files = found.matching(rf"(?:det_(?:train|val)|bdd100k_labels_images_\w+|{_RIDE})\.json")
        files = files.filter(~pl.col("path").str.contains("_track_"))  # large, and without weather
        fields = ["name", "attributes.timeofday", "attributes.weather"]
        labels = read_records(found, files, fields).select(
            key=pl.coalesce("name", "table").str.extract(f"(?i)({_RIDE})").str.to_lowercase(),
            condition=pl.col("attributes.weather").replace("undefined", None),
            night_hint=hint_from_label(pl.col("attributes.timeofday")),
        )
        frames = update(frames, labels, on=ride.str.to_lowercase())
    return frames


BDD100K = Layout(
    "bdd100k",
    (
        NotPhotos(rf"/labels/[^/]+/(?:masks|bitmasks|colormaps)/(?:[^/]+/){{0,2}}{_RIDE}[^/]*$"),
        NotPhotos(rf"/{_RIDE}_(?:train|drivable)_(?:id|color)$"),
        Photos(rf"/{_RIDE}(?:-(?P<index>\d{{7}}))?$"),
    ),
    describe=_describe,
    distinctive=False,
)
