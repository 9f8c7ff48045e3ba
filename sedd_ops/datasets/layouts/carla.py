"""CARLA's `save_to_disk` output: any tree, numbered by simulator tick. Folders are drives."""

from sedd_ops.datasets.layouts.layout import Layout, Photos

CARLA = Layout(
    "carla",
    (
        Photos(r"/_out/(?:[^/]+/)?(?P<index>\d+)$"),
        Photos(r"(?-i:Town\d\d)[^/]*(?:/[^/]+)?$"),
    ),
    distinctive=False,
)
