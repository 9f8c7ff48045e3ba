import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.data import astronaut

from sedd_ops.style.views import DEFAULT_VIEWS
from sedd_ops.training.camera import as_pixels, h264
from sedd_ops.training.copies import TRAINING_COPIES, Copy, TrainingCopies
from sedd_ops.training.damage import OPERATORS
from sedd_ops.training.sample import stable_sample

PHOTO = astronaut()


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.sampled_from([1, 2, 7, 95, 201, 512]), st.integers(1, 512), st.integers(0, 2**64 - 1))
def test_a_frame_of_any_size_gets_its_copies(height, width, seed):
    copies = TRAINING_COPIES(PHOTO[:height, :width], DEFAULT_VIEWS, seed)
    assert (copies.shape, copies.dtype) == ((TRAINING_COPIES.count, 6, 96, 96, 3), np.uint8)


def test_copies_depend_on_seed_and_draw_alone():
    first = TRAINING_COPIES(PHOTO, DEFAULT_VIEWS, 1)
    assert np.array_equal(first, TRAINING_COPIES(PHOTO, DEFAULT_VIEWS, 1))
    assert not np.array_equal(first, TRAINING_COPIES(PHOTO, DEFAULT_VIEWS, 2))
    assert not np.array_equal(first, TrainingCopies(draw=1)(PHOTO, DEFAULT_VIEWS, 1))


def test_a_recoded_copy_shows_the_same_place_as_its_base():
    for seed in range(5):
        copies = TRAINING_COPIES(PHOTO, DEFAULT_VIEWS, seed)
        for recoded in copies[[Copy.JPEG, Copy.H264]]:
            assert 0 < difference(copies[Copy.BASE], recoded) < 10


@pytest.mark.parametrize("operator", dict.fromkeys(OPERATORS), ids=lambda one: one.__name__)
def test_stronger_damage_changes_a_picture_more(operator):
    crop = PHOTO[60:156, 170:266]

    def change(strength, seed):
        broken = operator(crop.astype(np.float32), strength, np.random.default_rng(seed))
        return difference(crop, as_pixels(broken))

    assert sum(change(0.7, seed) > change(0.15, seed) > 0 for seed in range(20)) >= 16


def test_h264_keeps_an_odd_size():
    assert 0 < difference(PHOTO[:101, :77], h264(PHOTO[:101, :77], crf=20)) < 6


def test_a_sampled_frame_is_sampled_from_any_subset_that_holds_it():
    frames = pl.DataFrame({"frame": [f"{number}.png" for number in range(1000)]})
    chosen, half = set(stable_sample(frames, 80)["frame"]), frames.gather_every(2)
    assert len(chosen) == 80
    assert chosen & set(half["frame"]) <= set(stable_sample(half, 80)["frame"])
