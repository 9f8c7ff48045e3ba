"""GTA5 (Playing for Data), which records no drives."""

import polars as pl

from sedd_ops.datasets.layouts.layout import Layout, NotPhotos, Photos

# The ten archives are parts of one sequence.
_WITHOUT_PART = pl.col("drive").str.replace(r"/?\d\d_images$", "").replace("", ".")

GTA5 = Layout(
    "gta5",
    (
        NotPhotos(r"/labels/\d{5}$|/\d{5}_labelTrainIds$"),
        Photos(r"/images/(?P<index>\d{5})$"),
    ),
    describe=lambda frames, _: frames.with_columns(drive=_WITHOUT_PART),
    distinctive=False,
)
