"""Turning a report's contents into bytes: HTML, JSON and Parquet."""

import io
from functools import cache
from typing import Any

import jinja2
import polars as pl
import pydantic_core

from sedd_ops.base.names import slug
from sedd_ops.gap import wording
from sedd_ops.gap.score import Gap
from sedd_ops.reports.answers import OTHER_CAMERAS, SIMULATORS, verdict_word
from sedd_ops.scoring.results import Provenance

FORMAT_VERSION = 1


def render(template: str, **context: object) -> str:
    return _templates().get_template(template).render(context)


def json_bytes(provenance: Provenance, floor: Gap | None, figures: dict[str, Any]) -> bytes:
    document = {
        "format_version": FORMAT_VERSION,
        "model_version": provenance.model_version,
        "model_notice": provenance.notice or None,
        "reference_version": provenance.reference_version,
        "details": provenance.details,
        "floor": floor and floor.as_dict(),
    }
    # With indents, the standard library's encoder takes seconds for a thousand builds.
    return pydantic_core.to_json(document | figures, indent=1, inf_nan_mode="null")


def parquet_bytes(provenance: Provenance, table: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    table.with_columns(
        model_version=pl.lit(provenance.model_version),
        reference_version=pl.lit(provenance.reference_version),
    ).write_parquet(content, metadata={"format_version": str(FORMAT_VERSION)})
    return content.getvalue()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sedd_ops.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=wording.figure,
        span=wording.span,
        percent=wording.percent,
        counted=wording.counted,
        slug=slug,
        verdict_word=verdict_word,
        commas="{:,}".format,
    )
    environment.globals.update(other_cameras=OTHER_CAMERAS, simulators=SIMULATORS)
    return environment
