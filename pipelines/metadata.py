"""What the Dagster UI shows of each asset and materialization."""

import base64
from collections.abc import Mapping
from typing import Any

import dagster as dg

from sedd_ops.datasets.columns import Column
from sedd_ops.reports.plots import ranking_svg
from sedd_ops.reports.tables import score_table
from sedd_ops.scoring.results import Row, ranked
from sedd_ops.workspace.output import EMBEDDINGS_FILE, INDEX_PAGE, page_of
from sedd_ops.workspace.records import DatasetFolder, Stage
from sedd_ops.workspace.state import WorkspaceState

Metadata = dict[str, Any]
ROW_COUNT = "dagster/partition_row_count"
# The table holds the newest datasets only, so that an event's size does not grow with the past.
MOST_ROWS = 30
_DIGITS = 3


def schema(columns: Mapping[str, Column]) -> Metadata:
    described = [dg.TableColumn(name, str(c.dtype), c.description) for name, c in columns.items()]
    return {"dagster/column_schema": dg.TableSchema(described)}


def describe(state: WorkspaceState, stage: Stage, folder: DatasetFolder | None) -> Metadata:
    if folder is None:
        return _of_model(state) if stage == Stage.STYLE_MODEL else _of_benchmark(state)
    record, account = folder.record, folder.record.account
    if stage == Stage.RAW_FRAMES:
        return {
            ROW_COUNT: record.listed,
            "layout": record.layout,
            "left out unread": record.skipped,
            "files expired": record.expired,
        }
    if stage == Stage.FRAME_FEATURES or account is None:
        return {ROW_COUNT: record.listed, "frames decoded": record.decoded}
    if stage == Stage.DAY_FRAMES:
        counts = {name: getattr(account, name) for name in ("kept", "excluded", "drives", "sizes")}
        return {ROW_COUNT: record.listed, **counts, "splits": record.splits}
    if stage == Stage.EMBEDDINGS or record.row is None:
        file = dg.MetadataValue.path(state.output.address(EMBEDDINGS_FILE))
        return {ROW_COUNT: account.kept, "model_version": state.model.version, "file": file}
    return of_row(state, record.row)


def of_row(state: WorkspaceState, row: Row) -> Metadata:
    shown: Metadata = {"status": row.status, "series": row.series, "notes": " ".join(row.all_notes)}
    if row.gap:
        shown |= {name: getattr(row.gap, name) for name in ("sedd1", "sedd2", "frames", "drives")}
        shown |= {"sedd1_interval": [round(end, _DIGITS) for end in row.gap.sedd1_interval]}
        shown |= {part: round(size, _DIGITS) for part, size in row.gap.parts.items()}
    if row.verdict:
        shown |= {"verdict": row.verdict.outcome, "reason": row.verdict.reason}
    shown |= _versions(state) | {"report": link(state, page_of(row.name))}
    return {name: value for name, value in shown.items() if value not in (None, "")}


def link(state: WorkspaceState, path: str) -> dg.MetadataValue[Any]:
    kind = dg.MetadataValue.url if state.output.is_local else dg.MetadataValue.path
    return kind(state.output.link(path))


def _of_model(state: WorkspaceState) -> Metadata:
    model = state.model
    return _versions(state) | {
        "recipe": model.recipe,
        "starter": model.starter,
        "frames trained on": model.trained_frames,
        "kernel bandwidth": round(model.bandwidth, _DIGITS),
        "MLflow run": dg.MetadataValue.url(state.registry.run_url(model)),
    }


def _of_benchmark(state: WorkspaceState) -> Metadata:
    results = state.results()
    newest = sorted(state.listed, key=lambda one: one.is_in_reference)
    rows = ranked(folder.record.row for folder in newest[-MOST_ROWS:] if folder.record.row)
    columns = ["dataset", "role", "status", "verdict", "frames", "sedd1", "sedd1_low", "sedd1_high"]
    table = score_table(rows).select(*columns, "sedd2").to_dicts()
    records = [
        dg.TableRecord(
            {k: round(v, _DIGITS) if isinstance(v, float) else v for k, v in row.items()}
        )
        for row in table
    ]
    plot = base64.b64encode(ranking_svg(rows, results.floor).encode()).decode()
    return {
        "report": link(state, INDEX_PAGE),
        "dagster/row_count": len(results.rows),
        "scores": dg.MetadataValue.table(records, schema=_table_schema([*columns, "sedd2"])),
        "ranking": dg.MetadataValue.md(f"![SEDD1 by dataset](data:image/svg+xml;base64,{plot})"),
    } | _versions(state)


def _table_schema(names: list[str]) -> dg.TableSchema:
    kinds = {"frames": "int"} | {name: "float" for name in names if name.startswith("sedd")}
    return dg.TableSchema([dg.TableColumn(name, kinds.get(name, "string")) for name in names])


def _versions(state: WorkspaceState) -> Metadata:
    versions = {"model_version": state.model.version, "reference_version": state.reference_version}
    return versions | ({"model notice": state.model.notice} if state.model.notice else {})
