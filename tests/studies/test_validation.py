import json

import polars as pl

from sedd_ops.studies import validation
from sedd_ops.studies.folds import Subject
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.starter.model import starter_for
from sedd_ops.training.train import train
from tests.training.stores import load, shared_store


def holding_out(dataset, frames):
    is_held_out = pl.int_range(pl.len()) < frames
    split = pl.when(is_held_out).then(pl.lit("test")).otherwise(pl.lit("train"))
    return dataset.with_frames(dataset.frames.with_columns(split=split))


def test_both_recipes_are_trained_without_the_family_that_they_score(footage, monkeypatch):
    trainings = []

    def recorded(real, synthetic, *, recipe, store):
        trainings.append((recipe.recipe, recipe.start, [d.name for d in (*real, *synthetic)]))
        return train(real, synthetic, recipe=recipe, store=store)

    monkeypatch.setattr(validation, "train", recorded)
    subjects = [
        Subject(holding_out(load(footage / "real", 8), 5), "reference"),
        Subject(load(footage / "other-real", 5), "candidate", "real"),
        Subject(holding_out(load(footage / "flat", 5), 2), "training"),
        Subject(holding_out(load(footage / "textured", 5), 5), "candidate", "synthetic"),
    ]
    found = validation.validate(subjects, recipe=Recipe(epochs=10), store=shared_store())
    assert trainings == [(name, "scratch", ["real", "flat"]) for name in ("default", "paper")]
    assert found.metrics["default.order_accuracy"] == 1
    assert "paper.codec_shift" in found.metrics
    assert found.files["validation.png"].startswith(b"\x89PNG")
    assert json.loads(json.dumps(found.as_dict(), allow_nan=False))["checks"]


def test_with_one_renderer_the_current_model_is_still_checked(footage):
    store = shared_store()
    subjects = [
        Subject(load(footage / "real"), "reference"),
        Subject(load(footage / "textured", 5), "candidate", "synthetic"),
    ]
    found = validation.validate(
        subjects, recipe=Recipe(), store=store, model=starter_for(store.featurizer)
    )
    assert "No family can be left out" in found.notes[-1]
    assert found.metrics["current.gap_left_by_damage"] > 0.95
    assert "current.order_accuracy" not in found.metrics
