"""Any other folder: names tell photos from render passes, and folders are drives.

Only names below the location count, so a folder that is pointed at is always taken as photos.
"""

import polars as pl

from sedd_ops.datasets.layouts.layout import VIDEO_LEAF

_GAP = r"[-_. ]?"
_PASS = (
    r"depths?|disparity|disp|(?:optical|scene)?flow|normals|albedo|masks?|labels?|annotations?"
    r"|gt|groundtruth|ground.truth|(?:sem|ins|inst|pan)?seg|segmentations?|semantics?|instances?"
    r"|panoptic|g.?buffers?|stencil|bitmasks|colou?rmaps|lidar|radar|thumbnails|thumbs"
)
_PHOTO = r"rgba?|colou?r|images?|imgs?|frames|photos"
_VIEW = r"front|rear|back|left|right|cent(?:er|re)|cam(?:era)?\d*"
_QUALIFIER = (
    f"{_PHOTO}|{_VIEW}|maps?|optical|forward|backward|class|ids?|train|raw|log|vis|viz|sensor"
    r"|colou?ri[sz]ed|cityscapes|palette|png|\d+.?bit|v\d"
)


def _made_of(required: str, optional: str) -> str:
    return f"(?:(?:{optional}){_GAP})*(?:{required})(?:{_GAP}(?:{optional}|{required}))*"


# `depth` and `semseg_front` are passes. `depth_of_field` and `flow_tests` are drives, and so is
# `seg_01` unless it lies beside `rgb`.
_PASS_FOLDER = f"(?i)(?:^|/)(?:{_made_of(_PASS, _QUALIFIER)}|(?:depth|mask|label)s?_?\\d+)/"
_PHOTO_FOLDER = _made_of(_PHOTO, _VIEW)
_PASS_WORD = f"(?i)(?:^|[^a-z])(?:{_PASS})(?:[^a-z]|$)"
_PASS_FILE = (
    f"(?i)(?:^\\d*|[-_. ]){_made_of(_PASS, _QUALIFIER)}(?:{_GAP}\\d+)?$"
    f"|^{_made_of(_PASS, _QUALIFIER)}{_GAP}\\d"
)


def folder_of(path: pl.Expr) -> pl.Expr:
    """With its last slash; empty at the top."""
    return path.str.replace(r"[^/]*$", "")


def describe_plainly(files: pl.DataFrame) -> pl.DataFrame:
    """Adds `folder`, `drive`, `camera`, `front` and `is_pass`, working by folder where it can."""
    files = files.with_columns(folder=folder_of(pl.col("path")))
    folder = pl.col("folder")
    leaf = folder.str.extract(r"([^/]*)/$").fill_null("")
    folders = files.select(folder.unique()).with_columns(
        parent=folder.str.replace(r"[^/]*/$", ""),
        holds_photos=leaf.str.contains(f"(?i)^{_PHOTO_FOLDER}$"),
        is_rgb=leaf.str.contains("(?i)^rgba?$"),
    )
    drive = ("/" + folder).str.replace_all(f"(?i)(?:/{_PHOTO_FOLDER})+/", "/").str.strip_chars("/")
    beside_photos = pl.col("holds_photos").any().over("parent") & ~pl.col("holds_photos")
    has_view = pl.col("holds_photos") & leaf.str.contains(f"(?i){_VIEW}")
    is_front = has_view & leaf.str.contains("(?i)front") & ~leaf.str.contains("(?i)left|right")
    folders = folders.with_columns(
        drive=drive.replace("", "."),
        camera=pl.when(has_view).then(leaf),
        front=~(has_view & is_front.any()) | is_front,
        is_pass=folder.str.contains(_PASS_FOLDER) | (beside_photos & leaf.str.contains(_PASS_WORD)),
        beside_rgb=beside_photos & pl.col("is_rgb").any().over("parent"),
    )
    files = files.join(folders, on="folder", maintain_order="left")
    name = pl.col("path").str.strip_prefix(folder)
    is_pass = pl.col("is_pass")
    if folders["beside_rgb"].any():  # whatever its folder is called, it repeats a photo's name
        has_photo = pl.col("is_rgb").any().over("parent", name)
        is_pass |= pl.col("beside_rgb") & has_photo & (name != VIDEO_LEAF)
    named_as_pass = files.select(name.str.contains(_PASS_FILE)).to_series()
    if named_as_pass.any():  # unless all in its folder are named so
        is_pass |= pl.lit(named_as_pass) & folder.is_in(
            files["folder"].filter(~named_as_pass).unique().implode()
        )
    return files.with_columns(is_pass=is_pass).drop(
        "parent", "holds_photos", "is_rgb", "beside_rgb"
    )
