"""What tables V and VI report of a training: how tight real frames lie, and how far renders."""

from dataclasses import dataclass

import numpy as np

from sedd_ops.base.errors import SeddError
from sedd_ops.base.progress import say
from sedd_ops.experiments.bench import Bench, cap_sentence
from sedd_ops.experiments.retraining import TRAINING_BUDGET, Retraining
from sedd_ops.gap.distances import distances_to
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.score import estimate_sedd1
from sedd_ops.gap.sets import FEWEST_FRAMES
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.sample import capped


@dataclass(frozen=True)
class Outcome:
    temperature: float
    center_weight: float
    variance: float
    distance: float  # SEDD1, averaged over the synthetic datasets

    @property
    def figures(self) -> dict[str, float | None]:
        """Shrinking all embeddings would lower the variance, but leaves `separation` as it is."""
        separation = self.distance / self.variance if self.variance else None
        return {"variance": self.variance, "distance": self.distance, "separation": separation}


class LossTrials:
    """Trainings that differ in their losses alone: the frames and the seed are the same."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        real = bench.having("reference")
        renders = [subject for subject in bench.subjects if subject.known_origin == "synthetic"]
        renders = bench.having("training") or renders
        cap = bench.cap(TRAINING_BUDGET[bench.recipe.recipe], len(real) + len(renders))
        held_real = [capped(s.held_out, cap) for s in real if len(s.held_out.frames)]
        held = [capped(s.held_out, cap) for s in renders if len(s.held_out.frames) >= FEWEST_FRAMES]
        if not held or not held_real:
            raise SeddError(
                "This study trains on real and synthetic frames and needs "
                f"{FEWEST_FRAMES} more of each to score: add a reference, and a larger synthetic "
                "dataset with `sedd add NAME LOCATION --role training`."
            )
        self._retraining = Retraining(real, renders, cap, held_real, held)

    def run(self, **changes: float) -> Outcome:
        said = ", ".join(f"{name} = {value:g}" for name, value in changes.items())
        say(f"Training with {said or 'both losses'}")
        found = self._retraining.run(self._recipe.model_copy(update=changes), self._bench.store)
        gaps = [estimate_sedd1(one, found.reference).value for one in found.sets]
        temperature, weight = np.array(
            [found.settings[k] for k in ("temperature", "center_weight")]
        )
        spread = variance(found.reference)
        return Outcome(float(temperature), float(weight), spread, float(np.mean(gaps)))

    @property
    def sentences(self) -> list[str]:
        real, renders = (
            ", ".join(subject.name for subject in side)
            for side in (self._retraining.real, self._retraining.synthetic)
        )
        return [
            f"Each row trains the {self._recipe.recipe} recipe from scratch with seed "
            f"{self._recipe.seed}, on {real} against {renders}, and scores their held-out frames.",
            cap_sentence(self._retraining.cap),
        ]

    @property
    def _recipe(self) -> Recipe:
        """With both losses on, even where the workspace has switched one off."""
        recipe = self._bench.recipe
        return recipe.model_copy(update={k: None for k, v in recipe.overrides.items() if v == 0})


def variance(reference: Reference) -> float:
    """The paper's "variance": the mean distance of real frames to their centre."""
    spreads = [distances_to(real.embeddings, reference.centre).mean() for real in reference.sets]
    return float(np.mean(spreads))
