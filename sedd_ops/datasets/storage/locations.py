"""What a user may give as a location."""

import os

import xxhash

from sedd_ops.datasets.storage.filesystem import LocalLocation, Location, LocationMissing, as_text

__all__ = ["LocationMissing", "locate", "location_stamp"]


def locate(location: str) -> Location:
    location = location.removeprefix("file://")
    if "://" not in location:
        # Not resolved: a link keeps the name by which its layout is recognised.
        return LocalLocation(as_text(os.path.abspath(os.path.expanduser(location))))  # noqa: PTH100, PTH111
    from sedd_ops.datasets.storage.remote import locate_url

    return locate_url(location)


def location_stamp(location: str) -> tuple[str, float, int]:
    """A digest of the files' names, sizes and versions; the newest change; the file count."""
    digest, newest, count = 0, 0.0, 0
    for entry in locate(location).walk():
        digest ^= xxhash.xxh3_64_intdigest(ascii(entry[:3]).encode())  # in any listing order
        newest, count = max(newest, entry.modified), count + 1
    return f"{digest:016x}", newest, count
