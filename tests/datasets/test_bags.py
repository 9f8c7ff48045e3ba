import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.formats import batch_name, is_batch_file
from sedd_ops.datasets.reading import read_pixels
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.storage.filesystem import LocalLocation
from tests.datasets.passes import as_file, as_video, deep_depth, mask, photo, view
from tests.datasets.trees import grow, listed, load, pack

TYPES = {True: get_typestore(Stores.ROS1_NOETIC), False: get_typestore(Stores.ROS2_HUMBLE)}
FRONT = "/cam/front/image_raw"


def raw(encoding, paint=photo, padding=0):
    def fields(scene):
        values = paint(scene)
        rows = np.pad(values.reshape(len(values), -1).view(np.uint8), ((0, 0), (0, padding)))
        size = {"height": len(values), "width": values.shape[1], "step": rows.shape[1]}
        is_big = int(values.dtype.byteorder == ">")
        return "Image", {**size, "encoding": encoding, "is_bigendian": is_big, "data": rows.ravel()}

    return fields


def compressed(paint):
    def fields(scene):
        data = np.frombuffer(as_file(paint(scene), ".png"), np.uint8)
        return "CompressedImage", {"format": "rgb8; png compressed bgr8", "data": data}

    return fields


def record(path, kind, topics, scenes=range(5)):
    """Two messages per second on each topic. `kind` is bag, mcap, db3, or zstd for a packed db3."""
    is_ros1 = kind == "bag"
    types = TYPES[is_ros1]
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_ros1:
        writer = rosbag1.Writer(path.with_suffix(".bag"))
    else:
        storage = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag2.Writer(path, version=9, storage_plugin=storage)
    if kind == "zstd":
        writer.set_compression(rosbag2.CompressionMode.MESSAGE, rosbag2.CompressionFormat.ZSTD)
    stamp = types.types["builtin_interfaces/msg/Time"](0, 0)
    header = types.types["std_msgs/msg/Header"](*[0] * is_ros1, stamp, "camera")
    serialize = types.serialize_ros1 if is_ros1 else types.serialize_cdr
    with writer:
        writer.add_connection("/speed", "std_msgs/msg/Float32", typestore=types)
        for topic, make in topics.items():
            name = f"sensor_msgs/msg/{make(0)[0]}"
            connection = writer.add_connection(topic, name, typestore=types)
            for place, scene in enumerate(scenes):
                message = types.types[name](header=header, **make(scene)[1])
                writer.write(connection, 10**18 + place * 500_000_000, serialize(message, name))
    return path.with_suffix(".bag") if is_ros1 else path


def pictures(location, **settings):
    frames = listed(location, **settings).frames
    found = dict(read_pixels(Source(location=location), frames))
    return [found[frame] for frame in frames["frame"]]


RIG = {
    "/cam/back/image_raw/compressed": compressed(view(1)),
    FRONT: raw("rgb8"),
    "/cam/front/depth/image_rect": raw("16UC1", deep_depth),
    "/a": raw("rgb8", mask),
}


@pytest.mark.parametrize("kind", ["bag", "mcap", "db3", "zstd"])
def test_a_bag_s_image_topics_are_its_cameras(tmp_path, kind):
    name = record(tmp_path / "set/drive", kind, RIG).name
    bag = (tmp_path / "set").rename(tmp_path / "set #1?") / name
    np.testing.assert_equal(pictures(bag), [photo(scene) for scene in (0, 2, 4)])
    back = pictures(bag, cameras=["cam/back/image_raw/compressed"], video_fps=2)
    np.testing.assert_equal(back, [photo(scene, 1) for scene in range(5)])
    account = load(bag).account
    assert (account.cameras, account.drives) == ({FRONT: 3}, 1)
    assert (account.excluded["not_a_photo"], account.excluded["other_camera"]) == (2, 1)


