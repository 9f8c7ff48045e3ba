"""The studies' pictures. They show figures and names, never a frame."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from sedd_ops.reports.marks import COLOURS, mark

_ORIGINS = {
    "real": COLOURS[0],
    "synthetic": COLOURS[1],
    "neural": COLOURS[2],
    "enhanced": COLOURS[3],
    "own drives": "black",
}
_NO_ORIGIN = "#7d858e"


def bars_png(table: pl.DataFrame, label: str, columns: Sequence[str]) -> bytes:
    """A panel for each column and a bar for each row, coloured by origin where there is one."""
    figure, panels = _panels(columns, width=2.2, height=1.1 + 0.26 * len(table), sharey=True)
    origins = table["origin"].to_list() if "origin" in table else [""] * len(table)
    colours = [_ORIGINS.get(origin, _NO_ORIGIN) for origin in origins]
    rows = range(len(table))
    for column, axes in zip(columns, panels, strict=True):
        axes.barh(rows, table[column].cast(pl.Float64).to_numpy(), color=colours)
        if f"{column}_low" in table:
            axes.hlines(rows, table[f"{column}_low"], table[f"{column}_high"], color="black")
    panels[0].set_yticks(rows, table[label], parse_math=False)
    panels[0].invert_yaxis()
    _name_origins(figure, origins)
    return _png(figure)


def lines_png(table: pl.DataFrame, across: str, series: str, columns: Sequence[str]) -> bytes:
    """A panel for each column, with a line for each value of `series`."""
    figure, panels = _panels(columns, width=2.6, height=2.8)
    for column, axes in zip(columns, panels, strict=True):
        for number, rows in enumerate(table.partition_by(series)):
            look, values = mark(number), rows[column].cast(pl.Float64).to_numpy()
            name = f"{series} {rows[series][0]:g}"
            axes.plot(rows[across], values, color=look.colour, marker=look.shape, label=name)
        axes.set(xlabel=across, xticks=table[across].unique().sort())
    figure.legend(handles=panels[0].lines, loc="outside lower center", ncols=3, frameon=False)
    return _png(figure)


def maps_png(places: Mapping[str, np.ndarray], datasets: pl.Series) -> bytes:
    """A panel for each map of (frames, 2) places, with a mark for each dataset."""
    figure, panels = _panels(list(places), width=2.6, height=3.3)
    names = datasets.unique(maintain_order=True).to_list()
    for points, axes in zip(places.values(), panels, strict=True):
        for number, name in enumerate(names):
            look, (x, y) = mark(number), points[(datasets == name).to_numpy()].T
            axes.scatter(x, y, s=14, color=look.colour, marker=look.shape, linewidths=0)
        axes.set(xticks=[], yticks=[])
    legend = figure.legend(
        panels[0].collections, names, loc="outside lower center", ncols=6, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return _png(figure)


def dots_png(panels: Mapping[str, pl.DataFrame]) -> bytes:
    """A panel for each table of `label`, `value` and `origin`, with a row of dots per label."""
    most_rows = max((table["label"].n_unique() for table in panels.values()), default=0)
    figure, all_axes = _panels(list(panels), width=4, height=1.4 + 0.24 * most_rows)
    for table, axes in zip(panels.values(), all_axes, strict=True):
        labels = table["label"].unique(maintain_order=True).to_list()
        rows = [labels.index(label) for label in table["label"]]
        colours = [_ORIGINS.get(origin, _NO_ORIGIN) for origin in table["origin"]]
        axes.scatter(table["value"], rows, s=18, color=colours, alpha=0.6, linewidths=0)
        axes.set_yticks(range(len(labels)), labels, parse_math=False)
        axes.set_xlim(left=0)
        axes.grid(axis="x", alpha=0.3)
        axes.invert_yaxis()
    _name_origins(figure, [origin for table in panels.values() for origin in table["origin"]])
    return _png(figure)


def _name_origins(figure: Figure, origins: Sequence[str]) -> None:
    keys = [Patch(color=colour, label=name) for name, colour in _ORIGINS.items() if name in origins]
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)


def _panels(
    titles: Sequence[str], *, width: float, height: float, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(1.5 + width * len(titles), height), layout="constrained")
    panels = list(figure.subplots(1, len(titles), sharey=sharey, squeeze=False)[0])
    for title, axes in zip(titles, panels, strict=True):
        axes.set_title(title, loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=90)
    return content.getvalue()
