"""nuScenes and nuImages. The drive is the scene where the tables say so, or else the log."""

import polars as pl

from sedd_ops.datasets.layouts.layout import Layout, NotPhotos, Photos, camera_is, update
from sedd_ops.datasets.layouts.records import read_records
from sedd_ops.datasets.night import Hint
from sedd_ops.datasets.storage.inventory import Inventory

_RELEASES = ("v1.0-mini", "v1.0-trainval", "v1.0-test")


def _describe(frames: pl.DataFrame, inventory: Inventory) -> pl.DataFrame:
    for found in inventory.with_neighbours("samples|sweeps", _RELEASES):
        if found.matching(r"scene\.json").height:
            frames = update(frames, _scenes(found), on=pl.col("path").str.extract(r"([^/]*)$"))
    return frames


def _scenes(inventory: Inventory) -> pl.DataFrame:
    def table(name: str, *fields: str) -> pl.DataFrame:
        return read_records(inventory, inventory.matching(rf"{name}\.json"), fields).drop("table")

    files = table("sample_data", "filename", "sample_token")
    samples = table("sample", "token", "scene_token")
    scenes = table("scene", "token", "name", "description")
    says = pl.col("description").str.to_lowercase().str.replace_all("after rain", "").str.contains
    return (
        files.join(samples, left_on="sample_token", right_on="token")
        .join(scenes, left_on="scene_token", right_on="token")
        .select(
            key=pl.col("filename").str.extract(r"([^/]*)\.\w+$"),
            drive=pl.coalesce("name", "scene_token"),
            condition=pl.when(says(r"\brain")).then(pl.lit("rain")),
            night_hint=pl.when(says(r"\bnight")).then(pl.lit(Hint.NIGHT.value)),
        )
    )


NUSCENES = Layout(
    "nuscenes",
    (
        Photos(r"/(?P<drive>[^/]+)__(?P<camera>CAM_[A-Z_]+)__(?P<index>\d+)$"),
        NotPhotos(r"/maps/(?:[0-9a-f]{32}|(?:basemap/)?(?:boston|singapore)-\w+)$"),
    ),
    front=camera_is("CAM_FRONT"),
    describe=_describe,
)
