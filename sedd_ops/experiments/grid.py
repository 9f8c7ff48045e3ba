"""Table VI: what do the temperature and the center loss's weight change?"""

import polars as pl

from sedd_ops.experiments.bench import Bench
from sedd_ops.experiments.figures import lines_png
from sedd_ops.experiments.losses import LossTrials
from sedd_ops.experiments.study import Study, metrics_of
from sedd_ops.gap.wording import figure

# Multiples of the recipe's own values. Of the paper's 0.015 and 0.5, they give its grid.
_TEMPERATURES = (2 / 3, 1, 2)
_CENTER_WEIGHTS = (0.4, 1, 2)
_AXES = ("temperature", "center_weight")


def run(bench: Bench) -> Study:
    trials = LossTrials(bench)
    own = trials.run()
    rows = []
    for warmer in _TEMPERATURES:
        for heavier in _CENTER_WEIGHTS:
            values = (warmer * own.temperature, heavier * own.center_weight)
            cell = {axis: float(f"{value:.3g}") for axis, value in zip(_AXES, values, strict=True)}
            outcome = own if warmer == heavier == 1 else trials.run(**cell)
            rows.append(cell | outcome.figures)
    table = pl.DataFrame(rows)
    sentences = [*describe(table), *trials.sentences]
    picture = lines_png(table, *_AXES, ["variance", "distance", "separation"])
    return Study("grid", table, sentences, metrics_of(table, *_AXES), picture)


def describe(table: pl.DataFrame) -> list[str]:
    sentences = []
    for axis in _AXES:
        low, *_, high = table.group_by(axis).mean().sort(axis).to_dicts()
        sentences.append(
            f"From {axis} {low[axis]:g} to {high[axis]:g}, the variance goes from "
            f"{figure(low['variance'])} to {figure(high['variance'])} on average, and the distance "
            f"from {figure(low['distance'])} to {figure(high['distance'])}."
        )
    for best in table.drop_nulls().top_k(1, by="separation").to_dicts():
        sentences.append(
            f"Renders stand out most at temperature {best['temperature']:g} and center_weight "
            f"{best['center_weight']:g}: {figure(best['separation'])} times the variance."
        )
    return sentences
