"""A table of per-frame attributes, joined to the frames that it names."""

import re
from collections.abc import Iterator

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.formats import BAG, IMAGE, VIDEO
from sedd_ops.datasets.layouts.layout import VIDEO_LEAF
from sedd_ops.datasets.night import hint_from_label
from sedd_ops.datasets.spreadsheet import plain_name, read_spreadsheet
from sedd_ops.datasets.storage.containers import read_files
from sedd_ops.datasets.storage.inventory import Inventory, take_inventory
from sedd_ops.datasets.storage.locations import locate

_FRAME_HEADERS = (
    *("path", "filepath", "imagepath", "file", "filename", "imagefile", "imagename"),
    *("image", "frame", "frameid", "imageid", "video", "name"),
)
_HEADERS = {
    "drive": ("drive", "driveid", "sequence"),
    "camera": ("camera",),
    "condition": ("condition", "weather"),
    "night_hint": ("timeofday",),
}
_EXTENSION = f"(?i){IMAGE}|{VIDEO}|{BAG}"
_FILE_NAME = re.compile(r"([^\s,;|/\\\"']+)\.[A-Za-z]\w{1,3}\b")
_BOX_HEADERS = re.compile(r"[xy](?:min|max|[12]|cent(?:er|re))|b?box\w*|points")
_MOST_TRIED = 8
_KEY = " key"  # no header, once stripped, can be this
_IGNORE = 'or ignore it with --attributes "" (attributes = "" in sedd.toml)'


class _OtherTable(SeddError):
    """A table that is not about these frames."""


class _Ambiguous(SeddError):
    """A table that says two things of one frame."""


class _OtherPurpose(SeddError):
    """A table that names the frames, but is plainly not one of their attributes."""


def add_attributes(
    frames: pl.DataFrame, inventory: Inventory, table: str | None
) -> tuple[pl.DataFrame, list[str]]:
    """Adds `attr.*` columns, and returns notes on the tables that it did not use.

    The columns in `_HEADERS` also replace what the layout says. An empty `table` means none.
    """
    if frames.is_empty() or table == "":
        return frames, []
    used, joined, notes = None, frames, []
    for name, content, is_meant in _tables(inventory, table):
        try:
            rows = read_spreadsheet(name, content, known=_FRAME_HEADERS)
            with_rows = _join(frames, rows, name, inventory.above)
        except SeddError as error:
            if is_meant:
                raise
            if isinstance(error, _OtherTable) or not _names_frames(content, frames, error):
                continue
            if not used and not isinstance(error, _OtherPurpose):
                raise SeddError(f"{str(error).removesuffix('.')}, {_IGNORE}.") from None
            notes.append(f"A table was not used as attributes. {error}")
            continue
        if used:
            notes.append(f"{name} also names the frames, but only {used} was used as attributes.")
        else:
            used, joined = name, _apply(with_rows)
    return joined, notes


def _names_frames(content: bytes, frames: pl.DataFrame, error: SeddError) -> bool:
    """Whether a table that failed is about the frames. It may not even be text in UTF-8."""
    if isinstance(error, _Ambiguous | _OtherPurpose):
        return True
    text = content[: 2**20].replace(b"\0", b"").decode(errors="replace")
    stems = frames["frame"].str.extract(r"([^/]*)\.[^./]*$")
    return stems.is_in(_FILE_NAME.findall(text) or [""]).any()


def _tables(inventory: Inventory, table: str | None) -> Iterator[tuple[str, bytes, bool]]:
    """The table that was named, or those at the top of the location, `attributes.*` first."""
    is_meant = pl.col("path").str.contains(r"(?i)^attributes\.")
    if table:
        inventory = take_inventory(locate(table))
        files, is_meant = inventory.files, pl.lit(True)
        if files["file"].to_list() != [""]:
            raise SeddError(f"{redact(table)} is not a table: name one CSV or Parquet file.")
    else:
        files = inventory.files.filter(
            pl.col("path").str.contains(
                r"(?i)^[^/]*\.(?:[ct]sv|parquet)$|^attributes\.(?:xlsx?|ods)$"
            )
        )
    files = files.with_columns(is_meant=is_meant).sort(~pl.col("is_meant"), "path")
    for file in files.head(_MOST_TRIED).iter_slices(1):
        for stored, content, _ in read_files(inventory.location, file):
            yield stored.frame, content or b"", file["is_meant"][0]


