"""Validation and the paper's experiments, on a workspace's datasets."""

import json
from collections.abc import Mapping
from typing import Any

from sedd_ops.base.progress import say
from sedd_ops.studies.catalogue import run_study
from sedd_ops.studies.datasets import StudyDataset
from sedd_ops.studies.study import Study
from sedd_ops.studies.validation import Validation, validate
from sedd_ops.workspace.ingest import load_dataset, named, sift_frames
from sedd_ops.workspace.scoring import reference_version
from sedd_ops.workspace.session import Session


def validate_model(session: Session, *, with_paper: bool) -> Validation:
    validation = validate(
        _subjects(session),
        recipe=session.settings.training,
        store=session.store,
        with_paper=with_paper,
        model=session.model,
    )
    _record(session, "validation", validation.as_dict(), validation.metrics, validation.files)
    return validation


def study(session: Session, name: str, *, max_frames: int | None) -> Study:
    found = run_study(
        name,
        _subjects(session),
        recipe=session.settings.training,
        store=session.store,
        model=session.model,
        weights=session.weights_file,
        max_frames=max_frames,
    )
    _record(session, name, found.as_dict(), found.metrics, found.files)
    return found


def _subjects(session: Session) -> list[StudyDataset]:
    subjects = []
    for name, settings in session.datasets.items():
        record = sift_frames(session, name)
        if problem := record.problem or (record.expired and "its files have expired."):
            say(f"Left out, {named(name, problem)}")
        else:
            dataset = load_dataset(session, name)
            subjects.append(StudyDataset(dataset, settings.role, settings.origin, settings.family))
    return subjects


def _record(
    session: Session,
    name: str,
    figures: dict[str, Any],
    metrics: Mapping[str, float],
    files: Mapping[str, bytes],
) -> None:
    """In MLflow, beside the model version, and under `reports/studies/`."""
    versions = {
        "model_version": session.current.version,
        "reference_version": reference_version(session),
    }
    files = {f"{name}.json": json.dumps(versions | figures, indent=1).encode(), **files}
    curves = {metric: [value] for metric, value in metrics.items()}
    session.registry.log_run(name, versions, curves, files)
    folder = f"reports/studies/{name}"
    published = {f"{folder}/{file}": content for file, content in files.items()}
    session.output.publish(f"study {name}", "", published)
    say(f"Logged to MLflow and written to {session.output.address(folder)}")
