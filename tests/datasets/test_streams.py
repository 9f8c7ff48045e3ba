"""Trees as simulators and fleets write them. In each, the first stream is the one to score."""

import base64
import random
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from pipelines.cli.frames import frame_options
from sedd_ops.datasets.source import Source
from tests.datasets import passes
from tests.datasets.passes import (
    black,
    boxes,
    classes,
    coded_depth,
    coloured_depth,
    deep_depth,
    depth,
    grey,
    half_size,
    magenta,
    mask,
    normals,
    photo,
    plant,
    view,
)
from tests.datasets.trees import grow, listed, load, names, pack


def rig(template, *cameras):
    return {template.replace("CAM?", name): view(place) for place, name in enumerate(cameras)}


def files(template, **painters):
    return {template.replace("?", name): paint for name, paint in painters.items()}


# Each tree: its streams, its drives, and how many streams are passes. The rest are other cameras.
TREES = {
    "airsim": (
        {
            f"images/img_0_{kind}_{{t}}.png": paint
            for kind, paint in {0: photo, 3: depth, 5: mask, 6: normals}.items()
        },
        *(1, 3),
    ),
    "airsim, two cameras": (
        {
            f"images/img_Car_{camera}_{kind}_{{t}}.png": paint
            for camera in (0, 1)
            for kind, paint in {0: view(camera), 5: mask}.items()
        },
        *(1, 2),
    ),
    "unreal's render queue": (
        files(
            "Street.?.{n:04}.png",
            FinalImage=photo,
            FinalImageMovieRenderQueue_WorldDepth=depth,
            FinalImageMovieRenderQueue_WorldNormal=normals,
            LightingOnly=grey,
        ),
        *(1, 3),
    ),
    "unreal's buffers, by carla2real": (
        {"CarlaDataset/Frames/{n}.png": photo}
        | files(
            "CarlaDataset/Frames/{n}_?.png",
            SceneColor=view(1),
            SceneDepth=depth,
            WorldNormal=normals,
            Metallic=black,
            Specular=classes,
            Roughness=grey,
            BaseColor=view(2),
            SubsurfaceColor=black,
            Anisotropy=black,
        ),
        *(1, 9),
    ),
    "blender": (
        files("?{n:04}.png", Image=photo, Mist=depth, Normal=normals, IndexOB=classes, AO=grey),
        *(1, 4),
    ),
    "unity": (
        {
            "solo/sequence.{d}/step{n}.camera.png": photo,
            "solo/sequence.{d}/step{n}.camera.semantic segmentation.png": mask,
        },
        *(2, 1),
    ),
    "replicator": (
        files("?_{n:04}.png", rgb=photo, distance_to_camera=deep_depth, bounding_box_2d=boxes),
        *(1, 2),
    ),
    "passes in another language": (
        files("fahrt{d}/?/{n}.png", bild=photo, tiefe=coded_depth, klassen=mask, fern=deep_depth),
        *(2, 3),
    ),
    "passes above the drives": (
        files("?/fahrt{d}/{n}.jpg", a=photo, b=coloured_depth, c=mask, d=normals),
        *(2, 3),
    ),
    "passes in numbered folders": (
        {"0/{n}.png": photo, "3/{n}.png": depth, "5/{n}.png": mask},
        1,
        2,
    ),
    "class numbers and lidar": (files("?/{n}.png", a=photo, b=classes, c=passes.lidar), 1, 2),
    "cameras by any name": (rig("run{d}/CAM? Camera/{n}.png", "Main", "Telephoto"), 2, 0),
    "cameras by initials": (rig("log{d}/CAM?/{t}.png", "FL", "FR", "SL"), 2, 0),
    "passes as videos": (files("run{d}/?_{n}.mp4", out=photo, aux=mask), 4, 1),
    "masks that differ by their extension": ({"{n}.jpg": photo, "{n}.png": mask}, 1, 1),
    "unnamed overlay and preview": (
        files("?/{n}.png", one=photo, two=boxes, three=half_size, four=passes.blend),
        *(1, 3),
    ),
    "radar beside a stereo pair": (
        rig("fog_{d}/CAM?/{n:06}.png", "zed_left", "zed_right")
        | {"fog_{d}/Navtech_Polar/{n:06}.png": grey},
        *(2, 1),
    ),
    "carla leaderboard": (
        rig("routes_town01_{d}/CAM?/{n:04}.png", "rgb_front", "rgb_left")
        | files("routes_town01_{d}/?/{n:04}.png", seg_front=mask, depth_front=depth, topdown=mask),
        *(2, 3),
    ),
    "transfuser": (rig("route{d}/CAM?/{n:04}.png", "rgb", "rgb_left", "rgb_right"), 2, 0),
    "bench2drive": (
        rig("Merge_Town12_Route{d}/camera/rgb_CAM?/{n:05}.jpg", "front", "back", "top_down")
        | files("Merge_Town12_Route{d}/camera/?_front/{n:05}.png", semantic=mask, depth=depth),
        *(2, 2),
    ),
    "kitti with overlays": (
        files("training/?/{n:06}.png", image_2=photo, anot_image_2=boxes),
        *(1, 1),
    ),
    "kitti road": (rig("training/image_CAM?/um_{n:06}.png", "2", "3"), 1, 0),
    "kitti-360": (
        rig("drive_000{d}_sync/CAM?/{n:010}.png", "image_00/data_rect", "image_02/data_rgb"),
        *(2, 0),
    ),
    "waymo as kitti": (rig("training/image_CAM?/{n:07}.jpg", *"01234"), 1, 0),
    "waymo as kitti, six digits": (rig("training/image_CAM?/{n:06}.jpg", *"01234"), 1, 0),
    "waymo by name": (rig("segment-{d}/{t}_CAM?.jpg", "FRONT", "FRONT_LEFT", "SIDE_LEFT"), 2, 0),
    "bdd100k's seg release": (
        {
            "bdd100k/seg/images/train/b100000{n}-0000abcd.jpg": photo,
            "bdd100k/seg/color_labels/train/b100000{n}-0000abcd_train_color.png": mask,
        },
        *(4, 1),
    ),
    "argoverse 2": (
        rig(
            "log-{d}/sensors/cameras/CAM?/{t}.jpg",
            *("ring_front_center", "ring_front_left", "ring_rear_right", "stereo_front_left"),
        ),
        *(2, 0),
    ),
    "plain names": (rig("scene{d}/camera/CAM?/{n:06}.jpg", "front", "left", "right"), 2, 0),
    "dgp": (rig("scene_0{d}/rgb/CAMERA_CAM?/{t}.jpg", "01", "05", "09"), 2, 0),
    "numbered past nine": (rig("cam_CAM?/run{d}/{n}.jpg", "2", "10"), 2, 0),
    "colour before grey": ({"cam1/{n}.png": photo, "cam0/{n}.png": lambda n: grey(n + 9)}, 1, 0),
    "nuplan": (rig("log_{d}/CAM_CAM?/a1b2c3d4e5f6071{n}.jpg", "F0", "B0", "L0", "R1"), 2, 0),
    "a2d2": (
        rig("2018_{d}/camera/cam_CAM?/2018_camera_CAM?_{n:09}.png", "frontcenter", "frontleft"),
        *(2, 0),
    ),
    "robotcar": (rig("2014-0{d}/CAM?/{t}.png", "stereo/centre", "stereo/left", "mono_rear"), 2, 0),
    "camera in the drive's name": (rig("Town0{d}_CAM?/{n}.png", "front", "rear"), 2, 0),
    "udacity": (rig("IMG/CAM?_2020_01_01_12_00_{n:02}_000.jpg", "center", "left", "right"), 1, 0),
    "stereo by suffix": (rig("city_{n:04}_CAM?.png", "left", "right"), 1, 0),
    "woodscape": (rig("rgb_images/{n:05}_CAM?.png", "FV", "RV", "MVL"), 1, 0),
    "numbered in file names": (rig("frame{n:04}_camCAM?.jpg", "0", "1", "2"), 1, 0),
    "dashcam": (
        {"2020_0101_12{n}000_F.MP4": photo, "2020_0101_12{n}001_R.MP4": view(1)},
        *(4, 0),
    ),
    "tesla": (rig("2020-01-01_12-0{n}-00-CAM?.mp4", "front", "back", "left_repeater"), 4, 0),
    "lenses": (
        rig("clip{n}.camera_CAM?fov.mp4", "front_wide_120", "front_tele_30", "cross_left_120"),
        *(4, 0),
    ),
    "comma": (
        rig("route/{n}/CAM?.hevc", "fcamera", "dcamera") | {"route/{n}/preview.png": photo},
        *(4, 1),
    ),
}
# Trees in which every file is a frame, with their drives.
ALL_FRAMES = {
    "one folder": ({"{n:04}.png": photo}, 1),
    "two dashcams": ({"2020_{n:06}.TS": photo, "2021_{n:06}.MP4": view(1)}, 8),
    "waymo's records": (
        rig("segment-100{d}_20_000CAM?.jpg", "_with_camera_labels_{n}", "_9{n}"),
        1,
    ),
    "manoeuvres": (rig("CAM?/{n}.png", "turn_left", "turn_right", "rear_end_crash"), 3),
    "places": (rig("CAM?/{n}.png", "city_center", "waterfront", "main_street", "ring_road"), 4),
    "words of passes": (rig("CAM?/{n}.png", "normal", "occlusion", "depth_of_field", "fog"), 4),
    "lettered routes": (rig("route_CAM?/{n}.png", "b", "f", "l", "r"), 4),
    "numbered frames": (rig("image_CAM?{n}.png", "", "1"), 1),
    "drives by number in one folder": (rig("CAM?_{n:04}.png", "1", "2"), 1),
    "a variant in the name": (rig("{n:04}CAM?.png", "", "_rain"), 1),
    "a monochrome drive": ({"city/{n}.png": photo, "old/{n}.png": lambda n: grey(n + 9)}, 2),
    "one route in fog too": (files("?/{n}.png", clear=photo, misty=passes.fog), 2),
    "a failed drive": ({"city/{n}.png": photo, "hills/{n}.png": magenta}, 2),
    "a drive without textures": (files("?/rgb/{n}.png", city=photo, hills=mask), 2),
}


