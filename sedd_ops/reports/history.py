"""SEDD1 over time. A line joins only scores of one model and one reference."""

import io
from dataclasses import dataclass

import numpy as np
import polars as pl
from markupsafe import Markup

from sedd_ops.gap.score import Gap
from sedd_ops.reports.marks import COLOURS, Mark, mark
from sedd_ops.scoring.results import Provenance

MOST_SCORES = 1500
GREY = "#aab1b9"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sedd",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
}


@dataclass(frozen=True)
class HistoryChart:
    svg: Markup  # holds no user's text: names are in `legend`
    legend: dict[str, Mark]
    unnamed: int  # datasets drawn in grey
    has_outdated: bool


def recent_scores(history: pl.DataFrame, provenance: Provenance) -> pl.DataFrame:
    """Adds `stretch`, a dataset's run of comparable scores; `current`; and `frames_at`.

    A new model scores everything again at once, so a score is placed at the time its frames came.
    """
    stretch = pl.struct("model_version", "reference_version").rle_id()
    frames_at = (
        pl.when(pl.int_range(pl.len()) == 0)
        .then("landed_at")
        .when(stretch.diff() == 0)
        .then("scored_at")
        .forward_fill()
    )
    return (
        history.filter(pl.col("sedd1").is_not_null(), pl.col("role") != "reference")
        .sort("scored_at", "dataset")
        .with_columns(
            stretch=stretch.over("dataset"),
            frames_at=frames_at.over("dataset"),
            current=(pl.col("model_version") == provenance.model_version)
            & (pl.col("reference_version") == provenance.reference_version),
        )
        .tail(MOST_SCORES)
    )


def history_chart(scores: pl.DataFrame, floor: Gap | None) -> HistoryChart | None:
    """None while all the scores come from one refresh."""
    if not len(scores) or np.ptp(scores["scored_at"].to_numpy()) < np.timedelta64(1, "s"):
        return None
    import matplotlib.dates
    from matplotlib.figure import Figure

    latest = (
        scores.sort("frames_at", maintain_order=True)["dataset"]
        .reverse()
        .unique(maintain_order=True)
    )
    legend = {name: mark(i) for i, name in enumerate(latest.head(len(COLOURS)).sort())}
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(7.2, 3))
        axes = figure.add_axes((0.1, 0.18, 0.87, 0.78))
        if floor:
            axes.axhspan(0, floor.sedd1_interval[1], color="#dfe5ea", linewidth=0)
        for named, part in _stretches(scores, legend):
            colour, current = named.colour if named else GREY, part["current"][0]
            times = part["frames_at"].to_numpy()
            axes.plot(
                times,
                part["sedd1"].to_numpy(),
                color=colour,
                marker=named.shape if named else ".",
                markerfacecolor=colour if current else "white",
                linestyle=("-" if current else ":") if named else "",
            )
            if named and current:
                axes.vlines(times, part["sedd1_low"], part["sedd1_high"], color=colour, alpha=0.35)
        ticks = matplotlib.dates.AutoDateLocator(minticks=2, maxticks=6)
        axes.xaxis.set_major_locator(ticks)
        axes.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(ticks))
        axes.set_ylim(bottom=0)
        content = io.StringIO()
        figure.savefig(
            content, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
        )
    svg = content.getvalue()
    return HistoryChart(
        svg=Markup(svg[svg.index("<svg") :]),
        legend=legend,
        unnamed=len(latest) - len(legend),
        has_outdated=not scores["current"].all(),
    )


def _stretches(
    scores: pl.DataFrame, legend: dict[str, Mark]
) -> list[tuple[Mark | None, pl.DataFrame]]:
    """What is drawn in one stroke, from back to front. Unnamed datasets are loose grey dots."""
    named = pl.col("dataset").is_in(list(legend))
    return [(None, part) for part in scores.filter(~named).partition_by("current")] + [
        (legend[part["dataset"][0]], part)
        for part in scores.filter(named).partition_by("dataset", "stretch")
    ]
