"""Validation in one picture: a row of three panels for each recipe."""

import io
from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from sedd_ops.studies.changes import DAMAGE, LADDERS, SOFTENING
from sedd_ops.studies.checks import Evidence

_REAL, _SYNTHETIC = "#0072b2", "#d55e00"
_LADDER_COLOURS = ("#009e73", "#cc79a7", "#555555")


def validation_png(evidence: Mapping[str, Evidence]) -> bytes:
    figure = Figure(figsize=(13, 3.8 * len(evidence)), layout="constrained")
    rows = figure.subplots(len(evidence), 3, squeeze=False)
    for (recipe, found), axes in zip(evidence.items(), rows, strict=True):
        for draw, panel in zip((_draw_gaps, _draw_damage, _draw_builds), axes, strict=True):
            panel.set_title(f"{recipe}: {draw(panel, found)}", loc="left", fontsize=10)
            panel.spines[["top", "right"]].set_visible(False)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()


def _draw_gaps(axes: Axes, evidence: Evidence) -> str:
    real = [pair for fold in evidence.scores for pair in fold.real.items()]
    synthetic = [pair for fold in evidence.scores for pair in fold.synthetic.items()]
    names = list(dict.fromkeys(name for name, _ in real + synthetic))
    for label, gaps, colour in (("real", real, _REAL), ("synthetic", synthetic, _SYNTHETIC)):
        rows = [names.index(name) for name, _ in gaps]
        axes.scatter([gap.sedd1 for _, gap in gaps], rows, color=colour, alpha=0.7, label=label)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="SEDD1", xlim=(0, None))
    axes.legend(frameon=False, loc="upper left")
    return "gaps, one dot a fold"


def _draw_damage(axes: Axes, evidence: Evidence) -> str:
    kinds = [*SOFTENING, *DAMAGE]
    for response in evidence.responses:
        if response.is_synthetic and response.before:
            shares = [response.after[kind] / response.before for kind in kinds]
            axes.scatter(shares, kinds, color=_SYNTHETIC, alpha=0.6)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="gap after / gap before", xscale="log")
    axes.xaxis.set_major_locator(LogLocator(base=2))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    return "damaged renders"


def _draw_builds(axes: Axes, evidence: Evidence) -> str:
    renders = [response for response in evidence.responses if response.is_synthetic]
    for (kind, steps), colour in zip(LADDERS.items(), _LADDER_COLOURS, strict=True):
        for response in renders:
            gaps = [response.before, *(response.after[step] for step in steps)]
            axes.plot(gaps, color=colour, alpha=0.6)
        axes.plot([], color=colour, label=kind)
        axes.set(xlabel="step", ylabel="SEDD1", xticks=range(len(steps) + 1))
    axes.legend(frameon=False)
    return "builds made worse in steps"