def files_of(listing):
    return sorted(listing.frames["file"].unique())


@pytest.mark.parametrize("tree", TREES)
def test_only_the_front_camera_s_photos_are_scored(tmp_path, tree):
    streams, drives, pass_count = TREES[tree]
    wanted, *others = plant(tmp_path, streams).values()
    listing = listed(tmp_path)
    assert files_of(listing) == sorted(wanted)
    assert listing.frames["drive"].n_unique() == drives
    expected = {"not_a_photo": 4 * pass_count, "other_camera": 4 * (len(others) - pass_count)}
    assert listing.skipped == {reason: count for reason, count in expected.items() if count}
    assert listing.findings.looks_like is None


@pytest.mark.parametrize("tree", ALL_FRAMES)
def test_drives_are_taken_neither_for_cameras_nor_for_passes(tmp_path, tree):
    streams, drives = ALL_FRAMES[tree]
    written = plant(tmp_path, streams)
    listing = listed(tmp_path)
    assert files_of(listing) == sorted(name for stream in written.values() for name in stream)
    assert listing.frames["drive"].n_unique() == drives


@pytest.mark.parametrize("tree", ["airsim, two cameras", "argoverse 2", "dgp", "bench2drive"])
def test_the_flag_shown_for_a_stream_scores_just_that_stream(tmp_path, tree):
    _, *others = plant(tmp_path, TREES[tree][0]).values()
    flags = [stream.flag for stream in listed(tmp_path).findings.streams if stream.flag]
    chosen = [files_of(listed(tmp_path, cameras=shlex.split(flag)[1:])) for flag in flags]
    assert sorted(chosen) == sorted(map(sorted, others))


