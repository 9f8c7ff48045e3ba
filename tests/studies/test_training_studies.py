import numpy as np
import polars as pl
import pytest

from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.studies import retraining
from sedd_ops.studies.losses import describe_ablation, describe_grid, variance
from sedd_ops.training.train import train


@pytest.fixture
def trainings(monkeypatch):
    """The real trainings that a study runs, as (recipe, datasets)."""
    calls = []

    def watched(real, synthetic, *, recipe, store):
        calls.append((recipe, [*real, *synthetic]))
        return train(real, synthetic, recipe=recipe, store=store)

    monkeypatch.setattr(retraining, "train", watched)
    return calls


@pytest.fixture
def two_sides(cut):
    return [
        cut("real", "reference", train=2, val=5),
        cut("flat", "training", train=2, val=5),
    ]


def test_variance_is_the_mean_distance_to_the_centre():
    frames = pl.DataFrame({"frame": list("abcdef"), "drive": list("abcdef"), "index": 0})
    embeddings = np.array([[3.0, 4], [-3, -4], [1, 0], [-1, 0], [0, 0], [0, 0]]) + 7
    assert variance(Reference([EmbeddedSet("real", frames, embeddings)], 1)) == pytest.approx(2)


def test_the_ablation_trains_each_loss_alone_and_both(run, two_sides, trainings):
    study = run("ablation", two_sides, recipe="paper", epochs=1, center_weight=0)
    weights = [(r.contrastive_weight, r.center_weight) for r, _ in trainings]
    assert weights == [(None, 0), (0, None), (None, None)]
    assert "for 1 update, on real against flat" in study.sentences[-2]
    assert study.table["variance"].n_unique() == 3
    assert [part.frames["split"].to_list() for part in trainings[0][1]] == [["train"] * 2] * 2


def test_the_grid_lies_around_the_recipe_s_own_values(run, two_sides, trainings):
    study = run("grid", two_sides, recipe="paper", epochs=1)
    papers = [(t, weight) for t in (0.01, 0.015, 0.03) for weight in (0.2, 0.5, 1.0)]
    assert study.table.select("temperature", "center_weight").rows() == papers
    trained = [(r.temperature or 0.015, r.center_weight or 0.5) for r, _ in trainings]
    assert sorted(trained) == papers
    assert study.table["distance"].n_unique() >= 3


def test_the_sentences_follow_the_figures():
    losses = ["contrastive only", "center only", "both losses"]
    for variances, verdict in (
        ([3.0, 2.0, 1.0], "both losses, as in"),
        ([2.0, 1.0, 3.0], "center only, unlike in"),
        ([1.001, 2.0, 1.0], "(within 1% of each other), unlike in"),
    ):
        table = pl.DataFrame({"losses": losses, "variance": variances, "separation": [9, 1, None]})
        tightest, best = describe_ablation(table)
        assert verdict in tightest
        assert best.endswith("contrastive only 9.00, center only 1.00.")
    cells = [(t, weight, t, 10 * weight, t * weight) for t in (1, 2) for weight in (3, 4)]
    columns = ["temperature", "center_weight", "variance", "distance", "separation"]
    by_temperature, by_weight, best = describe_grid(pl.DataFrame(cells, columns, orient="row"))
    assert "variance goes from 1.00 to 2.00" in by_temperature
    assert "distance from 30.0 to 40.0" in by_weight
    assert "temperature 2 and center_weight 4" in best


def test_measures_are_ordered_on_the_same_pairs_and_again_unseen(run, cut, two_sides, trainings):
    stranger = cut("other-real", "candidate", origin="real", test=5)
    textured = cut("textured", "candidate", origin="synthetic", train=2, test=3)
    study = run("measures", [*two_sides, stranger, textured], epochs=1, max_frames=5)
    assert [[d.name for d in datasets] for _, datasets in trainings] == [
        ["real", "textured"],
        ["real", "flat"],
    ]
    for measure in ("sedd1", "sedd2", "fid", "kid", "centre"):
        gaps = dict(study.table.select("dataset", measure).rows())
        right = np.mean([gaps["other-real"] < gaps[name] for name in ("flat", "textured")])
        assert study.metrics[f"order_accuracy.{measure}"] == right
        if not measure.startswith("sedd"):  # retraining changes nothing of the others
            assert study.metrics[f"unseen_order_accuracy.{measure}"] == right
    assert "on neither family of a pair, over 2 pairs" in study.sentences[1]
