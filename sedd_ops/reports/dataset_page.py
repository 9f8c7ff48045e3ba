"""One dataset: how far from real it is and where, with the same figures as JSON and Parquet."""

from dataclasses import asdict

import polars as pl

from sedd_ops.base.names import slug
from sedd_ops.gap import breakdown
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.reports.answers import dataset_answer, tally_frames, where_it_lies
from sedd_ops.reports.files import json_bytes, parquet_bytes, render
from sedd_ops.reports.heat import pooled_heat
from sedd_ops.reports.least_real import differing_pairs, least_real, real_crops
from sedd_ops.reports.pictures import Album, Pictures, evenly
from sedd_ops.reports.plots import Scale
from sedd_ops.reports.style_map import style_map
from sedd_ops.reports.tables import score_table
from sedd_ops.scoring.results import Provenance, Row

MOST_NIGHT_FRAMES = 48
MOST_PAIRS = 3


def dataset_report(
    row: Row,
    embedded: EmbeddedSet | None,
    reference: Reference,
    provenance: Provenance,
    pictures: Pictures,
    *,
    has_diagnosis: bool = False,
) -> dict[str, bytes]:
    """The files, by their path in the reports folder. Without a score the page says why."""
    scored = embedded if row.gap and embedded else None
    # A reference set is part of the yardstick, so its groups have no gap of their own.
    judged = scored if row.role != "reference" else None
    groups = breakdown.break_down(judged, reference) if judged else breakdown.SCHEMA.to_frame()
    alike = breakdown.like_for_like(judged, reference) if judged else None
    answer = dataset_answer(row, reference.floor) + where_it_lies(row.gap, groups, alike)
    real = real_crops(reference, pictures) if judged else None
    heat = None
    if judged:
        heat = pooled_heat(judged, reference, [one.crops for one in real or ()], pictures)

    # In order of importance, since the album stops when the page is full.
    album = Album(pictures)
    pairs = differing_pairs(row.verdict, album, MOST_PAIRS)
    worst = least_real(scored, reference, pictures, album, real) if scored else []
    night = pictures.dropped_as_night(row.name)
    sheet = album.thumbnails(row.name, [night[i] for i in evenly(len(night), MOST_NIGHT_FRAMES)])
    clouds = style_map([judged], reference, album) if judged else []

    parts = [score_table([row]).drop("dataset").with_columns(by=pl.lit("all")), groups]
    if alike:
        overall = ("like for like", None, alike.frames, alike.sedd1.value, *alike.sedd1.interval)
        parts += [pl.DataFrame([overall], breakdown.SCHEMA, orient="row"), alike.conditions]
    table = pl.concat(parts, how="diagonal").with_columns(dataset=pl.lit(row.name))
    drawn = table.group_by("by").head(breakdown.MOST_INTERVALS).drop_nulls("sedd1")
    page = render(
        "dataset.html",
        answer=answer,
        row=row,
        has_diagnosis=has_diagnosis,
        scale=Scale.for_rows([row], reference.floor),
        groups=[part.to_dicts() for part in groups.partition_by("by")],
        group_scale=Scale.holding(drawn.select("sedd1", "sedd1_high").rows(), reference.floor),
        most_groups=breakdown.MOST_INTERVALS,
        alike=alike,
        pairs=pairs,
        worst=worst,
        tally=tally_frames(row),
        heat=heat,
        clouds=clouds,
        night=len(night),
        sheet=sheet,
        reference=reference,
        provenance=provenance,
    )
    figures = row.as_dict() | {
        "answer": " ".join(answer),
        "groups": groups.to_dicts(),
        "like_for_like": alike
        and {
            "frames": alike.frames,
            "sedd1": alike.sedd1.value,
            "sedd1_interval": alike.sedd1.interval,
            "conditions": alike.conditions.drop("by").to_dicts(),
        },
        "least_real": [frame.as_dict() for frame in worst],
        "heat": heat and asdict(heat),
    }
    path = f"datasets/{slug(row.name)}"
    leading = ("dataset", "by", "value")
    return {
        f"{path}.html": page.encode(),
        f"{path}.json": json_bytes(provenance, reference.floor, figures),
        f"{path}.parquet": parquet_bytes(provenance, table.select(*leading, pl.exclude(leading))),
    }
