import json
import tarfile
from pathlib import Path

import pytest

from sedd_ops.base.errors import SeddError
from tests.datasets.trees import film, grow, listed, names, pack

RAW = "2011_09_26/2011_09_26_drive_0001"
AACHEN = "train/aachen/aachen_000003_000019"
LOG = "n015-2018-10-02-10-50-40+0800"
SEQS = "SYNTHIA-SEQS-04-FOG"
RIDE, OTHER_RIDE = "b1c66a42-6f7d68ca", "b1c81faa-3df17267"

# Each case: the layout, its frames with (drive, index, camera, condition), and its other images.
CASES = {
    "kitti raw": (
        "kitti",
        {f"{RAW}_sync/image_02/data/0000000007.png": (RAW[11:], 7, "image_02", None)},
        [f"{RAW}_sync/image_0{camera}/data/0000000007.png" for camera in "013"]
        + [f"{RAW}_extract/image_02/data/0000000007.png"]
        + [f"{RAW}_sync/proj_depth/groundtruth/image_02/0000000007.png"],
    ),
    "kitti tracking": (
        "kitti",
        {
            f"{part}/image_02/0001/000004.png": (f"{part}/0001", 4, "image_02", None)
            for part in ("testing", "training")
        },
        ["training/image_03/0001/000004.png"],
    ),
    "kitti object": (
        "kitti",
        {"training/image_2/000012.png": ("training", 12, "image_2", None)},
        ["training/image_3/000012.png", "training/disp_occ_0/000012_10.png"],
    ),
    "vkitti1": (
        "vkitti1",
        {"vkitti_1.3.1_rgb/0006/15-deg-left/00003.png": ("0006", 3, None, "15-deg-left")},
        [f"vkitti_1.3.1_{kind}gt/0006/fog/00003.png" for kind in ("scene", "depth", "flow")],
    ),
    "vkitti2": (
        "vkitti2",
        {"Scene18/fog/frames/rgb/Camera_0/rgb_00002.jpg": ("Scene18", 2, "Camera_0", "fog")},
        [
            "Scene18/fog/frames/rgb/Camera_1/rgb_00002.jpg",
            "Scene18/fog/frames/depth/Camera_0/depth_00002.png",
            "Scene18/fog/frames/classSegmentation/Camera_0/classgt_00002.png",
            "Scene18/fog/frames/instancesegmentation/Camera_0/instancegt_00002.png",
            "Scene18/fog/frames/backwardSceneFlow/Camera_0/backwardSceneFlow_00002.png",
        ],
    ),
    "cityscapes": (
        "cityscapes",
        {f"leftImg8bit/{AACHEN}_leftImg8bit.png": ("aachen", 0, "leftImg8bit", None)},
        [
            f"{kind}/{AACHEN}_{kind}.png"
            for kind in ("disparity", "rightImg8bit", "leftImg16bit", "leftImg8bit_blurred")
        ]
        + [f"gtFine/{AACHEN}_gtFine_color.png", f"leftImg8bit_blurred/{AACHEN}_leftImg8bit.jpg"],
    ),
    "nuscenes": (
        "nuscenes",
        {
            f"{part}/CAM_FRONT/{LOG}__CAM_FRONT__{time}.jpg": (LOG, time, "CAM_FRONT", None)
            for part, time in (("samples", 1538448744447639), ("sweeps", 1538448744547639))
        },
        [f"samples/CAM_FRONT_LEFT/{LOG}__CAM_FRONT_LEFT__15.jpg", f"maps/{'5a' * 16}.png"],
    ),
    "shift": (
        "shift",
        {"val/front/img/0080-33ee/00000010_img_front.jpg": ("0080-33ee", 10, "front", None)},
        [
            "val/left_45/img/0080-33ee/00000010_img_left_45.jpg",
            "val/front/semseg/0080-33ee/00000010_semseg_front.png",
            "val/front/depth_8bit/0080-33ee/00000010_depth_8bit_front.png",
        ],
    ),
    "gta5": (
        "gta5",
        {"images/00001.png": (".", 1, None, None)},
        ["labels/00001.png", "labels/00001_labelTrainIds.png"],
    ),
    "synthia rand": (
        "synthia",
        {"RAND_CITYSCAPES/RGB/0000005.png": ("RAND_CITYSCAPES", 5, None, None)},
        [f"RAND_CITYSCAPES/{k}/0000005.png" for k in ("GT/COLOR", "GT/LABELS", "Depth/Depth")],
    ),
    "synthia with backslashes": (
        "synthia",
        {"RAND_CITYSCAPES\\RGB\\0000005.png": ("RAND_CITYSCAPES", 5, None, None)},
        ["RAND_CITYSCAPES\\GT\\COLOR\\0000005.png"],
    ),
    "synthia seqs": (
        "synthia",
        {f"{SEQS}/RGB/Stereo_Left/Omni_F/000009.png": ("04", 9, "Stereo_Left/Omni_F", "FOG")},
        [f"{SEQS}/RGB/Stereo_{view}/000009.png" for view in ("Left/Omni_B", "Right/Omni_F")]
        + [f"{SEQS}/{kind}/Stereo_Left/Omni_F/000009.png" for kind in ("GT/COLOR", "Depth")],
    ),
    "bdd100k": (
        "bdd100k",
        {
            f"bdd100k/images/100k/val/{RIDE}.jpg": (RIDE, 0, None, None),
            f"bdd100k/images/track/val/{OTHER_RIDE}/{OTHER_RIDE}-0000003.jpg": (
                *(OTHER_RIDE, 3, None, None),
            ),
        },
        [f"bdd100k/labels/sem_seg/{kind}/val/{RIDE}.png" for kind in ("masks", "colormaps")],
    ),
    "carla": ("carla", {"_out/018273.png": ("_out", 18273, None, None)}, []),
    "carla2real live": (
        "carla2real",
        {
            f"ADDataset/EnhancedFrames/{name}{tick}.png": (
                "ADDataset",
                tick,
                "EnhancedFrames",
                None,
            )
            for name, tick in (("zzK3b9Qw17", 98), ("a4K3b9Qw1x", 102))
        },
        [f"ADDataset/{kind}/zzK3b9Qw1798.png" for kind in ("Depth", "SemanticSegmentation")],
    ),
    "carla2real training": (
        "carla2real",
        {"CarlaDataset/Frames/FinalColor-000420.png": ("CarlaDataset", 420, None, None)},
        ["CarlaDataset/RobustImages/FinalColor-000420.png", "CarlaDataset/GBuffers/A-000420.png"],
    ),
}


