"""Virtual KITTI 1.3.1 and 2."""

import polars as pl

from sedd_ops.datasets.layouts.kitti import twin
from sedd_ops.datasets.layouts.layout import Layout, NotPhotos, Photos, camera_is
from sedd_ops.datasets.night import Hint
from sedd_ops.datasets.storage.inventory import Inventory

_VARIATION = r"clone|morning|overcast|sunset|fog|rain|\d\d-deg-(?:left|right)"


def _describe(frames: pl.DataFrame, _: Inventory) -> pl.DataFrame:
    return frames.with_columns(
        twin=twin(pl.col("drive").str.extract(r"(\d+)$")), night_hint=pl.lit(Hint.DAY.value)
    )


VKITTI1 = Layout(
    "vkitti1",
    (
        # Masks, depth and flow repeat the frames' paths under another top folder.
        NotPhotos(r"/vkitti_1\.3\.1_\w*gt/"),
        Photos(r"/vkitti_1\.3\.1_rgb/(?P<drive>\d{4})/(?P<condition>[^/]+)/(?P<index>\d+)$"),
        Photos(
            rf"/(?P<drive>00(?:01|02|06|18|20))/(?P<condition>{_VARIATION})/(?P<index>\d{{5}})$"
        ),
    ),
    describe=_describe,
)
VKITTI2 = Layout(
    "vkitti2",
    (
        Photos(
            r"/(?P<drive>Scene\d\d)/(?P<condition>[^/]+)/frames/rgb/(?P<camera>Camera_\d)"
            r"/rgb_(?P<index>\d+)$"
        ),
        NotPhotos(r"/frames/(?:depth|\w+Segmentation|\w+Flow)/Camera_\d/[^/]+$"),
    ),
    front=camera_is("Camera_0"),
    describe=_describe,
)
