"""Diagnosis and the loss, for a workspace's datasets and model versions."""

from dataclasses import replace

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.diagnosis.findings import Diagnosis
from sedd_ops.diagnosis.search import diagnose
from sedd_ops.reports.diagnosis_page import diagnosis_path, diagnosis_report
from sedd_ops.scoring.loss import SeddLoss
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.workspace.ingest import load_dataset, require_usable
from sedd_ops.workspace.publishing import current_provenance, under_reports
from sedd_ops.workspace.scoring import current_reference, reference_version, scored_set
from sedd_ops.workspace.session import Session


def diagnose_dataset(session: Session, name: str) -> Diagnosis:
    if require_usable(session, name).expired:
        raise SeddError(f"{name}: its files are gone, and a diagnosis needs them: restore them.")
    reference = current_reference(session)
    dataset = load_dataset(session, name).with_frames(scored_set(session, name).frames)
    real = [
        load_dataset(session, part.name).with_frames(part.frames)
        for part in (() if session.frozen else reference.sets)
    ]
    yardstick = Yardstick(
        session.model, session.current.version, reference, reference_version(session)
    )
    diagnosis = diagnose(dataset, real, yardstick, session.settings.compute)
    files = diagnosis_report(diagnosis, reference, current_provenance(session))
    session.output.publish(f"diagnosis {name}", "", under_reports(files))
    return replace(diagnosis, report=session.output.address(f"reports/{diagnosis_path(name)}"))


def loss_for(session: Session, version: int | None) -> SeddLoss:
    if version is None or str(version) == session.current.version:
        return SeddLoss(session.model, current_reference(session).centre)
    if session.frozen:
        raise SeddError("A frozen reference belongs to its own model: leave the version out.")
    model = session.load_model(session.registry.get(version))
    is_unseen = ~pl.col("checksum").is_in(list(model.trained_on))
    wholes = (load_dataset(session, name) for name in session.named("reference"))
    unseen = [whole.with_frames(whole.frames.filter(is_unseen)) for whole in wholes]
    centres = [session.store.embed(one, model).mean(axis=0) for one in unseen if len(one.frames)]
    if not centres:
        raise SeddError(f"Version {version} trained on the whole reference: add real footage.")
    return SeddLoss(model, np.mean(centres, axis=0))
