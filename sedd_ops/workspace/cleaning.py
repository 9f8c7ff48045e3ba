"""Taking datasets off the benchmark, and reclaiming the space of what nothing refers to."""

import logging
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import PARTIAL_SUFFIX
from sedd_ops.workspace import editing
from sedd_ops.workspace.gating import needed_by_gate
from sedd_ops.workspace.inbox import Batch
from sedd_ops.workspace.output import diagnosis_page_of, page_of
from sedd_ops.workspace.records import DatasetFolder, DatasetRecord, read_record
from sedd_ops.workspace.state import WorkspaceState

if TYPE_CHECKING:
    from sedd_ops.style.model import StyleModel
    from sedd_ops.style.store import FeatureStore

log = logging.getLogger(__name__)


def remove_dataset(state: WorkspaceState, folder: DatasetFolder, *, retire: bool = False) -> None:
    """Its own files are left alone. A retired batch stays in the history."""
    if folder.entry:
        state.inbox.remove(state.inbox.batch(folder.entry), is_retired=retire)
    else:
        editing.remove_dataset(state.home, folder.name)
    del state.datasets[folder.name]
    with suppress(FileNotFoundError):
        shutil.rmtree(folder.path)
    with suppress(SeddError):  # the next benchmark withdraws what could not be reached now
        state.output.withdraw([page_of(folder.name), diagnosis_page_of(folder.name)])


def retire_old_batches(state: WorkspaceState) -> bool:
    """Retire all but each series' newest `keep`, and say whether there were any."""
    keep = state.settings.inbox.keep
    if keep is None:
        return False
    by_series = defaultdict(list)
    for folder in state.listed:
        if folder.is_batch:
            by_series[folder.series].append(folder)
    screenings = state.settings.screenings
    needed = needed_by_gate(state) | {n for s in screenings for n in (*s.datasets, s.baseline)}
    old = [one for series in by_series.values() for one in series[:-keep] if one.name not in needed]
    for folder in old:
        log.info("%s is retired: its history stays.", folder.name)
        remove_dataset(state, folder, retire=True)
    return bool(old)


def recover_batches(state: WorkspaceState) -> None:
    """Put a batch whose record in the inbox is damaged back on record, from its own folder."""
    if not state.inbox.damaged:
        return
    for path in _orphans(state):
        record = read_record(path / "record.json", DatasetRecord)
        entry = record and (record.entry or record.name)
        if record and entry and state.inbox.record_path(entry) in state.inbox.damaged:
            batch = Batch(name=record.name, entry=entry, landed_at=record.landed_at.timestamp())
            state.inbox.record(batch)
            state.include(batch)
    for path in state.inbox.damaged:
        log.warning("%s is damaged, so its batch is left out: restore it, or delete it.", path)


def reclaim_space(state: WorkspaceState, store: "FeatureStore", model: "StyleModel | None") -> int:
    """Keep what the datasets need under the current model, and return the bytes freed."""
    if state.inbox.damaged:
        raise SeddError(
            f"{state.inbox.damaged[0]} is damaged, and its batch's data would be deleted: "
            "restore that file, or delete it to give the batch up."
        )
    root = state.home.state
    before = _size(root)
    columns = {"frame": pl.String, "checksum": pl.String, "stamp": pl.String}
    filtered = [
        folder for folder in state.all if folder.has("frames", folder.record.filtered_listing_key)
    ]
    tables = [folder.read_dataset().table.select(list(columns)) for folder in filtered]
    for path in _orphans(state):
        shutil.rmtree(path)
    for path in root.glob("models/*") if model else ():  # copies: MLflow keeps every version
        if path.stem != state.model.id:
            path.unlink()
    from sedd_ops.training.copies import TRAINING_COPIES

    featurizers = [store.featurizer, *([model.featurizer] if model else [])]
    store.prune(pl.concat([pl.DataFrame(schema=columns), *tables]), featurizers, TRAINING_COPIES)
    for part in ("cache", "datasets"):
        for path in (root / part).rglob(f"*{PARTIAL_SUFFIX}"):
            path.unlink()
    return max(before - _size(root), 0)


def _orphans(state: WorkspaceState) -> set[Path]:
    return set(state.home.state.glob("datasets/*")) - {folder.path for folder in state.all}


def _size(root: Path) -> int:
    parts = (root / part for part in ("cache", "datasets", "models"))
    return sum(path.stat().st_size for part in parts for path in part.rglob("*") if path.is_file())
