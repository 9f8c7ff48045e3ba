"""Reclaiming the space of what nothing refers to."""

import shutil
from pathlib import Path

import polars as pl

from sedd_ops.base.files import PARTIAL_SUFFIX
from sedd_ops.workspace.session import Session


def reclaim_space(session: Session) -> int:
    """Keep what the datasets need under the current model, and return the bytes freed."""
    from sedd_ops.training.copies import TRAINING_COPIES

    state = session.home.state
    before = _size(state)
    folders = [session.folder(name) for name in session.datasets]
    for path in set(state.glob("datasets/*")) - {folder.path for folder in folders}:
        shutil.rmtree(path)
    columns = {"frame": pl.String, "checksum": pl.String, "stamp": pl.String}
    tables = [folder.read("frames", folder.record.sifted_listing_key) for folder in folders]
    frames = pl.concat(
        [pl.DataFrame(schema=columns), *(t.select(list(columns)) for t in tables if t is not None)]
    )
    featurizers = [session.store.featurizer]
    if session.model_record:
        featurizers.append(session.model.featurizer)
        for path in state.glob("models/*"):  # copies: MLflow keeps every version
            if path.stem != session.current.id:
                path.unlink()
    session.store.prune(frames, featurizers, TRAINING_COPIES)
    for part in ("cache", "datasets"):
        for path in (state / part).rglob(f"*{PARTIAL_SUFFIX}"):
            path.unlink()
    return max(before - _size(state), 0)


def _size(state: Path) -> int:
    parts = (state / part for part in ("cache", "datasets", "models"))
    return sum(path.stat().st_size for part in parts for path in part.rglob("*") if path.is_file())