def described(listing):
    rows = listing.frames.select("frame", "drive", "index", "camera", "condition").rows()
    return [(frame, tuple(rest)) for frame, *rest in rows]


@pytest.mark.parametrize("case", CASES)
def test_a_layout_gives_its_front_colour_frames_and_accounts_for_the_rest(tmp_path, case):
    layout, frames, others = CASES[case]
    root = grow(tmp_path / "data", [*frames, *others])
    listing = listed(root)
    assert listing.layout == layout
    assert described(listing) == list(frames.items())
    assert sum(listing.skipped.values()) == len(others)
    packed = listed(pack(root, wrapped=True))
    assert [row for _, row in described(packed)] == list(frames.values())


@pytest.mark.parametrize("case", CASES)
def test_any_subfolder_gives_its_frames_and_nothing_else(tmp_path, case):
    _, frames, others = CASES[case]
    grow(tmp_path, [*frames, *others])
    for folder in {parent for path in [*frames, *others] for parent in Path(path).parents}:
        expected = [str(Path(f).relative_to(folder)) for f in frames if folder in Path(f).parents]
        if "_extract" in str(folder) or "_blurred" in str(folder):  # where they are all there is
            assert names(tmp_path / folder), folder
        else:
            assert names(tmp_path / folder) == expected, folder


def test_a_custom_tree_gives_its_photos_with_a_drive_for_each_route(tmp_path):
    passes = ("depth", "semseg", "Optical_Flow", "gt/masks", "normal", "seg_01", "ss")
    routes = ("town/route2", "town/route10")
    grow(tmp_path, [f"{r}/{kind}/{RIDE}.png" for r in routes for kind in ("rgb", *passes)])
    listing = listed(tmp_path)
    assert listing.frames.select("frame", "drive").rows() == [
        (f"{route}/rgb/{RIDE}.png", route) for route in routes
    ]
    assert listing.skipped == {"not_a_photo": 2 * len(passes)}


