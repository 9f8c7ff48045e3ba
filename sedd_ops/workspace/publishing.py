"""The stages that publish: a page for each dataset, the embeddings, and the benchmark."""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version

import pyarrow.parquet as pq
from pydantic import BaseModel

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.names import slug
from sedd_ops.base.progress import say
from sedd_ops.base.secrets import redact
from sedd_ops.base.tables import table_fingerprint
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.score import Gap
from sedd_ops.gap.screening import Screening, screen, split_by
from sedd_ops.reports.inputs import Provenance, Row
from sedd_ops.reports.pictures import CachedPictures
from sedd_ops.scoring.results import Results
from sedd_ops.workspace.gating import stored_verdict
from sedd_ops.workspace.history import extend_history
from sedd_ops.workspace.ingest import load_dataset, named, require_usable
from sedd_ops.workspace.output import INDEX_PAGE
from sedd_ops.workspace.records import read_record, write_record
from sedd_ops.workspace.scoring import (
    EMBEDDINGS,
    current_reference,
    embed_dataset,
    read_embeddings,
    reference_version,
    score_dataset,
    scored_set,
)
from sedd_ops.workspace.session import Session
from sedd_ops.workspace.settings import ScreeningSettings

EMBEDDINGS_FILE = "embeddings/embeddings.parquet"
OUTPUT_FORMAT = 1
PLOTTED_FRAMES = 2000


class _Floor(BaseModel):
    reference_version: str
    gap: Gap | None


def current_row(session: Session, name: str) -> Row:
    """A dataset's row under the current model and reference, scored again if it is outdated."""
    record, role = score_dataset(session, name), session.datasets[name].role
    row = Row(
        name,
        role,
        account=None if record.error else record.account,
        verdict=stored_verdict(session, name),
    )
    if problem := record.problem or record.score_error:
        has_failed = record.problem or role == "candidate"
        return replace(
            row, status="failed" if has_failed else "unscored", notes=(named(name, problem),)
        )
    row = replace(row, gap=Gap.from_dict(record.gap or {}), notes=record.notes)
    if record.expired:
        note = "Its files have expired: it is scored from the cache."
        return replace(row, status="expired", notes=(*row.notes, note))
    return row


def page_path(name: str) -> str:
    return f"reports/datasets/{slug(name)}.html"


def publish_dataset(session: Session, name: str) -> Row:
    row, provenance = current_row(session, name), current_provenance(session)
    source = redact(session.datasets[name].model_dump_json(exclude_defaults=True))
    provenance = replace(provenance, details=provenance.details | {"Dataset settings": source})
    key = fingerprint(row.as_dict(), session.folder(name).record.frames_key, provenance)
    if not session.output.is_current(group := f"dataset {name}", key):
        from sedd_ops.reports.dataset_page import dataset_report

        embedded = scored_set(session, name) if row.gap else None
        reference, pictures = current_reference(session), _pictures(session)
        files = dataset_report(row, embedded, reference, provenance, pictures)
        session.output.publish(group, key, under_reports(files))
    return row


def publish_embeddings(session: Session) -> None:
    """One file, replaced in one step, so that no reader can meet two model versions."""
    paths = {name: embed_dataset(session, name) for name in _seen(session)}
    key = fingerprint({name: path.name for name, path in paths.items() if path})
    if session.output.is_current("embeddings", key):
        return
    schema = EMBEDDINGS.to_frame().to_arrow().schema
    schema = schema.with_metadata({"sedd_format": str(OUTPUT_FORMAT)})
    with (
        session.output.publishing("embeddings", key, EMBEDDINGS_FILE) as scratch,
        pq.ParquetWriter(scratch, schema, use_dictionary=False, compression="lz4") as writer,
    ):
        for name in filter(paths.get, paths):
            writer.write_table(read_embeddings(session, name).to_arrow().cast(schema))


def publish_benchmark(session: Session) -> Results:
    """Bring every row and page to the current model and reference, then show them together."""
    provenance = current_provenance(session)
    rows = tuple(publish_dataset(session, name) for name in _seen(session))
    publish_embeddings(session)
    history = extend_history(session, rows, provenance)
    history = history.filter(history["dataset"].is_in([row.name for row in rows]))
    screenings = _screenings(session)
    key = fingerprint(
        [(row.as_dict(), session.folder(row.name).record.frames_key) for row in rows],
        [screening.as_dict() for screening in screenings],
        table_fingerprint(history),
        provenance,
    )
    if not session.output.is_current("benchmark", key):
        from sedd_ops.reports.benchmark_page import benchmark_report

        sets = [scored_set(session, row.name).sample(PLOTTED_FRAMES) for row in rows if row.gap]
        reference, pictures = current_reference(session), _pictures(session)
        files = benchmark_report(rows, sets, reference, provenance, history, pictures, screenings)
        history.drop("score_key").write_parquet(table := io.BytesIO())
        files["history.parquet"] = table.getvalue()
        session.output.publish("benchmark", key, under_reports(files))
    session.output.withdraw_pages_except({row.name for row in rows})
    for row in rows:
        folder = session.folder(row.name)
        folder.update(published_stamp=folder.record.listed_stamp)
    return Results(
        provenance,
        rows,
        _floor(session),
        screenings=screenings,
        report=session.output.address(INDEX_PAGE),
        decoded_frames=session.decoded_frames,
    )


def screen_datasets(session: Session, wanted: ScreeningSettings) -> Screening:
    names = list(wanted.datasets)
    if wanted.by and len(names) > 1:
        raise SeddError(f"Screening by {wanted.by} divides one dataset: name only that one.")
    if wanted.baseline and not wanted.by and wanted.baseline not in names:
        names.append(wanted.baseline)
    for name in names:
        session.require_known(name)
        require_usable(session, name)
    sets = [scored_set(session, name) for name in names]
    variants = split_by(sets[0], wanted.by) if wanted.by else sets
    return screen(variants, current_reference(session), baseline=wanted.baseline)


def _screenings(session: Session) -> tuple[Screening, ...]:
    screenings = []
    for wanted in session.settings.screenings:
        try:
            screenings.append(screen_datasets(session, wanted))
        except SeddError as error:
            say(f"A screening is left out. {error}")
    return tuple(screenings)


def _seen(session: Session) -> Sequence[str]:
    """Datasets that no refresh has looked at yet stay off the benchmark."""
    records = (session.folder(name).record for name in session.datasets)
    return [record.name for record in records if record.listing_key or record.error]


def _floor(session: Session) -> Gap | None:
    path, current = session.home.state / "floor.json", reference_version(session)
    floor = read_record(path, _Floor)
    if floor is None or floor.reference_version != current:
        floor = _Floor(reference_version=current, gap=current_reference(session).floor)
        write_record(path, floor)
    return floor.gap


def current_provenance(session: Session) -> Provenance:
    model = session.current
    details = {
        "Recipe": model.recipe,
        "Model weights": model.id,
        "Frames trained on": f"{model.trained_frames:,}",
        "Reference": session.settings.model.frozen or ", ".join(session.named("reference")),
        "SEDD": version("sedd"),
    }
    return Provenance(model.version, reference_version(session), details)


def _pictures(session: Session) -> CachedPictures:
    seen = set(_seen(session))

    @cache
    def find(name: str) -> Dataset | None:
        is_at_hand = name in seen and not session.folder(name).record.error
        return load_dataset(session, name) if is_at_hand else None

    return CachedPictures(session.store, session.model, find)


def under_reports(files: dict[str, bytes]) -> dict[str, bytes]:
    return {f"reports/{path}": content for path, content in files.items()}
