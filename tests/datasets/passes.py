"""A simulator's output for numbered scenes: photos, and the passes that are saved beside them."""

import io
from functools import cache

import av
import cv2
import numpy as np

from tests.datasets.streets import day

_PALETTE = np.array([(128, 64, 128), (70, 130, 180), (107, 142, 35), (220, 20, 60)], np.uint8)


@cache
def photo(scene, view=0):
    """With a white cloud, as a sensor's range is filled by daylight."""
    return cv2.circle(day(100 * view + scene), (128, 12), 8, (255, 255, 255), -1)


def view(number):
    return lambda scene: photo(scene, number)


def grey(scene):
    return cv2.cvtColor(photo(scene), cv2.COLOR_RGB2GRAY)


def classes(scene):
    return (cv2.medianBlur(grey(scene), 9) // 24 % 4).astype(np.uint8)


def mask(scene):
    return _PALETTE[classes(scene)]


def _distance(scene):
    return np.linspace(0.95, 0.3, len(photo(scene)))[:, None] - 0.05 * classes(scene)


def depth(scene):
    return (255 * _distance(scene)).astype(np.uint8)


def deep_depth(scene):
    return (5000 * _distance(scene)).astype(np.uint16)


def coded_depth(scene):
    """As CARLA saves it: 24 bits across red, green and blue."""
    code = (_distance(scene) ** 4 * np.linspace(0.9, 1, 256) * 2**24).astype(int)
    return np.dstack([code & 255, code >> 8 & 255, code >> 16]).astype(np.uint8)


def coloured_depth(scene):
    return cv2.applyColorMap(depth(scene), cv2.COLORMAP_TURBO)


def normals(scene):
    slopes = np.gradient(cv2.GaussianBlur(grey(scene), (0, 0), 2).astype(np.float32))
    vectors = np.dstack([*slopes, np.full_like(slopes[0], 3)])
    return np.rint(127.5 + 127 * vectors / np.linalg.norm(vectors, axis=2)[..., None]).astype("u1")


def boxes(scene):
    return cv2.rectangle(photo(scene).copy(), (40 + 5 * scene, 50), (150, 110), (255, 0, 0), 1)


def blend(scene):
    return cv2.addWeighted(photo(scene), 0.6, mask(scene), 0.4, 0)


def fog(scene):
    thickness = 0.8 * _distance(scene)[..., None]
    return np.rint(photo(scene) * (1 - thickness) + thickness * (190, 200, 220)).astype(np.uint8)


def lidar(scene):
    rng = np.random.default_rng(scene)
    points = np.zeros((200, 200, 3), np.uint8)
    points[*rng.integers(200, size=(2, 900))] = rng.integers(60, 255, (900, 3))
    return points


def half_size(scene):
    return cv2.resize(photo(scene), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def black(scene):
    return np.zeros_like(photo(0))


def magenta(scene):
    return np.full_like(photo(0), (255 - scene, 0, 255))


def as_file(pixels, name):
    """The bytes of an image or of a one-second video, by the name's extension."""
    suffix = name[name.rindex(".") :].lower()
    if suffix in _VIDEOS:
        return as_video([pixels] * 5, *_VIDEOS[suffix])
    return cv2.imencode(suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()


_VIDEOS = {".mp4": ("mp4",), ".ts": ("mpegts",), ".hevc": ("hevc", "libx265")}


def as_video(pictures, container="mp4", codec="libx264", rate=5):
    file = io.BytesIO()
    options = {"preset": "ultrafast", "crf": "14"}
    if codec == "libx265":
        options["x265-params"] = "log-level=none:pools=none"
    with av.open(file, "w", format=container) as video:
        height, width = pictures[0].shape[:2]
        stream = video.add_stream(codec, rate, width=width, height=height, options=options)
        for pixels in pictures:
            kind = "rgb24" if pixels.ndim == 3 else "gray"
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format=kind)))
        video.mux(stream.encode())
    return file.getvalue()


def plant(root, streams, scenes=range(4)):
    """Writes each stream. In its path, `n` is the scene, `d` its drive and `t` a timestamp."""
    written = {}
    for template, paint in streams.items():
        written[template] = []
        for scene in scenes:
            time = 1_600_000_000_000 + 50 * scene + len(written)
            name = template.format(n=scene, d=1 + scene // 2, t=time)
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(as_file(paint(scene), name))
            written[template].append(name)
    return written
