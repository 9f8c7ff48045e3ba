"""Dataset names: which are usable, and the file name that stands for each."""

import re

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint

LONGEST_NAME = 120
# Dagster reads `...` as a range of partitions.
_RESERVED = ("/", "\\", "...")


def check_name(name: str) -> str:
    if (
        not 0 < len(name) <= LONGEST_NAME
        or name != name.strip()
        or name.startswith((".", "-"))
        or not name.isprintable()
        or any(mark in name for mark in _RESERVED)
    ):
        raise SeddError(
            f"{name!r} cannot name a dataset: use 1 to {LONGEST_NAME} printable characters without "
            f"{' '.join(_RESERVED)}, and do not start with a dot, dash or space."
        )
    return name


def slug(name: str) -> str:
    """A file name that is safe everywhere, and distinct even where case is ignored."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        return name
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40] or "dataset"
    return f"{readable}.{fingerprint(name)[:10]}"


def printable(text: str) -> str:
    """`text` on one line, with its control characters spelled out so that none can act."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
