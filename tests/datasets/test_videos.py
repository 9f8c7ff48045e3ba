import zipfile

import numpy as np
import pytest

from sedd_ops.datasets.reading import read_pixels
from sedd_ops.datasets.source import Source
from tests.datasets.trees import film, grow, listed, load, pack


def pictures(location, **settings):
    frames = listed(location, **settings).frames
    return dict(read_pixels(Source(location=str(location)), frames))


@pytest.mark.parametrize(("name", "kind"), [("clip.MP4", "mp4"), ("clip.mkv", "matroska")])
@pytest.mark.parametrize(
    ("fps", "numbers"), [(1, [0, 10, 20]), (3, [0, 3, 7, 10, 13, 17, 20]), (99, range(22))]
)
def test_a_video_is_sampled_at_the_set_rate(tmp_path, name, kind, fps, numbers):
    sampled = pictures(grow(tmp_path, {name: film(22, kind=kind)}) / name, video_fps=fps)
    assert list(sampled) == [f"{name}/{number}" for number in numbers]
    levels = [pixels.mean() for pixels in sampled.values()]
    assert levels == pytest.approx([60 + 4 * number for number in numbers], abs=1.9)


def test_each_video_is_a_drive_in_any_container(tmp_path):
    videos = {"a.mp4": film(12), "b/rgb.mp4": film(3), "b/depth.mp4": film(3)}
    folder = grow(tmp_path / "clips", videos)
    assert listed(folder).frames["drive"].to_list() == ["a", "a", "b"]
    with zipfile.ZipFile(tmp_path / "stored.zip", "w") as stored:
        for name, content in videos.items():
            stored.writestr(name, content)
    for archive in (stored.filename, *(pack(folder, kind) for kind in ("zip", "tar", "gztar"))):
        np.testing.assert_equal(pictures(archive), pictures(folder))


def test_a_video_that_was_filmed_upside_down_is_turned(tmp_path):
    sampled = pictures(grow(tmp_path, {"a.mp4": film(1), "b.mp4": film(1, turn=180)}))
    np.testing.assert_array_equal(sampled["b.mp4/0"], sampled["a.mp4/0"][::-1, ::-1])


def test_bad_videos_are_named_and_never_padded(tmp_path):
    whole = film(30, movflags="frag_keyframe+empty_moov")
    holed = bytearray(film(30))
    holed[len(holed) // 2 : len(holed) // 2 + 900] = bytes(900)
    files = {"good.mp4": whole, "cut.mp4": film(30)[:5000], "empty.mp4": b"", "holed.mp4": holed}
    grow(tmp_path, files | {"list.mp4": "ffconcat version 1.0\nfile good.mp4"})
    dataset = load(tmp_path)
    assert set(dataset.account.unreadable) == {"cut.mp4", "empty.mp4", "list.mp4", "holed.mp4/20"}
    assert dataset.account.excluded["unreadable"] == 3 + 3 + 3 + 1
