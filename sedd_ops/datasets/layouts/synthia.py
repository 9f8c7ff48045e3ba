"""SYNTHIA RAND-CITYSCAPES and SEQS."""

import polars as pl

from sedd_ops.datasets.layouts.layout import Layout, NotPhotos, Photos, camera_is
from sedd_ops.datasets.night import Hint
from sedd_ops.datasets.storage.inventory import Inventory


def _describe(frames: pl.DataFrame, _: Inventory) -> pl.DataFrame:
    is_night = pl.col("condition").str.contains("(?i)night")
    return frames.with_columns(
        drive=pl.col("drive").str.replace(r"(?i)/?Stereo_\w+/Omni_\w$", "").replace("", "."),
        night_hint=pl.when(is_night).then(pl.lit(Hint.NIGHT.value)),
    )


SYNTHIA = Layout(
    "synthia",
    (
        Photos(
            r"(?:/SYNTHIA-SEQS-(?P<drive>\d+)-(?P<condition>[^/]+))?"
            r"/RGB/(?P<camera>Stereo_\w+/Omni_\w)/(?P<index>\d+)$"
        ),
        Photos(r"RAND_CITYSCAPES/RGB/(?P<index>\d+)$"),
        NotPhotos(r"/(?:GT/\w+|Depth)/Stereo_\w+/Omni_\w/\d+$"),
        NotPhotos(r"/(?-i:GT/COLOR|GT/LABELS|Depth/Depth|RAND_CITYSCAPES/Depth)/\w+$"),
    ),
    front=camera_is("Stereo_Left/Omni_F"),
    describe=_describe,
)
