"""Scoring locations at once: no workspace, no Dagster and no training."""

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.locations import redact
from sedd_ops.datasets.source import Source
from sedd_ops.embedding import embedded_set
from sedd_ops.errors import SeddError
from sedd_ops.files import require_outside, write_atomically
from sedd_ops.frozen import Frozen, is_frozen
from sedd_ops.gap.gate import judge
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.score import measure_gap, measure_own_gap
from sedd_ops.gap.sets import EmbeddedSet, leave_out_shared
from sedd_ops.hashing import fingerprint
from sedd_ops.options import checked
from sedd_ops.pictures import CachedPictures
from sedd_ops.reports.inputs import Provenance, Row
from sedd_ops.results import Results
from sedd_ops.starter.model import starter_model
from sedd_ops.style.compute import Compute
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.tables import table_fingerprint

SAMPLED_FRAMES = 2000
# The rest, such as `conditions`, describe the candidates' files and would empty other footage.
_ALSO_FOR_REAL = ("max_frames", "night", "video_fps", "max_unreadable")

Location = str | Path | Source


def user_cache() -> Path:
    return Path(os.environ.get("SEDD_CACHE") or user_cache_path("sedd"))


def compare(
    real: Location | Sequence[Location],
    *candidates: Location,
    against: Location | None = None,
    model: StyleModel | str | Path | None = None,
    weights: str | None = None,
    out: str | Path | None = None,
    summary: str | Path | None = None,
    compute: Compute | None = None,
    **options: Any,
) -> Results:
    """Measure each candidate's gap to `real`: one location, several, or a frozen file.

    `options` are the fields of `Source`, such as `night`, and of `GateRule`, such as `max`.
    With `max` or `against`, each row also gets a verdict.
    """
    if not candidates:
        raise SeddError("There is nothing to compare: name at least one candidate after REAL.")
    limits = {key: options.pop(key) for key in options.keys() & GateRule.model_fields.keys()}
    rule = checked(GateRule, limits, "compare")
    options = {"max_frames": SAMPLED_FRAMES, **options}
    reals = [real] if isinstance(real, Location) else list(real)
    for_real = {key: options[key] for key in _ALSO_FOR_REAL if key in options}
    sources = [_source(location, for_real) for location in reals]
    sources += [_source(location, options) for location in (*candidates, against) if location]
    for source in sources:
        for target in filter(None, (out, summary)):
            require_outside(Path(target), source.location)
    named = list(zip(_names(sources), sources, strict=True))

    frozen_path = sources[0].location if is_frozen(sources[0].location) else None
    if frozen_path and (model or len(reals) > 1):
        raise SeddError(f"{frozen_path} holds a model and a whole reference: give it alone.")
    frozen = Frozen.load(Path(frozen_path).expanduser()) if frozen_path else None
    style_model, model_version = _model(frozen or model, weights)
    store = FeatureStore(user_cache(), style_model.featurizer, compute)
    datasets = {name: store.load(name, source) for name, source in named[bool(frozen) :]}
    sets = {n: embedded_set(d, store.embed(d, style_model)) for n, d in datasets.items()}

    real_names = [] if frozen else [name for name, _ in named[: len(reals)]]
    for name in real_names:
        datasets[name].require_usable()
    reference = (
        frozen.reference if frozen else _reference([sets[n] for n in real_names], style_model)
    )
    for name in sets.keys() - set(real_names):
        sets[name] = leave_out_shared(sets[name], reference, style_model.trained_on)
    context = [_own_row(datasets[name], reference) for name in real_names]
    candidate_names = [name for name, _ in named[len(reals) :]]
    baseline = sets[candidate_names.pop()] if against else None
    if baseline is not None:
        context.append(_row(datasets[baseline.name], baseline, reference, role="baseline"))

    rows, verdicts = [], {}
    for name in candidate_names:
        dataset, embedded = datasets[name], sets[name]
        is_gated = (baseline is not None or rule.max is not None) and len(dataset.table)
        verdict = judge(embedded, reference, rule, baseline) if is_gated else None
        try:
            row = _row(dataset, embedded, reference)
        except SeddError as error:
            if verdict is None or verdict.outcome != "fail":
                raise
            row = Row(name, "candidate", None, "failed", (str(error),), dataset.account.as_dict())
        if verdict:
            verdicts[name], row = verdict, replace(row, verdict=verdict.as_dict())
        rows.append(row)

    details = {
        "Recipe": style_model.recipe,
        "Model weights": style_model.id,
        "Reference": ", ".join(part.name for part in reference.sets),
        "Options": ", ".join(f"{key} = {redact(str(value))}" for key, value in options.items()),
        "SEDD": version("sedd"),
    }
    footage = [table_fingerprint(part.frames.select("checksum")) for part in reference.sets]
    reference_version = fingerprint(style_model.id, footage)[:12]
    provenance = Provenance(
        model_version, frozen.reference_version if frozen else reference_version, details
    )
    results = Results(
        provenance, tuple(rows), reference.floor, tuple(context), decoded_frames=store.work.decoded
    )
    if out or summary:
        from sedd_ops.reports.summary import markdown_summary

        text = markdown_summary([*rows, *context], verdicts, reference.floor, provenance)
        for target in filter(None, (summary, out and Path(out, "summary.md"))):
            write_atomically(Path(target).expanduser(), text.encode())
    if out:
        sets |= {part.name: part for part in reference.sets if part.name in real_names}
        pictures = CachedPictures(store, style_model, datasets.get)
        return _with_reports(results, sets, reference, pictures, Path(out).expanduser())
    return results


