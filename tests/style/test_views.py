import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sedd_ops.style.views import DEFAULT_VIEWS, PAPER_VIEWS, view_seed


def test_a_scene_keeps_its_views_in_another_folder_and_file_type():
    assert view_seed("build-1/town/0042.png") == view_seed("build-2/0042.jpg")
    assert view_seed("0042.png") != view_seed("0043.png")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.sampled_from([DEFAULT_VIEWS, PAPER_VIEWS]),
    st.integers(1, 600),
    st.integers(1, 600),
    st.integers(0, 2**64 - 1),
)
def test_crops_hold_the_pixels_of_their_boxes_at_any_frame_size(views, height, width, seed):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    crops = views.cut(pixels, seed)
    boxes = np.rint(views.boxes(height, width, seed) * [height, width, height, width]).astype(int)
    assert crops.shape == (len(boxes), views.size, views.size, 3)
    for crop, (top, left, bottom, right) in zip(crops, boxes, strict=True):
        assert np.array_equal(crop[: bottom - top, : right - left], pixels[top:bottom, left:right])


def test_every_frame_has_a_crop_in_the_sky_and_one_on_the_road():
    for seed in range(200):
        boxes = DEFAULT_VIEWS.boxes(720, 1280, seed)
        assert boxes[:, 2].min() < 1 / 3
        assert boxes[:, 0].max() > 0.6
