"""Every file at a location, with archives opened up like folders."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.parallel import batched
from sedd_ops.datasets.formats import ARCHIVE
from sedd_ops.datasets.storage.archives import DAMAGE, STORED, Stored, list_members
from sedd_ops.datasets.storage.filesystem import Entry, Location
from sedd_ops.datasets.storage.locations import locate
from sedd_ops.datasets.storage.memo import remembered

_ARCHIVE = re.compile(ARCHIVE, re.IGNORECASE)


@dataclass(frozen=True)
class Inventory:
    location: Location
    above: str  # the folders that lead to the files, as "/a/b/": a layout may begin up there
    files: pl.DataFrame  # `STORED` and `path`, which is `frame` as if all were unpacked
    broken: pl.DataFrame  # the same, for archives in a folder that cannot be listed

    def matching(self, pattern: str) -> pl.DataFrame:
        return self.files.filter(pl.col("path").str.contains(f"(?i)(?:^|/)(?:{pattern})$"))

    def with_neighbours(self, inside: str, paths: Sequence[str]) -> Iterator["Inventory"]:
        """This inventory, then those of `paths` beside the folder above that matches `inside`.

        They hold the dataset's tables when the location is one of its subfolders.
        """
        yield self
        if root := re.match(f"(.*)/(?:{inside})(?:/|$)", self.location.address):
            for path in paths:
                with suppress(SeddError):  # access may well end at the location
                    yield take_inventory(locate(f"{root[1]}/{path}"))


def take_inventory(location: Location) -> Inventory:
    archives: list[Entry] = []
    folder, _, name = location.address.rpartition("/")

    def loose_files() -> Iterator[tuple[object, ...]]:
        defaults = tuple(Stored._field_defaults.values())[:-1]
        for entry in location.walk():
            path, size, version, _, _, fault = entry
            if _ARCHIVE.search((path or name)[-8:]):
                archives.append(entry)
            else:
                yield path or name, size, path, version, size, *defaults, fault

    files = _table(loose_files()).with_columns(
        path=pl.col("frame").str.replace_all("\\", "/", literal=True)
    )
    if archives and not archives[0].path:
        return _of_archive(location, archives[0])
    tables, broken = [files], []
    for archive in archives:
        try:
            tables.append(_in_folder(_members(location, archive), archive.path))
        except DAMAGE as error:
            where = (archive.path, archive.version, 0)
            broken.append(Stored(archive.path, archive.size, *where, fault=f"bad archive: {error}"))
    is_file = files.height == 1 and not files["file"][0]
    above = folder if is_file else location.address
    return Inventory(location, f"{above}/", pl.concat(tables), _table(broken))


def _of_archive(location: Location, archive: Entry) -> Inventory:
    try:
        files = _members(location, archive)
    except DAMAGE as error:
        raise SeddError(
            f"{location.address} is not a usable archive ({error}): download or pack it again."
        ) from None
    # An archive of one folder reads as that folder.
    wrapper = _wrapper(files)
    files = files.with_columns(frame=pl.col("frame").str.strip_prefix(wrapper))
    above = f"{_ARCHIVE.sub('', location.address)}/{wrapper}"
    return Inventory(location, above, files.with_columns(path="frame"), _table([]))


def _in_folder(members: pl.DataFrame, archive: str) -> pl.DataFrame:
    folder = f"{_ARCHIVE.sub('', archive)}/"
    wrapper = _wrapper(members)
    repeated = wrapper if f"/{folder}".endswith(f"/{wrapper}") else ""
    return members.with_columns(
        frame=pl.lit(f"{archive}/") + pl.col("frame"),
        path=pl.lit(folder) + pl.col("frame").str.strip_prefix(repeated),
    )


def _members(location: Location, archive: Entry) -> pl.DataFrame:
    def list_them() -> pl.DataFrame:
        # As when unpacking, the last member of a name replaces the others.
        members = _table(list_members(location, archive))
        return members.unique("frame", keep="last", maintain_order=True)

    # A zip ends with its own index. A tar has none, and takes a pass over all of it.
    if archive.fault or location.name(archive.path).lower().endswith(".zip"):
        return list_them()
    return remembered(location, [archive.version], ("members", *archive[:2]), list_them)


def _wrapper(members: pl.DataFrame) -> str:
    top, slash, _ = (members["frame"][0] if members.height else "").partition("/")
    return top + slash if slash and members["frame"].str.starts_with(top + slash).all() else ""


def _table(rows: Iterable[tuple[object, ...]]) -> pl.DataFrame:
    """Built in parts, so that few rows are Python objects at any time."""
    parts, rows = [pl.DataFrame(schema=STORED)], iter(rows)
    for part in batched(rows, 20_000):
        parts.append(pl.DataFrame(list(zip(*part, strict=True)), schema=STORED, orient="col"))
    return pl.concat(parts)
