"""CARLA2Real's exports. Raw and enhanced frames are two datasets, told apart like two cameras."""

import polars as pl

from sedd_ops.datasets.layouts.layout import Layout, NotPhotos, Photos, camera_is, update
from sedd_ops.datasets.layouts.records import read_records
from sedd_ops.datasets.night import Hint
from sedd_ops.datasets.storage.inventory import Inventory

_PASSES = r"RobustImages|GBuffers[^/]*|(?:Semantic|Instance)Segmentation"
_EXPORTS = "RGBFrames|EnhancedFrames"
_ENHANCED = camera_is("EnhancedFrames")


def _describe(frames: pl.DataFrame, inventory: Inventory) -> pl.DataFrame:
    run = pl.col("drive").str.replace(f"(?i)/?(?:{_EXPORTS})$", "").replace("", ".")
    frames = frames.with_columns(drive=run)
    for found in inventory.with_neighbours(_EXPORTS, ["WorldStatus"]):
        files = found.matching(r"WorldStatus/\w+\.json" if found is inventory else r"\w+\.json")
        status = read_records(found, files, ["town", "weather"]).select(
            key=pl.col("table").str.extract(r"(\w+)\.\w+$"),
            drive="town",
            condition="weather",
            night_hint=pl.when(pl.col("weather").str.contains("(?i)night")).then(
                pl.lit(Hint.NIGHT.value)
            ),
        )
        frames = update(frames, status, on=pl.col("path").str.extract(r"([^/]*)$"))
    return frames


CARLA2REAL = Layout(
    "carla2real",
    (
        NotPhotos(rf"/(?:ADDataset|CarlaDataset)/(?:{_PASSES}|Depth)/"),
        NotPhotos(rf"/(?:{_PASSES})/(?:[^/]+/)?[a-z_]+-\d+$"),
        NotPhotos(rf"/(?-i:{_PASSES}|Depth)/(?:[a-z][a-z0-9]{{9}}|[a-z0-9]{{9}}[a-z])\d+$"),
        # Ten random characters come before the tick, so name order is not time order.
        Photos(rf"/(?P<camera>{_EXPORTS})/(?:[a-z0-9]{{10}}(?P<index>\d+)|[^/]+)$"),
        Photos(r"/FinalColor-(?P<index>\d+)$"),
    ),
    front=_ENHANCED | ~_ENHANCED.any(),
    describe=_describe,
)
