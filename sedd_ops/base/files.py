"""Writing files: whole or not at all, and never inside a dataset."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from sedd_ops.base.errors import SeddError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def require_outside(target: Path, dataset_location: str) -> None:
    """Refuse to write `target` inside a local dataset."""
    dataset = Path(dataset_location.removeprefix("file://")).expanduser().resolve()
    if target.expanduser().resolve().is_relative_to(dataset):
        raise SeddError(
            f"{target} lies inside the dataset {dataset}, where nothing is ever written: "
            "choose a place outside it."
        )


def user_cache() -> Path:
    return Path(os.environ.get("SEDD_CACHE") or user_cache_path("sedd"))
