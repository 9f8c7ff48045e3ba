import json
import subprocess
import sys

import pytest

from sedd_ops.base.errors import SeddError
from tests.datasets.streets import night
from tests.datasets.trees import encode, grow, load, picture

DAY, NIGHT = encode(picture()), encode(night(0))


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
    account = json.loads(json.dumps(load(mixed).account.as_dict()))
    left_out = {entry["reason"]: entry for entry in account.pop("left_out")}
    assert {reason: entry["example"] for reason, entry in left_out.items()} == {
        "night": "a/3.png",
        "unreadable": "b/3.png",
        "duplicate": "b/1.png",
        "not_a_photo": "depth/1.png",
        "not_an_image": "notes.txt",
    }
    assert account["kept"] + sum(entry["count"] for entry in left_out.values()) == 10
    assert sum(stream["files"] for stream in account.pop("streams")) == 9
    assert account == {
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
        "total": 10,
        "looks_like": None,
        "notes": [],
    }
    assert load(mixed, max_frames=2).account.sampled


def test_night_is_dropped_kept_or_scored_alone(mixed):
    kept = {night: load(mixed, night=night).frames["frame"].to_list() for night in ("keep", "only")}
    assert kept == {"keep": ["a/1.png", "a/2.jpg", "a/3.png", "b/2.JPG"], "only": ["a/3.png"]}


def test_too_many_unreadable_files_fail_the_dataset(mixed):
    load(mixed).require_usable()
    with pytest.raises(SeddError, match=r"2 of 8 frames are unreadable, such as b/3\.png \(empty"):
        load(mixed, max_unreadable=0.2).require_usable()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no images, videos or bags"),
        ({"1.png": NIGHT}, r'\(1 taken at night\): .*--night keep \(night = "keep" in sedd.toml'),
        ({"depth/1.png": DAY}, r"\(1 showing masks, depth.*\): point at the colour frames"),
        ({"image_3/000000.png": DAY}, r"choose among image_3, as with --camera image_3 \("),
        ({"SYNTHIA.rar": ""}, r"\.rar files are not read, so unpack it"),
        ({"1.TGA": "", "2.tga": "", "notes.txt": ""}, r"\.tga files are not read, so export"),
        ({"segment.tfrecord": ""}, r"\.tfrecord files are not read"),
    ],
)
def test_an_empty_dataset_says_why(tmp_path, files, message):
    with pytest.raises(SeddError, match=f"^batch: no frames left.*{message}"):
        load(grow(tmp_path, files)).require_usable()


def test_listing_images_imports_no_heavy_library(mixed):
    script = (
        "import sys; from sedd_ops.datasets import dataset, listing, reading, facts;"
        "listing.list_frames(listing.Source(location=sys.argv[1]));"
        "print(*{'torch', 'rosbags', 'OpenEXR', 's3fs', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, mixed]).strip() == b""
