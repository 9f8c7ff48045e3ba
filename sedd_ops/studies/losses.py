"""Tables V and VI: how the losses and their settings change what the paper's recipe learns."""

import logging
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.distances import distances_to
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import FEWEST_FRAMES
from sedd_ops.gap.wording import counted, figure, percent
from sedd_ops.studies.datasets import (
    HELD_OUT,
    StudyDataset,
    cap_sentence,
    frames_per_dataset,
    with_role,
)
from sedd_ops.studies.figures import bars_png, lines_png
from sedd_ops.studies.retraining import TRAINING_BUDGET, retrain
from sedd_ops.studies.study import Study, metrics_of
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.sample import capped

log = logging.getLogger(__name__)

_FIGURES = ("variance", "distance", "separation")
_TIE = 0.01
_BOTH = "both losses"
_LOSSES: dict[str, dict[str, float]] = {
    "contrastive only": {"center_weight": 0},
    "center only": {"contrastive_weight": 0},
    _BOTH: {},
}
# Multiples of the recipe's own values. Of the paper's 0.015 and 0.5, they give its grid.
_GRID = {"temperature": (2 / 3, 1, 2), "center_weight": (0.4, 1, 2)}


def study_ablation(
    datasets: Sequence[StudyDataset], recipe: Recipe, store: FeatureStore, max_frames: int | None
) -> Study:
    """Table V: does training need both losses?"""
    trainings = _Trainings(datasets, recipe, store, max_frames)
    rows = [{"losses": name, **trainings.run(changes)} for name, changes in _LOSSES.items()]
    table = pl.DataFrame(rows).select("losses", *_FIGURES)
    sentences = [*describe_ablation(table), *trainings.sentences]
    picture = bars_png(table, "losses", _FIGURES)
    return Study("ablation", table, sentences, metrics_of(table, "losses"), picture)


def study_grid(
    datasets: Sequence[StudyDataset], recipe: Recipe, store: FeatureStore, max_frames: int | None
) -> Study:
    """Table VI: what do the temperature and the center loss's weight change?"""
    trainings = _Trainings(datasets, recipe, store, max_frames)
    own = trainings.run({})
    rows = []
    for factors in product(*_GRID.values()):
        cell = {
            setting: float(f"{factor * own[setting]:.3g}")
            for setting, factor in zip(_GRID, factors, strict=True)
        }
        rows.append(own | cell if factors == (1, 1) else trainings.run(cell))
    table = pl.DataFrame(rows)
    sentences = [*describe_grid(table), *trainings.sentences]
    picture = lines_png(table, "temperature", "center_weight", _FIGURES)
    return Study("grid", table, sentences, metrics_of(table, *_GRID), picture)


class _Trainings:
    """Trainings that differ in their losses alone: the frames and the seed are the same."""

    def __init__(
        self,
        datasets: Sequence[StudyDataset],
        recipe: Recipe,
        store: FeatureStore,
        max_frames: int | None,
    ) -> None:
        real = with_role(datasets, "reference")
        renders = with_role(datasets, "training") or [one for one in datasets if one.is_rendered]
        budget = TRAINING_BUDGET["paper"]
        cap = frames_per_dataset(max_frames, budget=budget, datasets=len(real) + len(renders))
        self._real = [capped(one.split("train"), cap) for one in real]
        self._renders = [capped(one.split("train"), cap) for one in renders]
        self._measured_to = [capped(one.split(*HELD_OUT), cap) for one in real]
        held_out = [capped(one.split(*HELD_OUT), cap) for one in renders]
        self._scored = [part for part in held_out if len(part.frames) >= FEWEST_FRAMES]
        if not self._scored or not any(len(part.frames) for part in self._measured_to):
            raise SeddError(
                "This study trains on real and synthetic frames and needs "
                f"{FEWEST_FRAMES} more of each to score: add a reference, and a larger synthetic "
                "dataset with `sedd add NAME LOCATION --role training`."
            )
        if recipe.recipe != "paper":  # no other recipe has these losses
            recipe = Recipe(recipe="paper", seed=recipe.seed)
        # Both losses are on, even where the workspace has switched one off.
        switched_off = [name for name, value in recipe.overrides.items() if value == 0]
        self._recipe = recipe.model_copy(update=dict.fromkeys(switched_off))
        self._store, self._cap, self._updates = store, cap, 0

    @property
    def sentences(self) -> list[str]:
        """What the trainings so far had in common."""
        sides = (self._real, self._renders)
        real, renders = (", ".join(one.name for one in side) for side in sides)
        return [
            f"Each row trains the paper's recipe with seed {self._recipe.seed} for "
            f"{counted(self._updates, 'update')}, on {real} against {renders}, and scores their "
            "held-out frames.",
            cap_sentence(self._cap),
        ]

    def run(self, changes: dict[str, float]) -> dict[str, Any]:
        """Train with these settings changed, and return the grid's settings and the figures."""
        said = ", ".join(f"{name} = {value:g}" for name, value in changes.items())
        log.info("Training with %s", said or _BOTH)
        with retrain(
            self._real,
            self._renders,
            measured_to=self._measured_to,
            recipe=self._recipe.model_copy(update=changes),
            store=self._store,
        ) as retrained:
            yardstick = retrained.yardstick
            gaps = [yardstick.gap(yardstick.embed(part, retrained.store)) for part in self._scored]
        self._updates = retrained.updates
        spread = variance(yardstick.reference)
        distance = float(np.mean([gap.sedd1 for gap in gaps]))
        return {
            **{setting: retrained.settings[setting] for setting in _GRID},
            "variance": spread,
            "distance": distance,
            # Shrinking all embeddings would lower the variance, but leaves this as it is.
            "separation": distance / spread if spread else None,
        }


def variance(reference: Reference) -> float:
    """The paper's "variance": the mean distance of real frames to their centre."""
    spreads = [distances_to(real.embeddings, reference.centre).mean() for real in reference.sets]
    return float(np.mean(spreads))


def describe_ablation(table: pl.DataFrame) -> list[str]:
    variances = dict(table.sort("variance").select("losses", "variance").iter_rows())
    least = min(variances.values())
    tightest = [name for name, value in variances.items() if value <= (1 + _TIE) * least]
    tie = f" (within {percent(_TIE)} of each other)" if len(tightest) > 1 else ""
    agreement = "as in" if tightest == [_BOTH] else "unlike in"
    separations = table.drop_nulls().sort("separation", descending=True)
    ranking = ", ".join(f"{r['losses']} {figure(r['separation'])}" for r in separations.to_dicts())
    return [
        f"Real frames lie tightest with {' and '.join(tightest)}{tie}, {agreement} the paper, "
        f"where {_BOTH} beat either alone.",
        f"Renders' distance from real, in variances: {ranking or 'none, as the variance is 0'}.",
    ]


def describe_grid(table: pl.DataFrame) -> list[str]:
    sentences = []
    for axis in _GRID:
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
