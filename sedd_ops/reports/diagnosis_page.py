"""The diagnosis as a page and as data."""

import base64

import numpy as np
import polars as pl
import simplejpeg

from sedd_ops.base.names import slug
from sedd_ops.diagnosis.findings import Diagnosis
from sedd_ops.gap.reference import Reference
from sedd_ops.reports.files import json_bytes, parquet_bytes, render
from sedd_ops.reports.inputs import Provenance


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
    trials = [trial.as_dict() | {"recommended": True} for trial in diagnosis.fixes]
    trials += [trial.as_dict() | {"recommended": False} for trial in diagnosis.others]
    return {
        f"{stem}.html": page.encode(),
        f"{stem}.json": json_bytes(provenance, reference.floor, diagnosis.as_dict()),
        f"{stem}.parquet": parquet_bytes(provenance, pl.DataFrame(trials or {"name": []})),
    }


def _data_url(pixels: np.ndarray) -> str:
    content = simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality=95)
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