def test_a_custom_rig_gives_its_front_camera_when_it_has_one(tmp_path):
    sides = ["route/rgb_front_left/1.png", "route/rgb_rear/1.png"]
    assert names(grow(tmp_path, sides)) == sides[:1]
    assert names(grow(tmp_path, ["route/rgb_front/1.png"])) == ["route/rgb_front/1.png"]
    assert names(tmp_path, cameras=["rgb_rear"]) == sides[1:]


def test_passes_beside_photos_are_told_by_their_file_names(tmp_path):
    photos = ["0001.png", "0002_rgb.png", "depth_of_field_3.png", "x4K3b9Q1gt102.png"]
    grow(tmp_path, [*photos, "0001_depth.png", "semseg_0001.png", "0002.mask.png"])
    assert names(tmp_path) == photos


@pytest.mark.parametrize("place", ["flow_tests/batch", "depth", "labels/a/b", "night_run", "gt"])
@pytest.mark.parametrize("name", ["000001.png", f"{RIDE}.jpg", "seg_1.png"])
def test_a_plain_folder_keeps_its_photos_whatever_it_is_called(tmp_path, place, name):
    frames = listed(grow(tmp_path / place, [name])).frames
    assert frames.select("frame", "night_hint").rows() == [(name, None)]


def test_drives_are_not_mistaken_for_passes(tmp_path):
    drives = ["depth_of_field", "flow_tests", "instance_3", "normal", "seg_01", "segment-12"]
    grow(tmp_path, [f"{drive}/1.png" for drive in drives])
    assert listed(tmp_path).frames["drive"].to_list() == drives


def test_a_stray_figure_is_left_out_but_a_second_dataset_is_not(tmp_path):
    kitti = [f"training/image_2/{number:06}.png" for number in range(8)]
    listing = listed(grow(tmp_path, [*kitti, "devkit/setup.png"]))
    assert (listing.frames.height, listing.skipped) == (8, {"outside_the_layout": 1})
    assert len(names(grow(tmp_path, [f"mine/{number}.png" for number in range(5)]))) == 14


def test_a_layout_can_be_forced(tmp_path):
    grow(tmp_path, ["image_3/000001.png", "depth/1.png", "other/1.png"])
    assert names(tmp_path, layout="plain") == ["image_3/000001.png", "other/1.png"]
    assert len(names(tmp_path, layout="all")) == 3
    assert names(tmp_path, layout="KITTI", cameras=["image_3"]) == ["image_3/000001.png"]
    with pytest.raises(SeddError, match="'kity' is not a layout: choose one of kitti, "):
        listed(tmp_path, layout="kity")


def test_kitti_s_devkit_gives_object_images_their_raw_drives(tmp_path):
    grow(tmp_path, ["training/image_2/000000.png", "training/image_2/000001.png"])
    mapping = (
        "2011_09_26 2011_09_26_drive_0005_sync 0000000109\n"
        "2011_09_28 2011_09_28_drive_0106_sync 0000000048\n"
    )
    grow(tmp_path / "mapping", {"train_rand.txt": "2,1", "train_mapping.txt": mapping})
    for location in (tmp_path, tmp_path / "training/image_2"):
        assert listed(location).frames.select("drive", "index").rows() == [
            ("2011_09_26_drive_0005", 109),
            ("2011_09_28_drive_0106", 48),
        ]


def test_nuscenes_tables_give_scenes_and_night(tmp_path):
    files = [f"samples/CAM_FRONT/{LOG}__CAM_FRONT__{time}.jpg" for time in range(4)]
    descriptions = ["Knight street", "Night, after rain", "Rain", "A scene in another part"]
    tables = {
        "sample_data": [{"filename": f, "sample_token": f"s{n}"} for n, f in enumerate(files)],
        "sample": [{"token": f"s{n}", "scene_token": f"c{n}"} for n in range(4)],
        "scene": [
            {"token": f"c{n}", "name": f"scene-{n}", "description": description}
            for n, description in enumerate(descriptions)
        ],
    }
    root = grow(tmp_path / "nuscenes", files[:3])
    grow(root, {f"v1.0-mini/{name}.json": json.dumps(rows) for name, rows in tables.items()})
    for location in (root, root / "samples/CAM_FRONT", pack(root, "gztar")):
        assert listed(location).frames.select("drive", "condition", "night_hint").rows() == [
            ("scene-0", None, None),
            ("scene-1", None, "night"),
            ("scene-2", "rain", None),
        ]


