import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import color, data, filters

from sedd_ops.diagnosis.fixes import fixes_for
from sedd_ops.diagnosis.samples import cut_patches, edited
from sedd_ops.style.views import DEFAULT_VIEWS, view_seed


def patches_of(folder):
    files = sorted(folder.rglob("*.png"))[::3]
    return [cut_patches(f.name, np.asarray(Image.open(f)), DEFAULT_VIEWS) for f in files]


def fix_named(name, sample, real):
    (fix,) = (fix for fix in fixes_for(sample, real) if fix.name == name)
    return fix


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 400), st.integers(1, 400), st.text("abc01", min_size=1))
def test_patches_hold_the_crops_that_the_pipeline_takes(height, width, name):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    expected = DEFAULT_VIEWS.cut(pixels, view_seed(name))
    np.testing.assert_array_equal(cut_patches(name, pixels, DEFAULT_VIEWS).crops, expected)


@pytest.mark.parametrize(("name", "strength"), [("blur", 0.5), ("sensor_noise", 2)])
def test_blur_and_noise_stop_at_the_reference_s_own_level(footage, name, strength):
    sample = patches_of(footage / "textured")

    def changed(amount):
        return edited(sample, fix_named(name, sample, sample).at((amount,)))

    bounded = fix_named(name, sample, changed(2 * strength))
    assert bounded.is_allowed(changed(strength))
    assert not bounded.is_allowed(changed(3 * strength))


def saturate(x, factor):
    grey = (x @ [0.299, 0.587, 0.114])[..., None]
    return grey + factor * (x - grey)


def vignette(x, falloff, power):
    down, across = np.ogrid[-1 : 1 : x.shape[0] * 1j, -1 : 1 : x.shape[1] * 1j]
    return x * (1 - falloff * (down**2 + across**2)[..., None] / 2) ** power


def map_lab(x, l_scale, l_offset, a_scale, a_offset, b_scale, b_offset):
    lab = color.rgb2lab(x / 255) * [l_scale, a_scale, b_scale] + [l_offset, a_offset, b_offset]
    return 255 * color.lab2rgb(lab)


def blur(x, sigma):
    return filters.gaussian(x, sigma, channel_axis=2, mode="mirror")


# Each fix as a reader of its advice would write it.
AS_ADVISED = {
    "exposure": lambda x, factor, stops: x * factor,
    "tone_curve": lambda x, gamma: 255 * (x / 255) ** gamma,
    "white_balance": lambda x, red, green, blue: x * [red, green, blue],
    "contrast": lambda x, factor, pivot: pivot + factor * (x - pivot),
    "saturation": saturate,
    "vignetting": vignette,
    "colour_transfer": map_lab,
    "blur": blur,
    "sharpening": lambda x, amount, sigma: x + amount * (x - blur(x, sigma)),
}


@pytest.mark.filterwarnings("ignore:Conversion from CIE-LAB")
@pytest.mark.parametrize("name", AS_ADVISED)
def test_the_advice_gives_every_figure_needed_to_repeat_a_fix(footage, name):
    own = cut_patches("cat", cv2.resize(data.chelsea(), (480, 320)), DEFAULT_VIEWS)
    fix = fix_named(name, [own], patches_of(footage / "real"))
    setting = fix.at(tuple(grid[1] for grid in fix.grids))
    pixels = own.preview.pixels.astype(float)
    repeated = AS_ADVISED[name](pixels, **setting.parameters).clip(0, 255)
    assert abs(setting(own.preview) - repeated).mean() < 0.6 < abs(pixels - repeated).mean()
    needed = {key: value for key, value in setting.parameters.items() if key != "stops"}
    assert all(f"{abs(value):g}" in setting.advice for value in needed.values())
