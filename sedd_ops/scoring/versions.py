"""What names a score's inputs. None of it needs the model loaded."""

from collections.abc import Iterable

import polars as pl

from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.tables import table_fingerprint

# Raise it when a change to the measures outdates stored scores.
SCORE_VERSION = 1


def footage_key(frames: pl.DataFrame) -> str:
    """A digest of a dataset's kept frames, wherever it lies and whatever it is called."""
    return table_fingerprint(frames.select("frame", "checksum", "drive"))


def reference_version(model_id: str, footage_keys: Iterable[str]) -> str:
    """It names the reference's embeddings, so it changes with the footage and with the model."""
    return fingerprint(model_id, sorted(footage_keys))[:12]
