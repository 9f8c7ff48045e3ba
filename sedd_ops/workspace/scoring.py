"""The stages `embeddings` and `gap_report`: one dataset's vectors, and then its row."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.gate import Verdict
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.scoring.embeddings import attribute_columns, embeddings_table
from sedd_ops.scoring.results import Row
from sedd_ops.scoring.yardstick import Yardstick, embedded_set, is_trained_on
from sedd_ops.style import EMBEDDING_VALUES
from sedd_ops.workspace.gating import Trial
from sedd_ops.workspace.records import DatasetFolder

if TYPE_CHECKING:
    from sedd_ops.style.model import StyleModel
    from sedd_ops.style.store import FeatureStore


def embed_dataset(
    folder: DatasetFolder, key: str, model: "StyleModel", version: str, store: "FeatureStore"
) -> None:
    dataset = folder.read_dataset()
    embeddings = (store.cached_only() if folder.record.expired else store).embed(dataset, model)
    table = embeddings_table(
        dataset.frames,
        embeddings,
        dataset=folder.name,
        role=folder.role,
        trained_on=is_trained_on(dataset.frames, model),
        model_version=version,
    )
    changes = {"embeddings_key": key, "attributes": attribute_columns(table)}
    folder.write("embeddings", key, table, folder.record.model_copy(update=changes))


def whole_set(folder: DatasetFolder, model: "StyleModel", store: "FeatureStore") -> EmbeddedSet:
    """All of a dataset's kept frames with their stored embeddings, or none if it is unusable."""
    record = folder.record
    if not record.has_frames:
        raise SeddError(str(record.problem))
    dataset = folder.read_dataset()
    if record.unusable:
        lost = dataset.with_frames(dataset.table.drop_nulls("excluded"))
        return embedded_set(lost, np.empty((0, EMBEDDING_VALUES), np.float32), store)
    embeddings = folder.read("embeddings", record.embeddings_key)["embedding"].to_numpy()
    return embedded_set(
        dataset, embeddings, store.cached_only() if record.expired else store, model
    )


def scored_set(folder: DatasetFolder, yardstick: Yardstick, store: "FeatureStore") -> EmbeddedSet:
    """The frames that a dataset is scored and judged on."""
    whole = whole_set(folder, yardstick.model, store)
    if folder.is_in_reference:
        return yardstick.leave_out_trained(whole)
    if folder.role == "training":
        whole = whole.take(np.flatnonzero(whole.frames["split"] != "train"))
    return yardstick.leave_out_known(whole)


def score_dataset(folder: DatasetFolder, yardstick: Yardstick, store: "FeatureStore") -> Row:
    """A dataset's row, without its verdict."""
    record = folder.record
    if record.expired and record.problem:
        return Row(folder.name, folder.role, status="expired", notes=(record.problem,))
    if record.problem:
        account = None if record.error else record.account
        return Row(folder.name, folder.role, None, "failed", (record.problem,), account)
    dataset = folder.read_dataset()
    if folder.is_in_reference:
        return yardstick.score_reference(dataset)
    embedded = scored_set(folder, yardstick, store)
    row = yardstick.score(dataset, embedded, folder.role)
    if folder.role == "training" and len(embedded) < FEWEST_FRAMES:
        note = f"It is too small to hold out {FEWEST_FRAMES} frames, so it has no score."
        return replace(row, status="unscored", notes=(f"{folder.name}: {note}",))
    if folder.role == "training" and is_trained_on(dataset.frames, yardstick.model).any():
        note = "The model trained against it: it is scored on its held-out frames."
        row = replace(row, notes=(*row.notes, note))
    if record.expired and row.gap:
        note = "Its files have expired: it is scored from the cache."
        row = replace(row, status="expired", notes=(*row.notes, note))
    return row


def judge_dataset(
    folder: DatasetFolder, trial: Trial, yardstick: Yardstick, store: "FeatureStore"
) -> Verdict:
    rule = trial.rule
    if folder.is_in_reference:
        raise SeddError(f"{folder.name} is part of the reference, so it cannot be judged by it.")
    if rule.against and not trial.baseline:
        raise SeddError(
            f"The gate's baseline {rule.against} is not on the benchmark: name another with "
            "`sedd gate NAME --against OTHER --save`."
        )
    if trial.baseline and trial.baseline.name == rule.against and trial.baseline.record.expired:
        raise SeddError(
            f"The files of the baseline {rule.against} have expired: restore them, "
            "or name another with --against."
        )
    for other in trial.others:
        other.require_usable()
    others = [scored_set(other, yardstick, store) for other in trial.others]
    baseline = others[0] if others else None
    return yardstick.judge(scored_set(folder, yardstick, store), rule, baseline, others[1:])