def _join(frames: pl.DataFrame, rows: pl.DataFrame, name: str, above: str) -> pl.DataFrame:
    column = _frame_column(rows, name)
    rows = rows.drop_nulls(column).unique(maintain_order=True)
    key = _comparable(pl.col(column).str.replace(_EXTENSION, ""))
    folder = _column(rows, ("folder", *_HEADERS["drive"]))
    if folder and rows.select(key.is_duplicated().any()).item():  # names restart in each drive
        key = pl.concat_str(_comparable(pl.col(folder)), key, separator="/", ignore_nulls=True)
    rows = rows.with_columns(key.alias(_KEY))
    repeated = rows.filter(pl.col(_KEY).is_duplicated())
    rows = rows.unique(_KEY, keep="first", maintain_order=True)
    keys = rows.drop_in_place(_KEY)
    path = (
        pl.when("video").then(pl.col("path").str.strip_suffix(f"/{VIDEO_LEAF}")).otherwise("path")
    )
    paths = frames.select(relative=_comparable(path), full=_comparable(pl.lit(above) + path))
    found = _find_rows(paths["relative"], paths["full"], keys)
    if not found.count():
        raise _OtherTable(
            f"{name} names none of the frames: its column {column!r} should hold paths "
            f"such as {frames['frame'][0]}."
        )
    matched = keys.gather(found.drop_nulls()).unique()
    repeated = repeated.filter(pl.col(_KEY).is_in(matched.implode()))
    if repeated.height:
        has_boxes = any(_BOX_HEADERS.fullmatch(plain_name(header)) for header in rows.columns)
        is_by_object = has_boxes or repeated[_KEY].n_unique() > max(1, len(matched) / 2)
        raise (_OtherPurpose if is_by_object else _Ambiguous)(
            f"{name} has differing rows for {repeated[column][0]}: "
            "keep one row per frame, named by its path."
        )
    if re.search(_EXTENSION, column):
        raise _OtherPurpose(f"{name} has no header: add a row that names its columns.")
    # Values that look the same must be one drive or group, however their accents were encoded.
    values = pl.all().str.normalize("NFC").str.replace_all("\xa0", " ")
    attributes = rows.drop(column).select(values.gather(found).name.prefix("attr."))
    return frames.hstack(attributes)


def _frame_column(rows: pl.DataFrame, name: str) -> str:
    with_files = [values.name for values in rows if values.str.contains(_EXTENSION).any()]
    column = _column(rows.select(with_files) if with_files else rows, _FRAME_HEADERS)
    if column or with_files:
        return column or with_files[0]
    raise _OtherTable(f"{name} has no column that names frames: add one with the header 'file'.")


def _column(rows: pl.DataFrame, headers: tuple[str, ...]) -> str | None:
    columns = {plain_name(re.sub(r"^attr\.", "", column)): column for column in rows.columns[::-1]}
    return next((columns[header] for header in headers if header in columns), None)


def _comparable(path: pl.Expr) -> pl.Expr:
    """Undoes what Windows, macOS and spreadsheets do to a path, such as 000120 to 120."""
    path = path.str.normalize("NFC").str.replace_all(r"[\\/]+(?:\./)*", "/")
    path = path.str.replace(r"^\.?/", "")
    return path.str.replace_all(r"(^|/)0+([0-9])", "${1}${2}")


def _find_rows(relative: pl.Series, full: pl.Series, keys: pl.Series) -> pl.Series:
    """For each frame, the row whose key ends its path, or else the only one that its path ends."""

    def depths(paths: pl.Series) -> list[int]:
        return (paths.str.count_matches("/") + 1).unique().sort(descending=True).to_list()

    def tail(paths: pl.Series, depth: int) -> pl.Series:
        return paths.str.split("/").list.tail(depth).list.join("/")

    def look_up(wanted: pl.Series, among: pl.Series) -> pl.Series:
        rows = among.to_frame("key").with_row_index().filter(among.is_unique())
        return wanted.to_frame("key").join(rows, on="key", how="left", maintain_order="left")[
            "index"
        ]

    tries = [look_up(tail(full, depth), keys) for depth in depths(keys)]
    if not any(found.count() for found in tries):  # it was written on another machine
        tries = [look_up(relative, tail(keys, depth)) for depth in depths(relative)]
    return pl.select(pl.coalesce(tries)).to_series()


def _apply(frames: pl.DataFrame) -> pl.DataFrame:
    attributes = frames.select(pl.selectors.starts_with("attr."))
    for target, headers in _HEADERS.items():
        if column := _column(attributes, headers):
            value = pl.lit(attributes[column])
            value = hint_from_label(value) if target == "night_hint" else value
            frames = frames.with_columns(pl.coalesce(value, target).alias(target))
    return frames
