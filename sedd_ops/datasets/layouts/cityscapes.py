"""Cityscapes. The drive is the city, because most sequences hold a single frame."""

import polars as pl

from sedd_ops.datasets.layouts.layout import Layout, NotPhotos, Photos, camera_is
from sedd_ops.datasets.night import Hint

_MOMENT = r"_\d{6}_\d{6}_"

CITYSCAPES = Layout(
    "cityscapes",
    (
        Photos(
            rf"/(?P<camera>leftImg8bit)_blurred/(?:.*/)?(?P<drive>[^/]+){_MOMENT}[^/]*$",
            is_second_copy=True,
        ),
        Photos(
            rf"/(?P<drive>[^/]+){_MOMENT}(?P<camera>(?:left|right)Img8bit)"
            r"(?:_(?P<condition>(?:foggy|rain)[^/]*))?$"
        ),
        NotPhotos(rf"{_MOMENT}(?:gt[a-z]+|disparity|(?:left|right)Img\d+bit)[^/]*$"),
    ),
    front=camera_is("leftImg8bit"),
    describe=lambda frames, _: frames.with_columns(night_hint=pl.lit(Hint.DAY.value)),
)
