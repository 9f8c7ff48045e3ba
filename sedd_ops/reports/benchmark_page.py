"""The benchmark: every dataset on one page, with the same figures as JSON and Parquet."""

from collections.abc import Sequence

import polars as pl

from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.reports.answers import benchmark_answer
from sedd_ops.reports.files import json_bytes, parquet_bytes, render
from sedd_ops.reports.history import history_chart, recent_scores
from sedd_ops.reports.pictures import Album, Pictures
from sedd_ops.reports.plots import Scale
from sedd_ops.reports.style_map import style_map
from sedd_ops.reports.tables import score_table
from sedd_ops.scoring.results import Results, ranked


def benchmark_report(
    results: Results,
    sets: Sequence[EmbeddedSet],
    reference: Reference,
    history: pl.DataFrame | None,
    pictures: Pictures,
) -> dict[str, bytes]:
    """The files, by their path in the reports folder. `sets` are those that the map shows."""
    rows, floor = ranked(results.all_rows), reference.floor
    provenance, screenings = results.provenance, results.screenings
    answer = benchmark_answer(rows, floor)
    real = {one.name for one in reference.sets} - {r.name for r in rows if r.role != "reference"}
    others = sorted((one for one in sets if one.name not in real), key=lambda one: one.name)
    chart, past = None, []
    if history is not None and len(history):
        scores = recent_scores(history, provenance)
        chart = history_chart(scores, floor)
        times = pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%SZ")
        past = (
            scores.drop("stretch", "frames_at", "score_key", strict=False)
            .with_columns(times)
            .to_dicts()
        )
    page = render(
        "benchmark.html",
        answer=answer,
        rows=rows,
        scale=Scale.for_rows(rows, floor),
        screenings=[
            (one, Scale.holding([(v.sedd1.value, v.sedd1.high) for v in one.ranking], floor))
            for one in screenings
        ],
        history=chart,
        clouds=style_map(others, reference, Album(pictures)),
        reference=reference,
        provenance=provenance,
    )
    figures = {
        "answer": " ".join(answer),
        "datasets": [row.as_dict() for row in rows],
        "screenings": [screening.as_dict() for screening in screenings],
        "history": past,
    }
    return {
        "index.html": page.encode(),
        "benchmark.json": json_bytes(provenance, floor, figures),
        "benchmark.parquet": parquet_bytes(provenance, score_table(rows)),
    }
