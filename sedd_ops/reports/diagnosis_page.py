"""The diagnosis as a page and as data."""

import base64
import json
from typing import Any

import numpy as np
import polars as pl
import simplejpeg

from sedd_ops.base.names import slug
from sedd_ops.diagnosis.findings import Diagnosis
from sedd_ops.gap.reference import Reference
from sedd_ops.reports.files import json_bytes, parquet_bytes, render
from sedd_ops.scoring.results import Provenance

_COLUMNS: dict[str, Any] = {
    "name": pl.String,
    "advice": pl.String,
    "strength": pl.List(pl.Float64),
    "sedd1_before": pl.Float64,
    "sedd1_after": pl.Float64,
    "gain": pl.Float64,
    "gain_interval": pl.List(pl.Float64),
    "share_closed": pl.Float64,
    "recommended": pl.Boolean,
    "parameters": pl.String,  # as JSON, since each fix has its own
}


def diagnosis_path(name: str) -> str:
    return f"diagnoses/{slug(name)}.html"


def diagnosis_report(
    diagnosis: Diagnosis, reference: Reference, provenance: Provenance
) -> dict[str, bytes]:
    stem = diagnosis_path(diagnosis.name).removesuffix(".html")
    page = render(
        "diagnosis.html",
        diagnosis=diagnosis,
        answer=diagnosis.sentences,
        reference=reference,
        provenance=provenance,
        url=_data_url,
    )
    rows = [
        trial.as_dict()
        | {"recommended": not trial.objection, "parameters": json.dumps(trial.parameters)}
        for trial in (*diagnosis.fixes, *diagnosis.others)
    ]
    files = {
        f"{stem}.html": page.encode(),
        f"{stem}.json": json_bytes(provenance, reference.floor, diagnosis.as_dict()),
        f"{stem}.parquet": parquet_bytes(provenance, pl.DataFrame(rows, _COLUMNS)),
    }
    if diagnosis.lut:
        files[f"{stem}.cube"] = diagnosis.lut.cube
    return files


def _data_url(pixels: np.ndarray) -> str:
    content = simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality=95)
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
