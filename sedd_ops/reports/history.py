"""SEDD1 over time. A line joins only scores of one model and one reference."""

import io
from dataclasses import dataclass

import polars as pl
from markupsafe import Markup

from sedd_ops.gap.score import Gap
from sedd_ops.reports.inputs import Provenance
from sedd_ops.reports.marks import COLOURS, Mark, mark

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
    """With `stretch`, which numbers a dataset's runs of comparable scores, and `current`."""
    return (
        history.filter(pl.col("sedd1").is_not_null(), pl.col("role") != "reference")
        .sort("scored_at", "dataset")
        .tail(MOST_SCORES)
        .with_columns(
            stretch=pl.struct("model_version", "reference_version").rle_id().over("dataset"),
            current=(pl.col("model_version") == provenance.model_version)
            & (pl.col("reference_version") == provenance.reference_version),
        )
    )


def history_chart(scores: pl.DataFrame, floor: Gap | None) -> HistoryChart | None:
    """None until scores were taken at more than one time."""
    if scores["scored_at"].n_unique() < 2:
        return None
    import matplotlib.dates
    from matplotlib.figure import Figure

    latest = scores["dataset"].reverse().unique(maintain_order=True)
    legend = {name: mark(i) for i, name in enumerate(latest.head(len(COLOURS)).sort())}
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(7.2, 3))
        axes = figure.add_axes((0.1, 0.18, 0.87, 0.78))
        if floor:
            axes.axhspan(0, floor.sedd1_interval[1], color="#dfe5ea", linewidth=0)
        for part in scores.partition_by("dataset", "stretch"):
            named, current = legend.get(part["dataset"][0]), part["current"][0]
            colour, times = named.colour if named else GREY, part["scored_at"].to_numpy()
            axes.plot(
                times,
                part["sedd1"].to_numpy(),
                color=colour,
                marker=named.shape if named else ".",
                markerfacecolor=colour if current else "white",
                linestyle="-" if current else ":",
                zorder=3 if named else 2,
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