@pytest.mark.parametrize("kind", ["bag", "mcap", "db3"])
def test_bags_are_drives_in_any_container_and_a_cut_one_is_lost_frames(tmp_path, kind):
    for drive in range(3):
        record(tmp_path / f"set/d{drive}", kind, {FRONT: raw("rgb8", view(drive))})
    cut = next((tmp_path / "set").rglob(f"d2*.{kind}"))
    cut.write_bytes(cut.read_bytes()[:200_000])
    before = sorted((tmp_path / "set").rglob("*"))
    for location in (tmp_path / "set", pack(tmp_path / "set"), pack(tmp_path / "set", "gztar")):
        dataset = load(location, cameras=[FRONT])
        assert dataset.frames["drive"].to_list() == ["d0"] * 3 + ["d1"] * 3
        assert dataset.account.excluded["unreadable"] == 3
        assert "truncated or damaged bag" in "".join(dataset.account.unreadable.values())
    assert sorted((tmp_path / "set").rglob("*")) == before


def bayer(scene):
    mosaic = photo(scene)[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = photo(scene)[::2, ::2, 0], photo(scene)[1::2, 1::2, 2]
    return mosaic


@pytest.mark.parametrize(
    "topic",
    [
        raw("bgr8", lambda scene: photo(scene)[..., ::-1].copy(), padding=3),
        raw("bgra8", lambda scene: cv2.cvtColor(photo(scene), cv2.COLOR_RGB2BGRA)),
        raw("rgb16", lambda scene: (photo(scene).astype(int) * 16).astype(">u2")),
        raw("bayer_rggb8", bayer),
        raw("yuv422", lambda scene: cv2.cvtColor(photo(scene), cv2.COLOR_RGB2YUV_UYVY)),
    ],
)
def test_each_encoding_gives_the_picture(tmp_path, topic):
    (pixels,) = pictures(record(tmp_path / "a", "bag", {FRONT: topic}, scenes=[0]))
    assert cv2.absdiff(pixels, photo(0)).mean() < 3


def test_an_unknown_encoding_is_named_and_a_bag_without_images_is_counted(tmp_path):
    record(tmp_path / "a", "bag", {FRONT: raw("nv24")}, scenes=[0])
    record(tmp_path / "b", "bag", {})
    dataset = load(tmp_path)
    assert "the encoding nv24 is not read" in dataset.problem()
    assert dataset.skipped == {"not_an_image": 1}


@pytest.mark.parametrize("name", ["1.jpg", "1.mp4", "1.bag", "1.zip", "1.tar"])
def test_a_git_lfs_pointer_is_named(tmp_path, name):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 326800\n"
    assert (
        "Git LFS pointer in place of the file: run"
        in load(grow(tmp_path, {name: pointer})).problem()
    )


def test_which_files_are_batches():
    files = ["a.tar.gz", "a.ZIP", "a.mcap", "a.bag", "a.TS", "a.png", "a.txt", "a.bag.active"]
    assert [batch_name(name) for name in files if is_batch_file(name)] == ["a"] * 5


@pytest.mark.parametrize("kind", ["bag", "mcap", "mp4", "mpegts"])
def test_passing_trouble_is_never_taken_for_damage(tmp_path, monkeypatch, kind):
    if kind in ("bag", "mcap"):
        record(tmp_path / "set/a", kind, {FRONT: raw("rgb8")})
    else:
        grow(
            tmp_path / "set", {"a.mp4": as_video([photo(n) for n in range(15)] * 3, kind, rate=15)}
        )
    read, reads = LocalLocation._read, []

    def read_or_fail(*given):
        reads.append(given)
        if len(reads) == failing:
            raise OSError("the disk hiccups")
        return read(*given)

    monkeypatch.setattr(LocalLocation, "_read", read_or_fail)
    for failing in range(1, 99, 2):
        reads.clear()
        try:
            dataset = load(tmp_path / "set")
        except SeddError as error:
            assert "the disk hiccups" in str(error)
        else:
            assert len(reads) < failing
            break
    assert (dataset.account.kept + dataset.account.excluded["duplicate"]) == 3
