"""The stages that embed a dataset under the current model and measure its gap."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.score import measure_gap, measure_own_gap
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.scoring.yardstick import Yardstick, embedded_set
from sedd_ops.style import EMBEDDING_VALUES
from sedd_ops.workspace.ingest import (
    load_dataset,
    named,
    recording_trouble,
    require_usable,
    sift_frames,
)
from sedd_ops.workspace.records import DatasetRecord
from sedd_ops.workspace.session import Session

# Raise it when a change to the measures or the gate outdates stored scores.
SCORE_VERSION = 1
EMBEDDING_COLUMNS: dict[str, tuple[pl.DataType, str]] = {
    "dataset": (pl.String(), "the dataset's name"),
    "role": (pl.String(), "reference, training or candidate"),
    "frame": (pl.String(), "the path within the dataset"),
    "drive": (pl.String(), "the recording or route"),
    "condition": (pl.String(), "weather or time of day, where known"),
    "split": (pl.String(), "train, val or test"),
    "trained_on": (pl.Boolean(), "whether the model saw it, so that no score uses it"),
    "checksum": (pl.String(), "of the file's bytes"),
    "model_version": (pl.String(), "the version in MLflow"),
    "embedding": (pl.Array(pl.Float32, EMBEDDING_VALUES), "the mean over the frame's crops"),
}
EMBEDDINGS = pl.Schema({name: kind for name, (kind, _) in EMBEDDING_COLUMNS.items()})


def embed_dataset(session: Session, name: str) -> Path | None:
    """The dataset's table of embeddings under the current model; None if it has failed."""
    folder = session.folder(name)
    if sift_frames(session, name).problem:
        return None
    path = folder.table_path("embeddings", key := _embeddings_key(session, name))
    if not path.exists():
        model, store = session.model, session.store
        with recording_trouble(session, name):
            dataset = load_dataset(session, name)
            table = dataset.frames.with_columns(
                dataset=pl.lit(name),
                role=pl.lit(session.datasets[name].role),
                trained_on=pl.col("checksum").is_in(list(model.trained_on)),
                model_version=pl.lit(session.current.version),
                embedding=pl.Series(store.embed(dataset, model)),
            )
            folder.write("embeddings", key, table.select(EMBEDDINGS.names()).cast(EMBEDDINGS))
    return None if folder.record.problem else path


def read_embeddings(session: Session, name: str) -> pl.DataFrame:
    folder = session.folder(name)
    for _ in range(2):
        if (path := embed_dataset(session, name)) is None:
            break
        if (table := folder.read("embeddings", _embeddings_key(session, name))) is not None:
            return table
        path.unlink()
    raise SeddError(named(name, folder.record.problem or "its tables are damaged: check the disk."))


def reference_version(session: Session) -> str:
    """It names the reference's embeddings, so it changes with the footage and with the model."""
    if session.frozen:
        return session.frozen.reference_version
    footage = [require_usable(session, name).kept_key for name in session.named("reference")]
    return fingerprint(session.current.id, sorted(map(str, footage)))[:12]


def current_reference(session: Session) -> Reference:
    """Every reference frame that the model did not train on."""
    if session.frozen:
        return session.frozen.reference
    if (version := reference_version(session)) not in session.references:
        wholes = [_whole_set(session, name) for name in session.named("reference")]
        sets = [whole.take(np.flatnonzero(~whole.frames["trained_on"])) for whole in wholes]
        session.references = {version: Reference(sets, session.current.bandwidth)}
    return session.references[version]


def scored_set(session: Session, name: str) -> EmbeddedSet:
    """The frames that a dataset is judged on. A dataset with none left gives an empty set."""
    role, reference = session.datasets[name].role, current_reference(session)
    if _is_in_reference(session, name):
        return next((s for s in reference.sets if s.name == name), _empty_set(session, name))
    if sift_frames(session, name).unusable:
        return _empty_set(session, name)
    whole = _whole_set(session, name)
    if role == "training":
        whole = whole.take(np.flatnonzero(whole.frames["split"] != "train"))
    return Yardstick(session.model, "", reference, "").leave_out_known(whole)


def score_dataset(session: Session, name: str) -> DatasetRecord:
    folder, role = session.folder(name), session.datasets[name].role
    version = reference_version(session)
    if embed_dataset(session, name) is None:
        return folder.record
    key = fingerprint(SCORE_VERSION, _embeddings_key(session, name), version)
    if key == folder.record.score_key:
        return folder.record
    reference, embedded = current_reference(session), scored_set(session, name)
    gap, error, notes = None, None, []
    try:
        if _is_in_reference(session, name):
            gap = measure_own_gap(name, reference)
        elif role == "training" and len(embedded) < FEWEST_FRAMES:
            error = f"It is too small to hold out {FEWEST_FRAMES} frames, so it has no score."
        else:
            gap = measure_gap(embedded, reference)
    except SeddError as fault:
        error = str(fault)
    if gap and role == "training":
        notes.append("The model trained against it: it is scored on its held-out frames.")
    folder.update(score_key=key, gap=gap and gap.as_dict(), score_error=error, notes=tuple(notes))
    return folder.record


def _is_in_reference(session: Session, name: str) -> bool:
    return session.datasets[name].role == "reference" and not session.frozen


def _embeddings_key(session: Session, name: str) -> str:
    model, frames_key = session.current, session.folder(name).record.frames_key
    return fingerprint(frames_key, session.datasets[name].role, model.id, model.version)


def _whole_set(session: Session, name: str) -> EmbeddedSet:
    table = read_embeddings(session, name)
    whole = embedded_set(load_dataset(session, name), table["embedding"].to_numpy())
    return replace(whole, frames=whole.frames.with_columns(table["trained_on"]))


def _empty_set(session: Session, name: str) -> EmbeddedSet:
    dataset = load_dataset(session, name)
    lost = dataset.with_frames(dataset.table.drop_nulls("excluded"))
    return embedded_set(lost, np.empty((0, EMBEDDING_VALUES), np.float32))
