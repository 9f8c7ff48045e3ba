"""The figures in docs/datasets.md. Run with -s to print them."""

import csv
from functools import cache

import cv2
import numpy as np
import pytest

from sedd_ops.datasets.decoding import decode
from sedd_ops.datasets.facts import survey
from tests.datasets.trees import picture

DAYTIME_SETS = (
    "kitti",
    "nuscenes",
    "driveai",
    "udacity",
    "radiate",
    "carla",
    "carla_hd",
    "vkitti2",
)
# Model-labelled from a contact sheet, by place in name order.
NUIMAGES_NIGHTS = {*range(4, 15), *range(34, 45), *range(47, 57)}


def pixels_of(path):
    return decode(path.read_bytes()).pixels


def files(frames, name):
    return sorted(path for path in frames.glob(f"*/{name}/**/*") if path.is_file())


def share(title, outcomes):
    print(f"\n{title}: {sum(outcomes)} of {len(outcomes)}")
    return np.mean(outcomes)


@cache
def daytime(frames):
    paths = [path for name in DAYTIME_SETS for path in files(frames, name)]
    return [cv2.resize(pixels_of(path), (512, 288)) for path in paths]


@pytest.mark.parametrize(("half", "parity"), [("tuning", 0), ("held-out", 1)])
def test_pixels_agree_with_bdd100k_s_labels(frames, half, parity):
    rows = csv.DictReader((frames / "index.csv").read_text().splitlines())
    agreed = [
        (survey(pixels_of(frames / row["file"])).night >= 0.5) == (row["time_of_day"] == "night")
        for row in rows
        if row["time_of_day"] in ("daytime", "night") and int(row["sha256"][0], 16) % 2 == parity
    ]
    assert len(agreed) > 120
    assert share(f"BDD100K, {half} half", agreed) >= 0.97


def test_the_bright_noisy_nights_of_nuimages_are_found(frames):
    nights = [survey(pixels_of(path)).night >= 0.5 for path in files(frames, "nuimages")]
    agreed = [night == (place in NUIMAGES_NIGHTS) for place, night in enumerate(nights)]
    assert share("nuImages", agreed) >= 0.95


def test_a_dark_daytime_set_is_kept(frames):
    kept = [survey(pixels_of(path)).night < 0.5 for path in files(frames, "synthia")]
    assert share("SYNTHIA", kept) >= 0.97


def black_sky(pixels):
    return np.concatenate([0 * pixels[:100], pixels[100:]])


@pytest.mark.parametrize(
    ("title", "change", "least"),
    [
        ("as they are", lambda pixels: pixels, 0.99),
        ("half brightness", lambda pixels: pixels // 2, 0.99),
        ("warm", lambda pixels: cv2.multiply(pixels, (1.2, 1, 0.75, 0)), 0.99),
        ("cold", lambda pixels: cv2.multiply(pixels, (0.8, 1, 1.25, 0)), 0.99),
        ("black sky", black_sky, 0.95),
    ],
)
def test_daytime_stays_day_under_camera_faults(frames, title, change, least):
    kept = [survey(change(pixels)).night < 0.5 for pixels in daytime(frames)]
    assert share(f"Daytime sets, {title}", kept) >= least


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2000, 3), (375, 1242)])
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (255, 0, 255)])
def test_a_frame_of_one_colour_is_blank_at_any_size(shape, colour):
    look = survey(np.full((*shape, 3), colour, np.uint8))
    assert look.blank
    assert 0 <= look.night <= 1
    assert max(decode(look.thumbnail).pixels.shape) == 256


def test_a_dim_frame_is_not_blank():
    assert not survey(picture(brightest=20)).blank
