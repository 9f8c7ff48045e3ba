"""What the Dagster UI shows of each materialization."""

import base64
from typing import Any

import dagster as dg
import polars as pl

from sedd_ops.reports.inputs import Row
from sedd_ops.scoring.results import Results
from sedd_ops.workspace.output import INDEX_PAGE
from sedd_ops.workspace.publishing import page_path
from sedd_ops.workspace.records import DatasetRecord, ModelRecord
from sedd_ops.workspace.session import Session

Metadata = dict[str, Any]
ROW_COUNT = "dagster/partition_row_count"


def columns(**descriptions: str) -> Metadata:
    """From `name="type: description"`."""
    parts = {name: text.split(": ", 1) for name, text in descriptions.items()}
    schema = dg.TableSchema(
        [dg.TableColumn(name, kind, text) for name, (kind, text) in parts.items()]
    )
    return {"dagster/column_schema": schema}


def of_listing(record: DatasetRecord) -> Metadata:
    if record.error:
        return {"failed": record.error}
    return {
        ROW_COUNT: record.listed,
        "layout": record.layout,
        "left out unread": record.skipped,
        "files expired": record.expired,
    }


def of_features(record: DatasetRecord, decoded: int) -> Metadata:
    return of_listing(record) | {"frames decoded in this run": decoded}


def of_frames(record: DatasetRecord) -> Metadata:
    account = record.account if record.account and not record.error else {"kept": 0}
    failure = {"failed": record.problem} if record.problem else {}
    return {ROW_COUNT: account["kept"], **account, "splits": record.splits, **failure}


def of_model(session: Session, model: ModelRecord) -> Metadata:
    return {
        "model_version": model.version,
        "recipe": model.recipe,
        "frames trained on": model.trained_frames,
        "kernel bandwidth": model.bandwidth,
        "MLflow run": dg.MetadataValue.url(session.registry.run_url(model)),
    }


def of_row(session: Session, row: Row) -> Metadata:
    values = row.as_dict() | {"model_version": session.current.version}
    shown = {key: value for key, value in values.items() if value not in (None, [])}
    return shown | {"report": _link(session, page_path(row.name))}


def of_benchmark(session: Session, results: Results) -> Metadata:
    from sedd_ops.reports.plots import ranking_svg

    table = results.table.drop("sedd1_interval").with_columns(pl.selectors.float().round(4))
    plot = base64.b64encode(ranking_svg(results.rows, results.floor).encode()).decode()
    return {
        "dagster/row_count": len(table),
        "ranking": dg.MetadataValue.md(f"![SEDD1 by dataset](data:image/svg+xml;base64,{plot})"),
        "scores": dg.MetadataValue.table([dg.TableRecord(row) for row in table.to_dicts()]),
        "reference_version": results.provenance.reference_version,
        "report": _link(session, INDEX_PAGE),
    } | of_model(session, session.current)


def _link(session: Session, path: str) -> dg.MetadataValue[Any]:
    if not session.output.is_local:
        return dg.MetadataValue.path(session.output.address(path))
    return dg.MetadataValue.url(session.home.url("reports") + path.removeprefix("reports"))
