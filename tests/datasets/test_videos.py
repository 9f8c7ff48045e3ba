import io
import struct
import threading
import zipfile
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sedd_ops.datasets import recordings, videos
from sedd_ops.datasets.reading import read_pixels
from sedd_ops.datasets.recordings import sample_numbers
from sedd_ops.datasets.source import Source
from tests.datasets.passes import as_video, photo
from tests.datasets.trees import film, grow, listed, load, names, pack, picture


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
    clips = {"a.mp4": film(12), "b/rgb.mp4": film(3), "b/depth.mp4": film(3)}
    folder = grow(tmp_path / "clips", clips)
    assert listed(folder).frames["drive"].to_list() == ["a", "a", "b"]
    with zipfile.ZipFile(tmp_path / "stored.zip", "w") as stored:
        for name, content in clips.items():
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


def timed(kind, milliseconds, codec="libx264", **options):
    """A video with a frame at each of these times."""
    file = io.BytesIO()
    with av.open(file, "w", format=kind) as container:
        stream = container.add_stream(codec, 10, width=40, height=24, options=options)
        if kind != "avi":
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, time in enumerate(milliseconds):
            frame = av.VideoFrame.from_ndarray(picture(number), format="rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def with_index_first(mp4, path):
    copy = av.open(path, "w", options={"movflags": "faststart"})
    with copy, av.open(io.BytesIO(mp4)) as original:
        stream = copy.add_stream_from_template(original.streams[0])
        for packet in filter(lambda packet: packet.size, original.demux()):
            packet.stream = stream
            copy.mux(packet)
    return path.read_bytes()


def numbers(dataset):
    return dataset.frames["index"].to_list(), dataset.account.excluded["unreadable"]


@pytest.mark.parametrize(
    ("name", "kind", "codec"),
    [("a.mp4", "mp4", "libx264"), ("a.mkv", "matroska", "libx264"), ("a.avi", "avi", "mpeg4")],
)
def test_a_video_of_varying_rate_is_sampled_by_time(tmp_path, name, kind, codec):
    times = [*range(0, 2000, 100), *range(2000, 5001, 500)]
    dataset = load(grow(tmp_path, {name: timed(kind, times, codec)}))
    assert numbers(dataset) == ([0, 10, 20, 22, 24, 26], 0)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(1, 3000), min_size=1, max_size=30), st.sampled_from([0.5, 1, 3]))
def test_the_sampled_frames_are_those_nearest_to_each_beat(gaps, fps):
    times = np.cumsum([0, *gaps]) / 1000 * 1.0001  # so that no beat falls halfway
    beats = np.arange(0, times[-1] + np.median(np.diff(times)) / 2, 1 / fps)
    nearest = {int(np.abs(times - beat).argmin()) for beat in beats}
    assert sample_numbers(times + 7, fps) == sorted(nearest)


def test_a_header_s_count_of_frames_is_not_trusted(tmp_path):
    fragmented = io.BytesIO()
    with av.open(fragmented, "w", format="mp4", options={"movflags": "frag_keyframe"}) as file:
        stream = file.add_stream("libx264", 10, width=40, height=24, options={"g": "12"})
        for number in range(40):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture(number), format="rgb24")))
        file.mux(stream.encode())
    assert numbers(load(grow(tmp_path / "a", {"a.mp4": fragmented.getvalue()}))) == (
        [0, 10, 20, 30],
        0,
    )
    boastful = bytearray(timed("avi", range(0, 2000, 100), "mpeg4"))
    for chunk, field in ((b"avih", 24), (b"strh", 40)):
        struct.pack_into("<I", boastful, boastful.index(chunk) + field, 2_000_000_000)
    assert numbers(load(grow(tmp_path / "b", {"a.avi": boastful}))) == ([0, 10], 0)