def test_two_cameras_share_their_drives_and_a_mistyped_one_is_noted(tmp_path):
    plant(tmp_path, TREES["dgp"][0])
    account = load(tmp_path, cameras=["camera_01", "CAMERA_09", "CAMERA_7"]).account
    assert (account.cameras, account.drives) == ({"CAMERA_01": 4, "CAMERA_09": 4}, 2)
    assert account.notes == ("No stream or camera is called CAMERA_7.",)


def test_a_guessed_camera_is_said(tmp_path):
    plant(tmp_path, TREES["dgp"][0])
    (note,) = load(tmp_path).account.notes
    assert "so CAMERA_01 was taken, and not CAMERA_05, CAMERA_09" in note


def test_a_drive_that_lost_its_front_camera_gives_no_other(tmp_path):
    plant(tmp_path, rig("a/CAM?/{n}.png", "front", "left") | rig("b/CAM?/{n}.png", "left", "rear"))
    assert listed(tmp_path).frames["drive"].unique().to_list() == ["a"]


@pytest.mark.parametrize("count", [30, 3000])
def test_random_names_lose_no_frame(tmp_path, count):
    rng = random.Random(count)
    ids = [base64.urlsafe_b64encode(rng.randbytes(16)).decode()[:22] for _ in range(count)]
    assert len(names(grow(tmp_path, {f"{name}.jpg": b"" for name in ids}))) == count


@pytest.mark.parametrize("stray", [b"", passes.as_file(photo(0), ".png")], ids=["empty", "photo"])
def test_one_stray_file_does_not_make_passes_of_a_small_build(tmp_path, stray):
    plant(grow(tmp_path, {"stray.png": stray}), {"{n}.png": mask})
    assert len(names(tmp_path)) == 5


