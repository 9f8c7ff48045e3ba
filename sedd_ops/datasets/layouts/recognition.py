"""Which layout each file belongs to. A tree may mix layouts with each other and plain folders."""

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.layouts.bdd100k import BDD100K
from sedd_ops.datasets.layouts.carla import CARLA
from sedd_ops.datasets.layouts.carla2real import CARLA2REAL
from sedd_ops.datasets.layouts.cityscapes import CITYSCAPES
from sedd_ops.datasets.layouts.gta5 import GTA5
from sedd_ops.datasets.layouts.kitti import KITTI
from sedd_ops.datasets.layouts.layout import Layout, Photos
from sedd_ops.datasets.layouts.nuscenes import NUSCENES
from sedd_ops.datasets.layouts.shift import SHIFT
from sedd_ops.datasets.layouts.synthia import SYNTHIA
from sedd_ops.datasets.layouts.vkitti import VKITTI1, VKITTI2
from sedd_ops.datasets.names import PHOTO_FOLDER
from sedd_ops.datasets.storage.inventory import Inventory

LAYOUTS = (
    *(KITTI, VKITTI1, VKITTI2, CITYSCAPES, NUSCENES, SHIFT, SYNTHIA, CARLA2REAL),
    *(BDD100K, GTA5, CARLA),  # the least distinctive come last
)
PLAIN, ALL = "plain", "all"
NAMES = (*(layout.name for layout in LAYOUTS), PLAIN, ALL)
_FOLDERS_ABOVE = 6  # no rule spans more


def recognise(files: pl.DataFrame, inventory: Inventory, name: str | None) -> pl.DataFrame:
    """Adds each file's `layout`, drive and the like, and a `reason` if the layout leaves it out.

    A file is `known` where its layout alone says what it is, and then has its `stream` already.
    """
    if name and name not in NAMES:
        raise SeddError(f"{name!r} is not a layout: choose one of {', '.join(NAMES)}.")
    above = "/" + "/".join(inventory.above.split("/")[-_FOLDERS_ABOVE - 1 :])
    unknown = ("layout", "stream", "camera", "condition", "twin", "night_hint", "reason")
    rest = files.with_columns(
        **dict.fromkeys(unknown, pl.lit(None, pl.String)),
        full=pl.lit(above) + pl.col("path"),
        drive=_folder_as_drive(files),
        index=pl.lit(None, pl.Int64),
        front=True,
        known=False,
    )
    parts = []
    for layout in LAYOUTS:
        if name in (None, layout.name):
            claimed, rest = _claim(layout, rest, inventory)
            parts.append(claimed)
    return pl.concat([rest, *parts]).drop("full")


def main_layout(files: pl.DataFrame, name: str | None) -> tuple[str, pl.Expr]:
    """The layout that most files have, and which files lie astray in it.

    A few images astray in a dataset are figures and maps. Many are somebody's frames.
    """
    astray = pl.col("layout").is_null() & pl.col("reason").is_null() & pl.col("fault").is_null()
    counts = files["layout"].drop_nulls().value_counts().sort("count", "layout")
    if name in (PLAIN, ALL) or (not name and counts.is_empty()):
        return name or PLAIN, pl.lit(False)
    if name:
        return name, astray
    name, claimed = counts.row(-1)
    unclaimed = files.filter(astray)
    if claimed <= unclaimed.height:
        return PLAIN, pl.lit(False)
    layout = next(layout for layout in LAYOUTS if layout.name == name)
    if not layout.distinctive or unclaimed.height > max(3, claimed // 10):
        return layout.name, pl.lit(False)
    folder = pl.col("path").str.replace(r"[^/]*$", "")
    own_folders = files.filter(layout=name).select(folder.unique()).to_series()
    return layout.name, astray & ~pl.col("video") & ~folder.is_in(own_folders.implode())


def _folder_as_drive(files: pl.DataFrame) -> pl.Series:
    """`town/route/rgb` is the drive `town/route`, and a flat folder is `.`."""
    folders = files["path"].str.replace(r"[^/]*$", "")
    distinct = folders.unique()
    drives = ("/" + distinct).str.replace_all(f"(?i)(?:/{PHOTO_FOLDER})+/", "/")
    drives = drives.str.strip_chars("/").replace("", ".")
    return folders.replace_strict(distinct, drives, return_dtype=pl.String)


def _claim(
    layout: Layout, rest: pl.DataFrame, inventory: Inventory
) -> tuple[pl.DataFrame, pl.DataFrame]:
    if layout.unless and rest["full"].str.contains(f"(?i){layout.unless}").any():
        return rest.clear(), rest
    photos, copies, others = ([rest.clear()] for _ in range(3))
    for rule in layout.rules:
        pattern = f"(?i){rule.pattern}"
        matched = rest["full"].str.contains(pattern)
        if not matched.any():
            continue
        files, rest = rest.filter(matched), rest.filter(~matched)
        if isinstance(rule, Photos):
            (copies if rule.is_second_copy else photos).append(_with_groups(files, pattern))
        else:
            others.append(files)
    frames = pl.concat(photos)
    if frames.is_empty():
        frames = pl.concat(copies)
    else:
        others += copies
    if frames.height:
        frames = layout.describe(frames, inventory).select(rest.columns)
        frames = frames.with_columns(front=layout.front.fill_null(True))
    if layout.distinctive:
        stream = pl.format("{}: {}", pl.lit(layout.name), pl.col("camera").fill_null("frames"))
        frames = frames.with_columns(stream=stream, known=True)
    left_out = pl.concat(others).with_columns(
        stream=pl.lit(f"{layout.name}: labels and copies"), known=True, reason=pl.lit("not_a_photo")
    )
    return pl.concat([frames, left_out]).with_columns(layout=pl.lit(layout.name)), rest


def _with_groups(files: pl.DataFrame, pattern: str) -> pl.DataFrame:
    if "(?P<" not in pattern:
        return files
    groups = files["full"].str.extract_groups(pattern).struct.unnest()
    return files.with_columns(
        group.cast(files.schema[group.name], strict=False).fill_null(files[group.name])
        for group in groups
    )
