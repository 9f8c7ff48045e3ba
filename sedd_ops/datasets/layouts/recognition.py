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
from sedd_ops.datasets.layouts.plain import describe_plainly
from sedd_ops.datasets.layouts.shift import SHIFT
from sedd_ops.datasets.layouts.synthia import SYNTHIA
from sedd_ops.datasets.layouts.vkitti import VKITTI1, VKITTI2
from sedd_ops.datasets.storage.inventory import Inventory

LAYOUTS = (
    *(KITTI, VKITTI1, VKITTI2, CITYSCAPES, NUSCENES, SHIFT, SYNTHIA, CARLA2REAL),
    *(BDD100K, GTA5, CARLA),  # the least distinctive come last
)
PLAIN, ALL = "plain", "all"
NAMES = (*(layout.name for layout in LAYOUTS), PLAIN, ALL)
_FOLDERS_ABOVE = 6  # no rule spans more


def recognise(
    files: pl.DataFrame, inventory: Inventory, name: str | None
) -> tuple[str, pl.DataFrame]:
    """The main layout, and `files` with their drives and the like, or a `reason` to skip them."""
    name = name and name.lower()
    if name and name not in NAMES:
        raise SeddError(f"{name!r} is not a layout: choose one of {', '.join(NAMES)}.")
    above = "/" + "/".join(inventory.above.split("/")[-_FOLDERS_ABOVE - 1 :])
    unknown = pl.lit(None, pl.String)
    rest = describe_plainly(files).with_columns(
        full=pl.lit(above) + pl.col("path"),
        index=pl.lit(None, pl.Int64),
        condition=unknown,
        twin=unknown,
        night_hint=unknown,
        front=pl.col("front") | (name == ALL),
        reason=pl.when(pl.col("is_pass") & (name != ALL)).then(pl.lit("not_a_photo")),
    )
    claims: list[tuple[Layout, pl.DataFrame]] = []
    for layout in LAYOUTS:
        if name in (None, layout.name):
            claimed, rest = _claim(layout, rest, inventory)
            if claimed.height:
                claims.append((layout, claimed))
    if claims or name not in (None, PLAIN, ALL):
        name, rest = _judge_the_rest(claims, rest, name)
    files = pl.concat([rest, *(claimed.select(rest.columns) for _, claimed in claims)])
    return name or PLAIN, files.drop("full", "folder", "is_pass")


def _claim(
    layout: Layout, rest: pl.DataFrame, inventory: Inventory
) -> tuple[pl.DataFrame, pl.DataFrame]:
    photos, others = [rest.clear()], []
    for rule in layout.rules:
        pattern = f"(?i){rule.pattern}"
        matched = rest["full"].str.contains(pattern)
        if not matched.any():
            continue
        files, rest = rest.filter(matched), rest.filter(~matched)
        if isinstance(rule, Photos):
            photos.append(_with_groups(files, pattern))
        else:
            others.append(files.with_columns(reason=pl.lit("not_a_photo")))
    frames = pl.concat(photos)
    if frames.height:
        frames = layout.describe(frames, inventory).select(rest.columns)
        frames = frames.with_columns(front=pl.col("front") & layout.front.fill_null(True))
    return pl.concat([frames, *others]), rest


def _with_groups(files: pl.DataFrame, pattern: str) -> pl.DataFrame:
    if "(?P<" not in pattern:
        return files
    groups = files["full"].str.extract_groups(pattern).struct.unnest()
    return files.with_columns(
        group.cast(files.schema[group.name], strict=False).fill_null(files[group.name])
        for group in groups
    )


def _judge_the_rest(
    claims: list[tuple[Layout, pl.DataFrame]], rest: pl.DataFrame, name: str | None
) -> tuple[str, pl.DataFrame]:
    """A few images astray in a dataset are figures and maps. Many are somebody's frames."""
    astray = pl.col("reason").is_null()
    if name is None:
        layout, claimed = max(claims, key=lambda claim: claim[1].height)
        unclaimed = rest.filter(astray).height
        name = layout.name if claimed.height > unclaimed else PLAIN
        if name == PLAIN or not layout.distinctive or unclaimed > max(3, claimed.height // 10):
            return name, rest
        astray &= ~pl.col("folder").is_in(claimed["folder"].unique().implode())
    reason = pl.when(astray).then(pl.lit("outside_the_layout")).otherwise("reason")
    return name, rest.with_columns(reason=reason)