def _source(location: Location, options: dict[str, Any]) -> Source:
    if isinstance(location, Source):
        return location
    return checked(Source, {**options, "location": str(location)}, "compare")


def _names(sources: Sequence[Source]) -> list[str]:
    """The last part of each location, or all of it where that is not enough to tell them apart."""
    whole = [redact(source.location).rstrip("/") for source in sources]
    short = [PurePosixPath(location).name or location for location in whole]
    names: list[str] = []
    for location, name in zip(whole, short, strict=True):
        name = name if short.count(name) == 1 else location
        names.append(f"{name} ({len(names)})" if name in names else name)
    return names


def _model(
    wanted: Frozen | StyleModel | str | Path | None, weights: str | None
) -> tuple[StyleModel, str]:
    if wanted is None:
        starter = starter_model(load_trunk_weights(weights))
        return starter, f"starter-{starter.id[:8]}"
    if isinstance(wanted, Frozen):
        return StyleModel.from_bytes(wanted.model), wanted.model_version
    if isinstance(wanted, StyleModel):
        return wanted, wanted.id
    path = Path(wanted).expanduser()
    if path.is_dir():
        from sedd_ops.workspace.workspace import Workspace

        return _model(Workspace(path).model(), weights)
    if not path.exists():
        raise SeddError(f"{path} does not exist: name a model file, a frozen file or a workspace.")
    if is_frozen(str(path)):
        return _model(Frozen.load(path), weights)
    return _model(StyleModel.from_bytes(path.read_bytes()), weights)


def _reference(sets: Sequence[EmbeddedSet], model: StyleModel) -> Reference:
    is_trained_on = [one.frames["checksum"].is_in(list(model.trained_on)) for one in sets]
    unseen = [
        one.take(np.flatnonzero(~seen)) for one, seen in zip(sets, is_trained_on, strict=True)
    ]
    return Reference(unseen, model.bandwidth)


def _row(
    dataset: Dataset, embedded: EmbeddedSet, reference: Reference, role: str = "candidate"
) -> Row:
    dataset.require_usable()
    gap = measure_gap(embedded, reference)
    return Row(dataset.name, role, gap, notes=_sampling(dataset), account=dataset.account.as_dict())


def _own_row(dataset: Dataset, reference: Reference) -> Row:
    row = Row(
        dataset.name, "reference", notes=_sampling(dataset), account=dataset.account.as_dict()
    )
    try:
        return replace(row, gap=measure_own_gap(dataset.name, reference))
    except SeddError as error:
        return replace(row, status="unscored", notes=(*row.notes, str(error)))


def _sampling(dataset: Dataset) -> tuple[str, ...]:
    if not dataset.account.sampled:
        return ()
    return (
        f"A seeded sample of {len(dataset.table):,} frames was read; max_frames sets its size.",
    )


def _with_reports(
    results: Results,
    sets: dict[str, EmbeddedSet],
    reference: Reference,
    pictures: CachedPictures,
    out: Path,
) -> Results:
    from sedd_ops.reports.benchmark_page import benchmark_report
    from sedd_ops.reports.dataset_page import dataset_report

    rows, provenance = (*results.context, *results.rows), results.provenance
    files: dict[str, bytes] = {}
    for row in rows:
        embedded = sets[row.name] if row.gap else None
        files |= dataset_report(row, embedded, reference, provenance, pictures)
    scored = [sets[row.name] for row in rows if row.gap]
    files |= benchmark_report(rows, scored, reference, provenance, None, pictures)
    for path, content in files.items():
        write_atomically(out / path, content)
    return replace(results, report=str(out / "index.html"))
