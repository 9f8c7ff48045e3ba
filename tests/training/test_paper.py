from itertools import islice

import numpy as np
import polars as pl
import pytest
import torch
from torch.nn import functional

from sedd_ops.style.model import StyleModel
from sedd_ops.training.counterparts import counterpart_batches
from sedd_ops.training.loop import repeatable, run_updates
from sedd_ops.training.memory import CrossBatchMemory
from sedd_ops.training.paper import PaperSettings, PaperTrainer, paper_losses
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.train import train
from tests.training.stores import load, shared_store


def twins(*moments):
    return pl.DataFrame({"twin": moments}, schema={"twin": pl.String})


def test_a_batch_holds_counterparts_even_when_the_largest_dataset_has_none():
    tables = [twins("a", "b", "c"), twins(*[None] * 6), twins("c", "a", "b", "a")]
    batches = list(islice(counterpart_batches(tables, np.random.default_rng(0)), 6))
    assert all(tables[0]["twin"][real] == tables[2]["twin"][clone] for real, _, clone in batches)
    assert sorted(batch[1] for batch in batches) == list(range(6))


def test_the_memory_gives_the_gradient_of_keeping_every_activation():
    with repeatable(0):
        network = torch.nn.Sequential(torch.nn.Linear(4, 5), torch.nn.BatchNorm1d(5))
        batches = list(torch.randn(6, 3, 4))
    whole = torch.cat([network(batch) for batch in batches])
    (expected,) = torch.autograd.grad(torch.pdist(whole).sum(), network[0].weight)
    memory = CrossBatchMemory(network, batches)
    memory.backward(torch.pdist(memory.embeddings).sum())
    torch.testing.assert_close(network[0].weight.grad, expected, atol=1e-3, rtol=1e-3)


def test_the_losses_match_a_loop_over_the_hardest_pairs():
    with repeatable(0):
        embeddings, centres = torch.randn(12, 64), torch.randn(3, 64)
    labels = torch.arange(12) % 3
    terms = []
    for n, anchor in enumerate(embeddings):
        similarity = functional.cosine_similarity(anchor[None], embeddings) / 0.015
        positive = similarity[labels == labels[n]].min()
        negative = similarity[labels != labels[n]].max()
        terms.append(torch.logaddexp(positive, negative) - positive)
    found = paper_losses(embeddings, labels, centres, PaperSettings())
    assert found["contrastive"] == pytest.approx(np.mean(terms), rel=1e-4)
    assert found["center"] == pytest.approx(0.5 * (embeddings - centres[labels]).square().mean())


@pytest.fixture(scope="module")
def sides(footage):
    return [load(footage / "real", 3)], [load(footage / "flat", 3)]


def test_only_the_centres_rate_decays(sides):
    recipe = Recipe(recipe="paper", epochs=2)
    trainer = PaperTrainer([*sides[0], *sides[1]], [0, 1], recipe, shared_store())
    run_updates(trainer)
    assert trainer.schedule.get_last_lr() == pytest.approx([5e-5, 10 * 0.9**2])


def test_the_recipe_tunes_the_trunk_repeatably_and_the_file_carries_it(sides):
    store, recipe = shared_store(), Recipe(recipe="paper", epochs=1)
    first, second = (train(*sides, recipe=recipe, store=store).model for _ in range(2))
    assert first.id == second.id
    loaded = StyleModel.from_bytes(first.to_bytes())
    before, after = (one.featurizer.trunk.weights["conv1.weight"] for one in (store, loaded))
    assert not torch.equal(before, after)
    assert np.isfinite(store.embed(sides[0][0], loaded)).all()
