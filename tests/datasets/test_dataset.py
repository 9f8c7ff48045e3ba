import json
import subprocess
import sys

import polars as pl
import pytest

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.night import is_night
from tests.datasets.trees import encode, grow, load, picture

DAY, NIGHT = encode(picture()), encode(picture(brightest=12))


@pytest.fixture
def mixed(tmp_path):
    files = {
        "a/1.png": DAY,
        "a/2.jpg": encode(picture(2)),
        "a/3.png": NIGHT,
        "a/4.png": NIGHT,
        "b/1.png": DAY,
        "b/2.JPG": encode(picture(3)[:9], "jpeg"),
        "b/3.png": b"",
        "b/4.png": b"",
        "depth/1.png": DAY,
        "notes.txt": "",
    }
    return grow(tmp_path, files)


def test_every_file_is_accounted_for(mixed):
    assert json.loads(json.dumps(load(mixed).account.as_dict())) == {
        "layout": "plain",
        "kept": 3,
        "excluded": {
            "night": 2,
            "unreadable": 2,
            "duplicate": 1,
            "not_a_photo": 1,
            "not_an_image": 1,
        },
        "drives": 2,
        "sizes": {"40x24": 2, "40x9": 1},
        "codecs": {"png": 2, "jpeg": 1},
        "cameras": {},
        "conditions": {},
        "unreadable": {"b/3.png": "empty file", "b/4.png": "empty file"},
        "sampled": False,
    }
    assert load(mixed, max_frames=2).account.sampled


def test_night_is_dropped_kept_or_scored_alone(mixed):
    kept = {night: load(mixed, night=night).frames["frame"].to_list() for night in ("keep", "only")}
    assert kept == {"keep": ["a/1.png", "a/2.jpg", "a/3.png", "b/2.JPG"], "only": ["a/3.png"]}


@pytest.mark.parametrize(("hint", "nights"), [(None, 2), ("day", 1), ("likely", 3), ("night", 4)])
def test_a_label_settles_doubtful_frames_and_plain_pixels_overrule_it(hint, nights):
    frames = pl.DataFrame(
        {"night": [0.99, 0.7, 0.3, 0.01], "night_hint": pl.Series([hint] * 4, dtype=pl.String)}
    )
    assert frames.select(is_night()).to_series().to_list() == [n < nights for n in range(4)]


def test_too_many_unreadable_files_fail_the_dataset(mixed):
    load(mixed).require_usable()
    with pytest.raises(SeddError, match=r"2 of 8 files are unreadable, such as b/3\.png \(empty"):
        load(mixed, max_unreadable=0.2).require_usable()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no images or videos"),
        ({"1.png": NIGHT}, r'\(1 night\): set night = "keep"'),
        ({"depth/1.png": DAY}, r"\(1 not a photo\): point at the colour frames"),
        ({"image_3/000000.png": DAY}, r"\(1 other camera\): name the camera"),
        ({"SYNTHIA.rar": ""}, r"\(1 unsupported archive\): unpack it"),
    ],
)
def test_an_empty_dataset_says_why(tmp_path, files, message):
    with pytest.raises(SeddError, match=f"^batch: no frames left.*{message}"):
        load(grow(tmp_path, files)).require_usable()


def test_listing_images_imports_no_heavy_library(mixed):
    script = (
        "import sys; from sedd_ops.datasets import dataset, listing, reading, facts;"
        "listing.list_frames(listing.Source(location=sys.argv[1]));"
        "print(*{'torch', 'av', 's3fs', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, mixed]).strip() == b""
