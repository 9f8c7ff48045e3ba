"""`sedd validate`: can the gap be trusted on datasets that a model has never seen?"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.progress import say
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.sets import FEWEST_FRAMES
from sedd_ops.studies.checks import Check, Evidence, run_checks
from sedd_ops.studies.folds import Fold, Subject, plan_folds, settle_subjects
from sedd_ops.studies.trials import Response, Trial
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.sample import AUGMENTED_FRAMES, capped
from sedd_ops.training.train import train

# The most frames of a dataset that a fold trains on and scores. The paper's recipe reads pixels
# and runs the trunk again in every fold, which allows it fewer.
TRAINING_FRAMES = {"default": AUGMENTED_FRAMES, "paper": 16}
SCORED_FRAMES = {"default": 200, "paper": 32}
CURRENT = "current"


@dataclass(frozen=True)
class Validation:
    checks: list[Check]
    evidence: dict[str, Evidence]  # by recipe
    notes: list[str]

    @property
    def metrics(self) -> dict[str, float]:
        return {f"{c.recipe}.{c.name}": c.value for c in self.checks if c.value is not None}

    @property
    def files(self) -> dict[str, bytes]:
        from sedd_ops.studies.validation_plot import validation_png

        return {"validation.png": validation_png(self.evidence)}

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def validate(
    subjects: Sequence[Subject],
    *,
    recipe: Recipe,
    store: FeatureStore,
    with_paper: bool = True,
    model: StyleModel | None = None,
) -> Validation:
    """Retrain with each family left out in turn, and hold the gaps against the targets.

    A `model` in use is checked as well, as "current", on all but order accuracy: nothing says
    which families the starter that it came from has seen.
    """
    subjects, notes = settle_subjects(subjects)
    evidence = {}
    if model:
        evidence[CURRENT] = _examine_model(model, subjects, store)
        notes.append("The current model's figures flatter it on footage that the starter saw.")
    if folds := plan_folds(subjects):
        # The starter may have seen a family that a fold leaves out.
        recipe = recipe.model_copy(update={"start": "scratch"})
        evidence[recipe.recipe] = _cross_validate(folds, recipe, store)
        if with_paper and recipe.recipe != "paper":
            # One fold a synthetic family is what this slow recipe can do in minutes.
            few = [fold for fold in folds if fold.reference == folds[0].reference]
            paper = Recipe(recipe="paper", seed=recipe.seed, start="scratch")
            evidence["paper"] = _cross_validate(few, paper, store)
            notes.append(f"The paper's recipe runs {len(few)} of the folds, on fewer frames.")
        notes.append(f"Each of the {len(folds)} folds trains from scratch, without the starter.")
    else:
        notes.append(
            "No family can be left out: that needs a reference and two synthetic families."
        )
    evidence = evidence or {recipe.recipe: Evidence([], [])}
    checks = [
        check
        for name, found in evidence.items()
        for check in run_checks(name, found)
        if (name, check.name) != (CURRENT, "order_accuracy")
    ]
    return Validation(checks, evidence, notes)


def _cross_validate(folds: Sequence[Fold], recipe: Recipe, store: FeatureStore) -> Evidence:
    scores = []
    responses: dict[tuple[str, bool], Response] = {}  # each dataset once unseen and once trained on
    for number, fold in enumerate(folds, 1):
        say(f"{recipe.recipe}, fold {number} of {len(folds)}: without {', '.join(fold.left_out)}")
        model = _train_fold(fold, recipe, store)
        cases = [(s, s.dataset, False) for s in fold.unseen]
        cases += [(s, s.held_out, True) for s in fold.renders if len(s.training_part.frames)]
        with TemporaryDirectory() as folder:
            # What a fold's own trunk extracts is of no later use, so it stays out of the cache.
            is_tuned = model.featurizer.id != store.featurizer.id
            cache = (
                FeatureStore(Path(folder), model.featurizer, store.compute) if is_tuned else store
            )
            reference = [s.held_out for s in fold.reference]
            trial = Trial(model, cache, reference, SCORED_FRAMES[recipe.recipe])
            real, synthetic = (
                [s.dataset for s in fold.unseen if s.origin == origin]
                for origin in ("real", "synthetic")
            )
            scores.append(trial.scores(fold.left_out, real, synthetic))
            for subject, part, known in cases:
                if (subject.name, known) not in responses and len(part.frames) >= FEWEST_FRAMES:
                    response = trial.response(subject, part, trained_against=known)
                    responses[subject.name, known] = response
    return Evidence(scores, list(responses.values()))


def _train_fold(fold: Fold, recipe: Recipe, store: FeatureStore) -> StyleModel:
    real, synthetic = (
        [capped(subject.training_part, TRAINING_FRAMES[recipe.recipe]) for subject in side]
        for side in (fold.reference, fold.renders)
    )
    return train(real, synthetic, recipe=recipe, store=store).model


def _examine_model(model: StyleModel, subjects: Sequence[Subject], store: FeatureStore) -> Evidence:
    is_trained_on = pl.col("checksum").is_in(list(model.trained_on))
    parts: dict[Subject, Dataset] = {
        s: s.dataset.with_frames(s.dataset.frames.filter(~is_trained_on)) for s in subjects
    }
    reference = [part for subject, part in parts.items() if subject.role == "reference"]
    if not reference:
        raise SeddError("Validation needs real footage to measure to: add a reference dataset.")
    scored = {
        subject: part
        for subject, part in parts.items()
        if subject.role != "reference" and len(part.frames) >= FEWEST_FRAMES
    }
    real, synthetic = (
        [part for subject, part in scored.items() if subject.origin == origin]
        for origin in ("real", "synthetic")
    )
    trial = Trial(model, store, reference, SCORED_FRAMES["default"])
    responses = [
        trial.response(s, part, trained_against=len(part.frames) < len(s.dataset.frames))
        for s, part in scored.items()
    ]
    return Evidence([trial.scores((), real, synthetic)], responses)
