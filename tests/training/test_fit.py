from dataclasses import replace

import cv2
import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image

from sedd_ops.style.head import PaperHead
from sedd_ops.style.model import StyleModel
from sedd_ops.training import fit
from sedd_ops.training.fit import fit_to_grams, fit_to_reference
from sedd_ops.training.starter.model import starter_for
from tests.footage import save
from tests.training.stores import gaps, load, offsets, shared_store


@pytest.fixture(scope="module")
def starter():
    return starter_for(shared_store().featurizer)


@pytest.fixture(scope="module")
def real(footage):
    return [load(footage / "real"), load(footage / "other-real")]


def test_a_fit_depends_on_the_frames_alone(starter, real):
    store = shared_store()
    fitted = fit_to_reference(starter, real, store)
    shuffled = [replace(one.with_frames(one.frames.reverse()), name="x") for one in real[::-1]]
    other = fit_to_reference(starter, real[:1], store)
    assert len({starter.id, fitted.id, other.id}) == 3
    assert starter.id == starter.base_id == fitted.base_id == other.base_id
    assert fit_to_reference(starter, shuffled, store).id == fitted.id
    assert fit_to_reference(other, real, store).id == fitted.id


def test_a_fitted_model_survives_its_file_and_can_be_fitted_again(starter, real):
    store = shared_store()
    fitted = fit_to_reference(starter, real[:1], store)
    loaded = StyleModel.from_bytes(fitted.to_bytes())
    assert np.array_equal(store.embed(real[1], loaded), store.embed(real[1], fitted))
    assert (loaded.lineage, loaded.trained_on) == ("starter", frozenset())
    assert loaded.base_id == starter.id
    assert loaded.optimism == fitted.optimism > 0
    assert fit_to_reference(loaded, real, store).id == fit_to_reference(starter, real, store).id


def test_what_cannot_be_fitted_comes_back_as_it_is(starter, real):
    paper = replace(starter, head=PaperHead(), recipe="paper")
    assert fit_to_reference(paper, real, shared_store()) is paper
    assert fit_to_reference(starter, [], shared_store()) is starter


def test_the_render_axis_is_the_fisher_discriminant(starter, real):
    head, grams = starter.head, [shared_store().grams(one) for one in real]
    whitening = head.whitening.double().numpy()
    means = np.stack([one.mean((0, 1), np.float64) for one in grams]) - head.centre.numpy()
    means = means @ whitening
    scatter = np.eye(whitening.shape[1]) + fit._REFERENCE_WEIGHT * means.T @ means / 2
    gap = head.rendered_means[0].numpy() - fit._REFERENCE_SHARE * means.mean(axis=0)
    direction = np.linalg.solve(scatter, gap)
    found = fit_to_grams(starter, grams).head.axes.weight[0]
    np.testing.assert_allclose(found, whitening @ direction / (direction @ gap), atol=1e-5)


def test_a_monochrome_camera_is_not_damaged_to_its_owner(starter, frames, tmp_path):
    for number, path in enumerate(sorted((frames / "real/kitti").rglob("*.png"))[::2]):
        grey = Image.open(path).convert("L").convert("RGB")
        save(tmp_path / ("reference" if number < 13 else "later") / f"{number}.png", grey)
    reference, later = load(tmp_path / "reference"), load(tmp_path / "later")
    fitted = fit_to_reference(starter, [reference], shared_store())
    before, after = (
        model.split_gap(shared_store().embed(later, model).mean(0)) for model in (starter, fitted)
    )
    assert before["damage"] > 0.5
    assert after["damage"] < 0.2
    own, render = gaps(fitted, reference, [later, load(frames / "synthetic/vkitti2/clear", 10)])
    assert own < render / 2


def test_matching_the_tone_lowers_the_camera_part(starter, frames, tmp_path):
    reference = load(frames / "real/driveai", 15)
    renders = sorted((frames / "synthetic/vkitti2/clear").rglob("*.png"))[::4]
    real, rendered = (
        np.concatenate([np.asarray(Image.open(path)).reshape(-1, 3)[::97] for path in paths])
        for paths in (sorted((frames / "real/driveai").glob("*.jpg"))[::3], renders)
    )
    for path in renders:
        save(tmp_path / "raw" / path.name, pixels := np.asarray(Image.open(path)))
        matched = (pixels - rendered.mean(0)) * real.std(0) / rendered.std(0) + real.mean(0)
        save(tmp_path / "matched" / path.name, matched.clip(0, 255))
    model = fit_to_reference(starter, [reference], shared_store())
    builds = [load(tmp_path / "raw"), load(tmp_path / "matched")]
    raw, matched = map(model.split_gap, offsets(model, reference, builds))
    assert matched["camera"] < 0.9 * raw["camera"]
    assert matched["rendering"] > 0.75 * raw["rendering"]