def test_a_broken_build_is_kept_though_its_name_mentions_a_pass(tmp_path):
    plant(tmp_path, {"normal_traffic/{n}.png": mask})
    assert len(names(tmp_path)) == 4


def test_a_broken_front_camera_is_not_replaced_by_another(tmp_path):
    wanted, _ = plant(tmp_path, files("rgb_?/{n}.png", front=mask, left=photo)).values()
    assert (names(tmp_path), listed(tmp_path).findings.looks_like) == (wanted, "mask")


def test_nothing_is_remembered_inside_a_dataset(tmp_path, monkeypatch):
    plant(tmp_path / "set", {"{n}.png": photo})
    monkeypatch.setenv("SEDD_CACHE", str(tmp_path / "set/cache"))
    assert names(tmp_path / "set") == ["0.png", "1.png", "2.png", "3.png"]
    assert len(names([tmp_path / "set"])) == len(list((tmp_path / "set").iterdir())) == 4


def test_many_drives_named_in_words_are_one_stream(tmp_path):
    words = [first + second for first in "bcdfgkp" for second in ("arn", "ilo", "ost", "uny", "ew")]
    for word in words:
        plant(tmp_path, {f"{word}/eins/{{n}}.png": photo, f"{word}/zwei/{{n}}.png": mask}, [0])
    streams = listed(tmp_path).findings.streams
    assert [(stream.name, stream.files, stream.taken_for) for stream in streams] == [
        ("*/eins/#.png", 35, "photos"),
        ("*/zwei/#.png", 35, "mask"),
    ]


@pytest.mark.parametrize(
    ("paint", "looks_like"),
    [(mask, "mask"), (magenta, "blank"), (black, "blank"), (depth, "depth"), (normals, "normals")],
)
def test_a_build_that_is_not_photos_is_broken_and_neither_empty_nor_night(
    tmp_path, paint, looks_like
):
    plant(tmp_path, {"frames/front_{n}.png": paint, "depth/{n}.png": depth}, range(12))
    plant(tmp_path, {"cover.jpg": photo}, [0])
    dataset = load(tmp_path)
    dataset.require_usable()
    account = dataset.account
    assert account.kept + account.excluded["duplicate"] == 13
    assert any(looks_like in note for note in account.notes)
    assert account.looks_like == looks_like


def test_a_few_black_frames_are_left_out_but_not_as_night(tmp_path):
    plant(tmp_path, {"{n}.png": lambda scene: photo(scene) if scene else black(scene)})
    assert load(tmp_path).table["excluded"].to_list() == ["blank", None, None, None]


def test_streams_are_judged_once_while_their_files_are_unchanged(tmp_path, monkeypatch):
    plant(tmp_path, TREES["airsim"][0])
    before = listed(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("sedd_ops.datasets.storage.filesystem.LocalLocation._read", None)
        assert listed(tmp_path).findings == before.findings
    plant(tmp_path, dict.fromkeys(TREES["airsim"][0], mask))
    assert listed(tmp_path).findings.looks_like == "mask"


@settings(derandomize=True, deadline=None, max_examples=6)
@given(
    st.lists(st.text("abmnopqu", min_size=4, max_size=7), min_size=3, max_size=3, unique=True),
    st.sampled_from(["?/{n}.png", "r{d}/?/{n:06}.png", "?/r{d}/{t}.png", "r{d}/?-{n}.png"]),
    st.permutations([mask, depth, normals, coded_depth, deep_depth, passes.coloured_depth]),
)
def test_passes_are_found_whatever_they_are_called(tmp_path_factory, words, template, painters):
    root = tmp_path_factory.mktemp("tree")
    streams = files(template, **dict(zip(words, [photo, *painters], strict=False)))
    wanted, *_ = plant(root, streams).values()
    assert sorted(names(root)) == sorted(wanted) == sorted(names(pack(root)))


def test_every_setting_is_a_flag_and_inspect_shows_the_streams(tmp_path):
    from pipelines.cli.main import app

    flags = frame_options(lambda *, selection: None).__signature__.parameters
    assert set(flags) == set(Source.model_fields) - {"location", "paths"}
    plant(grow(tmp_path, {"notes.txt": ""}), TREES["carla leaderboard"][0])
    shown = " ".join(CliRunner().invoke(app, ["inspect", str(tmp_path)]).output.split())
    assert "4 of 21" in shown
    assert "--camera rgb_left" in shown
    assert "1 of a file type that is not read, such as notes.txt" in shown