def test_a_transport_stream_may_start_between_key_frames(tmp_path):
    whole = timed("mpegts", range(0, 4000, 100), g="10", sc_threshold="0")
    cut = whole[len(whole) // 188 // 8 * 188 :]
    sampled = pictures(grow(tmp_path, {"whole.ts": whole, "cut.ts": cut}))
    assert len(sampled) == 4 + 3
    for number in (0, 10, 20):
        np.testing.assert_equal(sampled[f"cut.ts/{number}"], sampled[f"whole.ts/{number + 10}"])


def test_a_bare_stream_is_sampled_at_its_own_rate_and_typescript_is_no_video(tmp_path):
    hevc = as_video([photo(number // 4) for number in range(12)], "hevc", "libx265", rate=4)
    dataset = load(grow(tmp_path, {"video.hevc": hevc, "viewer.ts": "export const a = 1;\n"}))
    assert numbers(dataset) == ([0, 4, 8], 0)
    assert dataset.skipped == {"not_an_image": 1}


@pytest.mark.parametrize("name", ["mp4", "faststart.mp4", "mkv", "avi", "tar"])
def test_a_container_that_was_cut_short_counts_as_its_lost_frames(tmp_path, name):
    for drive in range(5):
        times = range(drive, 10_000, 100)
        if name == "tar":
            frames = grow(tmp_path / f"source/{drive}", [f"{drive}{n}.png" for n in range(10)])
            content = pack(frames, "tar").read_bytes()
        elif name == "faststart.mp4":
            content = with_index_first(timed("mp4", times), tmp_path / "a.mp4")
        else:
            content = timed({"mkv": "matroska"}.get(name, name), times, "mpeg4")
        length = len(content) // 3 if drive < 3 else None
        grow(tmp_path / "set", {f"{drive}.{name}": content[:length]})
    dataset = load(tmp_path / "set")
    assert dataset.table.height == 50
    assert dataset.account.excluded["unreadable"] >= 18
    assert len(dataset.account.unreadable) == 3


def test_a_lost_archive_of_depth_maps_costs_no_frames(tmp_path):
    grow(grow(tmp_path, ["rgb/1.png"]), {"depth.zip": b"PK"})
    assert listed(tmp_path).skipped == {"not_a_photo": 1}


def flat_video(yuv, size, pixel_format="yuv420p", **tags):
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as container:
        stream = container.add_stream("ffv1", 1, width=size[0], height=size[1])
        stream.codec_context.pix_fmt = pixel_format
        frame = av.VideoFrame(*size, pixel_format)
        for plane, value in zip(frame.planes, yuv, strict=True):
            kind = np.uint16 if "10" in pixel_format else np.uint8
            plane.update(np.full(plane.buffer_size // kind().itemsize, value, kind).tobytes())
        for tag, value in tags.items():
            setattr(stream.codec_context, tag, value)
            setattr(frame, tag, value)
        container.mux(stream.encode(frame) + stream.encode())
    return file.getvalue()


@pytest.mark.parametrize(
    ("yuv", "size", "tags"),
    [
        ((51, 109, 212), (64, 64), {"colorspace": 1}),  # the red bar of BT.709
        ((51, 109, 212), (1280, 720), {}),
        ((65, 100, 212), (64, 64), {}),  # and of BT.601
    ],
)
def test_colours_follow_the_matrix_that_is_tagged_or_usual_for_the_size(tmp_path, yuv, size, tags):
    (pixels,) = pictures(grow(tmp_path, {"a.mkv": flat_video(yuv, size, **tags)})).values()
    assert pixels[9, 9].tolist() == pytest.approx([191, 0, 0], abs=3)


@pytest.mark.parametrize(("curve", "tag", "signal"), [("PQ", 16, 0.38), ("HLG", 18, 0.38)])
def test_hdr_video_shows_a_grey_card_as_srgb_does(tmp_path, curve, tag, signal):
    yuv = (64 + round(876 * signal), 512, 512)  # an 18% card, by ITU-R BT.2408
    grow(tmp_path, {"a.mkv": flat_video(yuv, (64, 64), "yuv420p10le", color_trc=tag, colorspace=9)})
    assert pictures(tmp_path)["a.mkv/0"].mean() == pytest.approx(110, abs=12)
    assert f"the {curve} curve" in load(tmp_path).account.notes[-1]


def test_two_videos_per_core_are_decoded_at_once(tmp_path, monkeypatch):
    grow(tmp_path, {f"{number}.mp4": film(12) for number in range(4)})
    expected = names(tmp_path)
    together, decode = threading.Barrier(4, timeout=20), videos.pictures
    monkeypatch.setattr(recordings, "usable_cores", lambda: 2)
    monkeypatch.setattr(videos, "pictures", lambda *given: (together.wait(), decode(*given))[1])
    assert sorted(pictures(tmp_path)) == expected
