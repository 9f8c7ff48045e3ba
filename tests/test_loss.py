import numpy as np
import pytest
import torch
from PIL import Image

from sedd_ops import SeddLoss, Workspace
from tests.footage import append_settings


def batch_of(folder):
    files = sorted(folder.rglob("*.png"))
    pixels = np.stack([np.asarray(Image.open(file)) for file in files])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255, [file.name for file in files]


def test_the_loss_is_the_pipelines_score_under_each_version(footage, tmp_path):
    workspace = Workspace(tmp_path)
    workspace.add("real", footage / "real", role="reference", night="keep")
    workspace.add("flat", footage / "flat")
    append_settings(workspace, '[compute]\nprecision = "float32"')
    images, names = batch_of(footage / "flat")
    first = workspace.refresh()["flat"].gap.sedd1
    workspace.add("renders", footage / "textured", role="training")
    second = workspace.refresh()["flat"].gap.sedd1
    workspace.freeze(tmp_path / "real.sedd")
    losses = workspace.loss(1), workspace.loss(), SeddLoss.from_frozen(tmp_path / "real.sedd")
    found = [loss(images, names).item() for loss in losses]
    assert found == pytest.approx([first, second, second], abs=2e-3)
    assert abs(first - second) > 4e-3


@pytest.mark.parametrize("shade", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("size", [(20, 30), (120, 200)])
def test_gradients_are_finite_on_flat_images(workspace, shade, size):
    images = torch.full((2, 3, *size), shade, requires_grad=True)
    workspace.loss()(images).backward()
    assert images.grad.isfinite().all()
    assert images.grad.any()


def test_a_step_against_the_gradient_lowers_the_loss(workspace, footage):
    (images, names), loss = batch_of(footage / "textured"), workspace.loss()
    before = loss(images.requires_grad_(), names)
    before.backward()
    assert loss(images - 0.05 * images.grad / images.grad.norm(), names) < before
    assert not any(weight.requires_grad for weight in loss.parameters())
