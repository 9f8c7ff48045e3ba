import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.planted import ERRORS
from sedd_ops import Workspace
from sedd_ops.diagnosis.fixes import fixes_for
from sedd_ops.diagnosis.patches import cut_patches
from sedd_ops.style.views import DEFAULT_VIEWS, view_seed


def patches_of(folder):
    files = sorted(folder.rglob("*.png"))[::3]
    return [cut_patches(f.name, np.asarray(Image.open(f)), DEFAULT_VIEWS) for f in files]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 400), st.integers(1, 400), st.text("abc01", min_size=1))
def test_patches_hold_the_crops_that_the_pipeline_takes(height, width, name):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    expected = DEFAULT_VIEWS.cut(pixels, view_seed(name))
    np.testing.assert_array_equal(cut_patches(name, pixels, DEFAULT_VIEWS).crops, expected)


@pytest.mark.parametrize(("name", "strength"), [("blur", 0.5), ("sensor_noise", 2)])
def test_blur_and_noise_stop_at_the_references_own_level(footage, name, strength):
    sample = patches_of(footage / "textured")

    def changed(amount):
        (fix,) = (fix for fix in fixes_for(sample, sample) if fix.name == name)
        return [one.changed(lambda picture: fix.apply(picture, (amount,))) for one in sample]

    (bounded,) = (fix for fix in fixes_for(sample, changed(2 * strength)) if fix.name == name)
    assert bounded.is_allowed(changed(strength))
    assert not bounded.is_allowed(changed(3 * strength))


@pytest.mark.parametrize(
    ("fix", "error"), [(None, None), ("exposure", "x1.5"), ("white_balance", "cold")]
)
def test_the_inverse_of_a_planted_error_comes_first(frames, tmp_path, page, fix, error):
    for number, drive in enumerate(sorted((frames / "real/kitti").iterdir())):
        for file in drive.iterdir():
            image, side = Image.open(file), ("real", "planted")[number % 2]
            (folder := tmp_path / side / drive.name).mkdir(parents=True, exist_ok=True)
            change = ERRORS[fix][error] if fix and side == "planted" else Image.Image.copy
            change(image).save(folder / f"{file.stem}.bmp")
    workspace = Workspace(tmp_path / "workspace")
    workspace.add("real", tmp_path / "real", role="reference")
    workspace.add("<i>planted", tmp_path / "planted", max_frames=18)
    diagnosis = workspace.diagnose("<i>planted")
    assert [trial.name for trial in diagnosis.fixes][:1] == ([fix] if fix else [])
    page.goto(f"file://{diagnosis.report}")
    assert page.locator("h1").inner_text() == diagnosis.sentences[0]
    assert page.locator("img").count() == 4 * len(diagnosis.fixes)