def test_shift_is_read_from_its_archives_and_judged_by_the_sun(tmp_path):
    front = tmp_path / "shift/continuous/images/10x/val/front"
    sequences = ["0000-aaaa", "0001-bbbb", "0002-cccc"]
    for group in ("img", "depth"):
        files = [f"{sequence}/00000000_{group}_front.jpg" for sequence in sequences]
        pack(grow(tmp_path / group, files), to=front / group)
    table = """\
        video,start_timeofday_coarse,start_sun_altitude_angle,end_sun_altitude_angle,shift_type
        0000-aaaa,daytime,90,-5.0,daytime_to_night
        0001-bbbb,night,75,75,clear_to_rainy
        0002-cccc,daytime,-5,-5,clear_to_foggy"""
    grow(front, {"seq.csv": table})
    for location in (tmp_path / "shift", front / "img.zip"):
        assert listed(location).frames.select("drive", "condition", "night_hint").rows() == [
            ("0000-aaaa", "daytime_to_night", "likely"),
            ("0001-bbbb", "clear_to_rainy", "day"),
            ("0002-cccc", "clear_to_foggy", "night"),
        ]


def test_shift_s_videos_are_read_from_their_tar(tmp_path):
    clip = grow(tmp_path, {"clip.mp4": film(25)}) / "clip.mp4"
    for view in ("front", "left_90"):
        (tmp_path / "shift" / view).mkdir(parents=True)
        with tarfile.open(tmp_path / "shift" / view / "img.tar", "w") as tar:
            tar.add(clip, "0080-33ee.mp4")
    listing = listed(tmp_path / "shift")
    assert described(listing) == [
        (f"front/img.tar/0080-33ee.mp4/{n}", ("0080-33ee", n, "front", None)) for n in (0, 10, 20)
    ]
    assert (listing.layout, listing.skipped) == ("shift", {"other_camera": 1})


@pytest.mark.parametrize(
    "table", ["det_20/det_val.json", "bdd100k_labels_images_val.json", f"100k/val/{RIDE}.json"]
)
def test_bdd100k_labels_give_weather_and_a_hint(tmp_path, table):
    grow(tmp_path, [f"images/100k/val/{RIDE}.jpg", f"images/100k/val/{OTHER_RIDE}.jpg"])
    record = {"name": f"{RIDE}.jpg", "attributes": {"timeofday": "night", "weather": "rainy"}}
    labels = json.dumps(record if RIDE in table else [record, {"name": "x.jpg"}])
    grow(tmp_path / "labels", {table: "\ufeff" + labels})
    for location in (tmp_path, tmp_path / "images/100k/val")[: 1 if RIDE in table else 2]:
        rows = listed(location).frames.select("condition", "night_hint").rows()
        assert rows == [("rainy", "likely"), (None, None)]
    grow(tmp_path / "labels", {table: labels[:-9]})
    with pytest.raises(SeddError, match=f"{table} is not whole JSON"):
        listed(tmp_path)


def test_carla2real_s_raw_and_enhanced_frames_are_two_datasets(tmp_path):
    grow(tmp_path, [f"{kind}/a4K3b9Qw1x102.png" for kind in ("RGBFrames", "EnhancedFrames")])
    status = json.dumps({"town": "Town03", "weather": "ClearNight"})
    grow(tmp_path, {"WorldStatus/a4K3b9Qw1x102.json": status})
    assert names(tmp_path) == ["EnhancedFrames/a4K3b9Qw1x102.png"]
    assert names(tmp_path, cameras=["RGBFrames"]) == ["RGBFrames/a4K3b9Qw1x102.png"]
    raw = listed(tmp_path / "RGBFrames").frames
    assert raw.select("drive", "index", "night_hint").rows() == [("Town03", 102, "night")]


@pytest.mark.parametrize(
    ("folder", "count", "drives"),
    [
        ("real/kitti", 52, 29),
        ("real/bdd100k", 300, 300),
        ("real/nuscenes", 12, 4),
        ("synthetic/carla", 90, 5),
        ("synthetic/carla_hd", 8, 1),
    ],
)
def test_the_sample_sets_give_their_known_counts(frames, folder, count, drives):
    table = listed(frames / folder).frames
    assert (table.height, table["drive"].n_unique()) == (count, drives)
