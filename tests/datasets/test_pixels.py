"""Deep, floating-point and padded files must give the picture that an 8-bit export would."""

import io

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.appearance import Look, look_of
from sedd_ops.datasets.decoding import UnreadableFrame, decode
from sedd_ops.datasets.facts import decode_frame, preview_jpeg
from sedd_ops.datasets.reading import Payload, read_pixels
from tests.datasets.passes import as_file, grey, photo, plant
from tests.datasets.streets import night
from tests.datasets.trees import encode, grow, load

SIGNAL = photo(0) / 255
LINEAR = np.where(SIGNAL > 0.04045, ((SIGNAL + 0.055) / 1.055) ** 2.4, SIGNAL / 12.92).astype("f4")


def exr(channels):
    file = io.BytesIO()
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION}, channels).write(file)
    return file.getvalue()


def tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, photometric="rgb", **options)
    return file.getvalue()


def planes(layer):
    return {f"{layer}.{name}": LINEAR[..., at].copy() for at, name in enumerate("RGB")}


FLOATING = {
    "half exr": exr({"RGB": LINEAR.astype("f2")}),
    "exr with alpha": exr({"RGBA": np.dstack([LINEAR, 0 * LINEAR[..., 0]])}),
    "blender's layers": exr(
        planes("ViewLayer.Combined") | {"ViewLayer.Depth.Z": LINEAR[..., 0].copy()}
    ),
    "tiff": tiff(LINEAR),
    "compressed tiff": tiff(LINEAR, compression="zlib"),
    "tiff in half planes": tiff(LINEAR.astype("f2").transpose(2, 0, 1), planarconfig="separate"),
}


@pytest.mark.parametrize("case", FLOATING)
def test_linear_light_is_put_on_the_srgb_curve(case):
    decoded = decode(FLOATING[case])
    assert cv2.absdiff(decoded.pixels, photo(0)).max() <= 1
    assert decoded.curve == "linear"
    with pytest.raises(UnreadableFrame):
        decode(FLOATING[case][: len(FLOATING[case]) * 2 // 3])


def test_floating_frames_are_noted_and_their_other_passes_left_out(tmp_path):
    passes = {"a": LINEAR, "b": LINEAR[..., [0, 0, 0]] * 80, "c": 2 * LINEAR - 1}
    grow(tmp_path, {f"{name}/1.exr": exr({"RGB": v.copy()}) for name, v in passes.items()})
    dataset = load(tmp_path)
    assert dataset.frames["frame"].to_list() == ["a/1.exr"]
    assert "taken as linear light" in dataset.account.notes[-1]
    assert load(grow(tmp_path, {"a/1.png": encode(photo(0))})).account.codecs == {"png": 1}
    with pytest.raises(UnreadableFrame, match="most of its values are above 1"):
        decode(exr({"RGB": 900 * LINEAR}))


def deep(bits, gain=1.0):
    return lambda scene: (photo(scene) * gain).astype(np.uint16) << (bits - 8)


@pytest.mark.parametrize(("bits", "kind"), [(10, "png"), (12, "tiff"), (14, "ppm"), (16, "png")])
def test_a_sensor_s_bits_are_found_where_highlights_show_them(tmp_path, bits, kind):
    plant(tmp_path, {f"{{n}}.{kind}": deep(bits)})
    dataset = load(tmp_path)
    found = dict(read_pixels(dataset.source, dataset.frames))
    np.testing.assert_equal(found, {f"{scene}.{kind}": photo(scene) for scene in range(4)})
    assert [f"read as {bits} bits" in note for note in dataset.account.notes] == [True] * (
        bits < 16
    )


def test_bits_are_asked_for_where_the_values_leave_them_open(tmp_path):
    plant(tmp_path, {"{n}.png": deep(12, gain=0.6)})
    with pytest.raises(SeddError, match=r"from 0 to only 2,448.*--bits 12 \(bits = 12 in sedd"):
        load(tmp_path)
    dataset = load(tmp_path, bits=12, night="keep")
    assert next(read_pixels(dataset.source, dataset.frames))[1].max() == 153


def test_bits_leave_other_files_as_they_are(tmp_path):
    plant(tmp_path, {"a/{n}.png": photo, "b/{n}.png": deep(16)})
    given = load(tmp_path, bits=12)
    assert given.table.equals(load(tmp_path).table)
    assert "beyond 12 bits" in given.account.notes[0]
    with pytest.raises(UnreadableFrame, match="need more than 12 bits"):
        decode(as_file(deep(14)(0), ".png"), 12)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(4, 150), st.integers(0, 1), st.booleans(), st.sampled_from([0, 16, 114, 255]))
def test_bars_are_cropped_exactly(bar, odd, at_the_sides, shade):
    widths = [(0, 0), (bar, bar + odd)] if at_the_sides else [(bar, bar + odd), (0, 0)]
    decoded = decode(encode(np.pad(photo(1), [*widths, (0, 0)], constant_values=shade), "bmp"))
    np.testing.assert_array_equal(decoded.pixels, photo(1))
    assert decoded.bars


def test_bars_and_grey_frames_are_noted(tmp_path):
    padded = np.pad(photo(0), ((58, 58), (0, 0), (0, 0)))
    account = load(
        grow(tmp_path, {"1.jpg": encode(padded, "jpeg"), "2.png": encode(grey(1))})
    ).account
    assert [note[:26] for note in account.notes] == [
        "1 of 2 frames are grey, wh",
        "1 of 2 frames had black or",
    ]
    assert set(account.sizes) <= {"256x144", "256x146"}


@pytest.mark.parametrize(("top", "bottom"), [(50, 0), (0, 50), (50, 10)])
def test_a_part_that_failed_to_render_is_no_bar(top, bottom):
    broken = photo(0).copy()
    broken[:top] = broken[len(broken) - bottom :] = 0
    assert not decode(encode(broken)).bars
    assert not decode(encode(night(0) // 4)).bars


@pytest.mark.parametrize("padding", [1, 16, 32, 5000])
def test_a_jpeg_may_be_padded_before_its_end_marker(padding):
    content = encode(photo(0), "jpeg")
    padded = content[:-2] + bytes(padding) + content[-2:]
    np.testing.assert_array_equal(decode(padded).pixels, decode(content).pixels)
    with pytest.raises(UnreadableFrame):
        decode(content[:-900] + bytes(898 + 5000) + content[-2:])


def test_a_jpeg_s_preview_has_the_facts_of_its_decoding():
    large = cv2.resize(photo(0), (1024, 576))
    payload = Payload("1.jpg", encode(large, "jpeg"))
    whole, preview = decode_frame(payload)[0], preview_jpeg(payload)
    assert preview.pop("night") == pytest.approx(whole.pop("night"), abs=0.02)
    assert {**preview, "thumbnail": 0} == {**whole, "thumbnail": 0}
    padded = encode(np.pad(large, ((64, 64), (0, 0), (0, 0))), "jpeg")
    for content in (padded, payload.content[:-999], encode(large), b""):
        assert preview_jpeg(Payload("1.jpg", content)) is None


def test_sample_frames_look_like_photos_and_have_no_bars(frames):
    for folder in frames.glob("*/*"):
        for path in sorted(folder.rglob("*.??g"))[:3]:
            decoded = decode(path.read_bytes())
            assert (look_of(decoded.pixels[::2, ::2].copy()), decoded.bars) == (Look.PHOTO, False)
