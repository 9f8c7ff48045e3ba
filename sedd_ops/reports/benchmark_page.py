"""The benchmark: every dataset on one page, with the same figures as JSON and Parquet."""

from collections.abc import Sequence

import polars as pl

from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.reports.answers import benchmark_answer, tally_frames
from sedd_ops.reports.files import json_bytes, parquet_bytes, render
from sedd_ops.reports.least_real import differing_pairs
from sedd_ops.reports.pictures import Album, Pictures
from sedd_ops.reports.plots import Scale
from sedd_ops.reports.style_map import style_map
from sedd_ops.reports.tables import score_table
from sedd_ops.reports.trends import find_trends, latest_builds, scores_in_time
from sedd_ops.scoring.results import Results, ranked

MOST_SCORES = 1500  # of the history, in the JSON
MOST_SERIES = 40
MOST_ROWS = 1500  # the newest, so that the page stays small; the files hold all
UNFOLDED_ROWS = 25


def benchmark_report(
    results: Results,
    sets: Sequence[EmbeddedSet],
    reference: Reference,
    history: pl.DataFrame | None,
    pictures: Pictures,
) -> dict[str, bytes]:
    """The files, by their path in the reports folder. `sets` are those that the map shows."""
    rows, floor, provenance = ranked(results.all_rows), reference.floor, results.provenance
    latest = latest_builds(results.all_rows)
    answer = benchmark_answer(latest, floor)
    # What needs attention comes first, and otherwise what is newest.
    latest.sort(key=lambda row: not (row.verdict and row.verdict.outcome == "fail"))
    trends, past = [], []
    if history is not None:
        scores = scores_in_time(history, provenance)
        trends = find_trends(latest[:MOST_SERIES], scores, floor)
        times = pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%SZ")
        past = scores.tail(MOST_SCORES).with_columns(times).to_dicts()

    album = Album(pictures)
    failed = latest[0].verdict if latest else None
    pairs = differing_pairs(failed, album, most=1)
    real = {one.name for one in reference.sets} - {r.name for r in rows if r.role != "reference"}
    others = sorted((one for one in sets if one.name not in real), key=lambda one: one.name)
    accounted = [row for row in rows if row.role == "reference"] + latest[:MOST_SERIES]
    listed = {row.name for row in (*accounted, *results.all_rows[-MOST_ROWS:])}
    page = render(
        "benchmark.html",
        answer=answer,
        pairs=pairs,
        # Single builds that no gate judges would only repeat the ranking.
        trends=trends if any(one.points[1:] or one.latest.verdict for one in trends) else [],
        more_series=max(len(latest) - MOST_SERIES, 0),
        rows=[row for row in rows if row.name in listed],
        more_rows=len(rows) - len(listed),
        unfolded=UNFOLDED_ROWS,
        scale=Scale.for_rows(rows, floor),
        screenings=[
            (one, Scale.holding([(v.sedd1.value, v.sedd1.high) for v in one.ranking], floor))
            for one in results.screenings
        ],
        clouds=style_map(others, reference, album),
        tallies={row.name: tally_frames(row) for row in accounted if row.account},
        reference=reference,
        provenance=provenance,
    )
    figures = {
        "answer": " ".join(answer),
        "series": [
            {
                "name": trend.series,
                "latest": trend.latest.name,
                "steps": [step.after.name for step in trend.steps],
            }
            for trend in trends
        ],
        "datasets": [row.as_dict() for row in rows],
        "screenings": [screening.as_dict() for screening in results.screenings],
        "history": past,
    }
    return {
        "index.html": page.encode(),
        "benchmark.json": json_bytes(provenance, floor, figures),
        "benchmark.parquet": parquet_bytes(provenance, score_table(rows)),
    }