@pytest.mark.parametrize(
    "look",
    [
        lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 0.8),
        lambda pixels: pixels + np.random.default_rng(0).normal(0, 3, pixels.shape),
    ],
    ids=["soft", "noisy"],
)
def test_matching_sharpness_or_noise_lowers_the_camera_part(starter, frames, tmp_path, look):
    def saved(folder, name, change):
        for number, path in enumerate(sorted((frames / folder).rglob("*.png"))[::3]):
            pixels = change(np.asarray(Image.open(path)))
            save(tmp_path / name / f"{number}.png", pixels.clip(0, 255))
        return load(tmp_path / name)

    reference = saved("real/kitti", "camera", look)
    builds = [saved("synthetic/vkitti2/clear", *one) for one in (("raw", np.copy), ("like", look))]
    model = fit_to_reference(starter, [reference], shared_store())
    raw, matched = map(model.split_gap, offsets(model, reference, builds))
    assert matched["camera"] < 0.95 * raw["camera"]
    assert matched["rendering"] + matched["damage"] > 0.85 * (raw["rendering"] + raw["damage"])


@pytest.mark.parametrize("alarm", [0, 10, 40])
def test_the_allowance_reaches_its_optimum_however_broken_a_reference_looks(starter, real, alarm):
    reference = fit._Reference(starter.head, [shared_store().grams(real[0])])
    reference.outputs += alarm
    hidden, logits = reference.hidden[0].flatten(0, 1), reference.outputs[0, ..., 0].flatten()

    def loss(allowance):
        alarms = torch.nn.functional.softplus(logits - hidden @ allowance).mean()
        change = allowance @ reference.moments[0] @ allowance
        return fit._ALLOWANCE_WEIGHT * alarms + change / 2

    best = torch.zeros(hidden.shape[1], dtype=torch.double, requires_grad=True)
    search = torch.optim.LBFGS([best], max_iter=300, line_search_fn="strong_wolfe")

    def step():
        search.zero_grad()
        value = loss(best)
        value.backward()
        return value

    search.step(step)
    *_, found = reference.solve(torch.ones(len(reference.crops), dtype=torch.bool))
    assert loss(found[0]) < 1.1 * loss(best.detach()) + 0.01


def test_the_head_has_a_gradient_for_a_single_crop(starter, real):
    crop = torch.tensor(shared_store().grams(real[0])[0, :1]).float().requires_grad_()
    fit_to_reference(starter, real, shared_store()).head(crop)[0, 0].backward()
    assert crop.grad.isfinite().all()
    assert crop.grad.abs().sum() > 0


def test_optimism_foretells_how_much_higher_unseen_drives_score(starter, frames):
    store, rides = shared_store(), load(frames / "real/bdd100k", 80)
    day = rides.frames.filter(pl.col("night") < 0.3)
    foretold, found = [], []
    for start in (0, 10, 20):
        reference = rides.with_frames(day[start : start + 10])
        unseen = rides.with_frames(pl.concat([day[:start], day[start + 10 :]]))
        fitted = fit_to_reference(starter, [reference], store)
        foretold.append(fitted.optimism)
        found.append(offsets(fitted, reference, [unseen])[0, 0])
    assert np.mean(found) > 0.05
    assert np.mean(foretold) == pytest.approx(np.mean(found), rel=0.5)


@pytest.mark.parametrize("frames_given", [1, 2])
def test_a_reference_too_small_to_cross_validate_is_still_fitted(starter, real, frames_given):
    few = real[0].with_frames(real[0].frames.head(frames_given))
    fitted = fit_to_reference(starter, [few], shared_store())
    assert np.isfinite(shared_store().embed(real[1], fitted)).all()
    assert 0 <= fitted.optimism < 2
