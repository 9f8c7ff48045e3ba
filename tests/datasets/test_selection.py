import pytest
from pydantic import ValidationError

from sedd_ops.base.errors import SeddError
from tests.datasets.trees import grow, listed, names

FILES = ["a/1.png", "a/fog/2.jpg", "ab/3.png", "run[1]/4.png", "run1/5.png"]


@pytest.mark.parametrize(
    ("glob", "numbers"),
    [
        ("a", "12"),
        ("a/*", "12"),
        ("./a/", "12"),
        ("a*", "123"),
        ("*.jpg", "2"),
        ("**/fog/**", "2"),
        ("**/a/**/*.png", "1"),
        ("a\\fog", "2"),
        ("run[1]", "45"),
    ],
)
def test_globs_include_and_exclude(tmp_path, glob, numbers):
    matched = {file for file in FILES if file[-5] in numbers}
    assert set(names(grow(tmp_path, FILES), include=[glob])) == matched
    listing = listed(tmp_path, exclude=[glob])
    assert set(listing.frames["frame"]) == set(FILES) - matched
    assert listing.skipped == {"excluded_by_glob": len(matched)}


def test_cameras_and_conditions_are_chosen_without_case(tmp_path):
    pattern = "Scene01/{}/frames/rgb/Camera_{}/rgb_00000.jpg"
    grow(tmp_path, [pattern.format(kind, camera) for kind in ("fog", "rain") for camera in "01"])
    listing = listed(tmp_path, cameras=["camera_1"], conditions=["Fog"])
    assert listing.frames["frame"].to_list() == [pattern.format("fog", 1)]
    assert listing.skipped == {"other_camera": 2, "other_condition": 1}


@pytest.mark.parametrize("pattern", [r"^[a-z]+", r"^(\w+?)_", r"^()(?P<drive>[a-z]+)"])
def test_a_pattern_names_the_drive(tmp_path, pattern):
    grow(tmp_path, ["east_10.png", "east_9.png", "west_1.png"])
    assert listed(tmp_path, drive_pattern=pattern).frames.select(
        "frame", "drive", "index"
    ).rows() == [
        ("east_9.png", "east", 0),
        ("east_10.png", "east", 1),
        ("west_1.png", "west", 0),
    ]


def test_a_useless_pattern_is_refused(tmp_path):
    with pytest.raises(SeddError, match=r"matches no frame: write it for paths such as 1\.png"):
        listed(grow(tmp_path, ["1.png"]), drive_pattern="town")
    with pytest.raises(ValidationError, match="not a regular expression"):
        listed(tmp_path, drive_pattern="(")


def test_one_drive_chosen_from_many_is_split_again(tmp_path):
    grow(tmp_path, {f"run{r}/{n}.png": b"" for r in range(12) for n in range(5)})
    splits = listed(tmp_path, include=["run3"]).frames["split"].to_list()
    assert splits == ["train", "train", "train", "val", "test"]


def test_the_cap_is_a_spread_sample_that_moves_no_split(tmp_path):
    grow(tmp_path, {f"run{r}/{n}.png": b"" for r in range(4) for n in range(50)})
    whole, capped = listed(tmp_path), listed(tmp_path, max_frames=40)
    assert capped.skipped == {"over_max_frames": 160}
    assert capped.frames["drive"].n_unique() == 4
    assert set(capped.frames.rows()) < set(whole.frames.rows())
    assert set(names(tmp_path, max_frames=20)) < set(capped.frames["frame"])
    grow(tmp_path, {f"new/{n}.png": b"" for n in range(50)})
    still = {name for name in names(tmp_path, max_frames=40) if name.startswith("run")}
    assert still < set(capped.frames["frame"])
