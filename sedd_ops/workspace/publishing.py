"""What the stages publish: a page per dataset, the embeddings, and the benchmark."""

import io
from collections.abc import Sequence
from itertools import chain

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.screening import Screening, screen, split_by
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.reports.benchmark_page import benchmark_report
from sedd_ops.reports.pictures import Pictures
from sedd_ops.scoring.embeddings import write_embeddings
from sedd_ops.scoring.results import Results
from sedd_ops.workspace.history import PRIVATE_COLUMNS
from sedd_ops.workspace.output import (
    EMBEDDINGS_FILE,
    INDEX_PAGE,
    Output,
    diagnosis_page_of,
    page_of,
)
from sedd_ops.workspace.records import DatasetFolder
from sedd_ops.workspace.settings import ScreeningSettings

# Past this many rows of batches, the older ones move to a file that landings leave alone.
MOST_OPEN_ROWS = 250_000
MOST_MAPPED = 10


def publish_embeddings(output: Output, folders: Sequence[DatasetFolder]) -> None:
    """Write the files whose datasets have changed. No reader can meet two model versions."""
    _seal_older_batches(folders)
    attributes = sorted({name for folder in folders for name in folder.record.attributes})
    parts: dict[str, list[DatasetFolder]] = {EMBEDDINGS_FILE: []}
    for folder in folders:
        number = folder.record.embeddings_part
        path = f"embeddings/earlier-{number:04}.parquet" if number else EMBEDDINGS_FILE
        parts.setdefault(path, []).append(folder)
    keys = {path: _key_of(part, attributes) for path, part in parts.items()}
    output.withdraw(
        path
        for path in output.published_under("embeddings")
        if path != EMBEDDINGS_FILE and output.key_of(path) != keys.get(path)
    )
    for path, part in parts.items():
        if output.key_of(path) == keys[path]:
            continue
        # After a landing, the file itself is quicker to read than all the tables that it holds.
        is_one_more = output.key_of(path) == _key_of(part[:-1], attributes)
        earlier = output.read_table(path) if is_one_more else None
        unread = part if earlier is None else part[-1:]
        tables = (folder.read("embeddings", folder.record.embeddings_key) for folder in unread)
        with output.publishing(path, keys[path]) as scratch:
            write_embeddings(
                scratch, chain([] if earlier is None else [earlier], tables), attributes
            )


def _key_of(part: Sequence[DatasetFolder], attributes: Sequence[str]) -> str:
    return fingerprint(attributes, [(one.name, one.record.embeddings_key) for one in part])


def _seal_older_batches(folders: Sequence[DatasetFolder]) -> None:
    batches = [one for one in folders if one.is_batch and not one.record.embeddings_part]
    if sum(one.record.account.kept for one in batches if one.record.account) > MOST_OPEN_ROWS:
        number = 1 + max(folder.record.embeddings_part for folder in folders)
        for folder in batches[:-1]:
            folder.update(embeddings_part=number)


def datasets_to_map(folders: Sequence[DatasetFolder]) -> list[DatasetFolder]:
    """Each series' latest build, and then the newest of the rest, as far as a map can show them."""
    oldest_first = [folder for folder in folders if folder.record.row and folder.record.row.gap]
    latest = {folder.series: folder for folder in oldest_first}
    oldest_first.sort(key=lambda folder: latest[folder.series] is folder)
    return [folder for folder in oldest_first if not folder.is_in_reference][-MOST_MAPPED:]


def publish_benchmark(
    output: Output,
    key: str,
    results: Results,
    sets: Sequence[EmbeddedSet],
    history: pl.DataFrame,
    *,
    reference: Reference,
    pictures: Pictures,
) -> None:
    history = history.drop(PRIVATE_COLUMNS)
    files = benchmark_report(results, sets, reference, history, pictures)
    table = io.BytesIO()
    history.write_parquet(table)
    output.publish(INDEX_PAGE, key, files | {"history.parquet": table.getvalue()})
    names = [row.name for row in results.rows]
    wanted = {page for name in names for page in (page_of(name), diagnosis_page_of(name))}
    pages = output.published_under("reports/datasets") + output.published_under("reports/diagnoses")
    output.withdraw(page for page in pages if page not in wanted)


def screened_names(wanted: ScreeningSettings) -> list[str]:
    if wanted.by and len(wanted.datasets) > 1:
        raise SeddError(f"Screening by {wanted.by} divides one dataset: name only that one.")
    baselines = [wanted.baseline] if wanted.baseline and not wanted.by else []
    return list(dict.fromkeys([*wanted.datasets, *baselines]))


def screen_sets(
    wanted: ScreeningSettings, sets: Sequence[EmbeddedSet], reference: Reference
) -> Screening:
    variants = split_by(sets[0], wanted.by) if wanted.by else sets
    return screen(variants, reference, baseline=wanted.baseline)
