"""The image topics of ROS 1 bags and ROS 2 recordings, in MCAP or SQLite."""

import io
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Set
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
import pyarrow as pa

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.decoding import Samples, UnreadableFrame, as_rgb, require_size

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_ROS1, _SQLITE, _ZSTD = b"#ROSBAG", b"SQLite ", b"\x28\xb5\x2f\xfd"
# For each encoding of sensor_msgs/Image: its type, its channels and OpenCV's way to RGB.
_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    "32fc1": ("f4", 1, None),
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    **{
        name.format(bits): (f"u{bits // 8}", channels, conversion)
        for bits in (8, 16)
        for name, channels, conversion in (
            ("mono{}", 1, None),
            ("rgb{}", 3, None),
            ("rgba{}", 4, None),
            ("bgr{}", 3, cv2.COLOR_BGR2RGB),
            ("bgra{}", 4, cv2.COLOR_BGRA2RGB),
            ("{}uc1", 1, None),
            ("{}uc3", 3, cv2.COLOR_BGR2RGB),
            ("{}uc4", 4, cv2.COLOR_BGRA2RGB),
            ("bayer_rggb{}", 1, cv2.COLOR_BayerRGGB2RGB),
            ("bayer_bggr{}", 1, cv2.COLOR_BayerBGGR2RGB),
            ("bayer_gbrg{}", 1, cv2.COLOR_BayerGBRG2RGB),
            ("bayer_grbg{}", 1, cv2.COLOR_BayerGRBG2RGB),
        )
    },
}


@dataclass(frozen=True)
class Message:
    topic: str
    nanoseconds: int
    kind: str
    data: bytes


def message_times(file: IO[bytes], path: Path | None) -> dict[str, np.ndarray]:
    """For each image topic, the second at which each of its messages was recorded."""
    times = defaultdict(list)
    for message in _messages(file, path, topic=None):
        times[message.topic].append(message.nanoseconds)
    return {topic: (np.array(ticks) - ticks[0]) / 1e9 for topic, ticks in times.items()}


def pictures(
    file: IO[bytes], path: Path | None, topic: str, numbers: Set[int]
) -> Iterator[tuple[int, bytes | Samples | UnreadableFrame]]:
    """The messages with these numbers, each as an image file, as samples or as its fault."""
    last, is_ros1 = max(numbers), _starts_with(file, _ROS1)
    for number, message in enumerate(_messages(file, path, topic)):
        if number in numbers:
            try:
                yield number, _picture(message, is_ros1)
            except UnreadableFrame as fault:
                yield number, fault
        if number == last:
            return


def _messages(file: IO[bytes], path: Path | None, topic: str | None) -> Iterator[Message]:
    """In the order of time. `path` is where the file lies on this machine, if it does."""
    try:
        if _starts_with(file, _SQLITE):
            yield from _from_sqlite(file, path, topic)
        else:
            yield from _from_bag_or_mcap(file, topic)
    except (SeddError, MemoryError, UnreadableFrame):
        raise
    except Exception as error:  # the readers raise all kinds, assertions included
        cause = str(error).rstrip(".")[:80] or type(error).__name__
        raise UnreadableFrame(f"truncated or damaged bag: {cause}") from None


def _from_bag_or_mcap(file: IO[bytes], topic: str | None) -> Iterator[Message]:
    from rosbags.rosbag1 import Reader
    from rosbags.rosbag2.storage_mcap import McapReader

    reader: Any = Reader if _starts_with(file, _ROS1) else McapReader
    bag = reader(_OpenFile(file))
    bag.open()
    images = [each for each in bag.connections if each.msgtype in _IMAGE_TYPES]
    others = {each.msgtype for each in bag.connections if each.msgtype.startswith("foxglove")}
    if not images and any("Image" in kind or "Video" in kind for kind in others):
        raise UnreadableFrame("its images are Foxglove messages: record them as sensor_msgs")
    wanted = [each for each in images if topic in (None, each.topic)]
    if wanted:  # to the readers, no connection means all
        for connection, nanoseconds, data in bag.messages(wanted):
            yield Message(connection.topic, nanoseconds, connection.msgtype, data)


def _from_sqlite(file: IO[bytes], path: Path | None, topic: str | None) -> Iterator[Message]:
    """Not through rosbags, which can have only one such stream open in a process."""
    query = f"""
        SELECT name, timestamp, type, {"data" if topic else "x''"}
        FROM messages JOIN topics ON topics.id = topic_id
        WHERE type IN (?, ?) AND name = coalesce(?, name) ORDER BY timestamp
    """
    with ExitStack() as stack:
        path = path or stack.enter_context(_local_copy(file))
        # Being immutable, it gets no lock and no journal beside it.
        database = sqlite3.connect(
            f"{path.as_uri()}?immutable=1", uri=True, check_same_thread=False
        )
        stack.enter_context(closing(database))
        for row in database.execute(query, (*_IMAGE_TYPES, topic)):
            yield Message(*row)


@contextmanager
def _local_copy(file: IO[bytes]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "copy.db3")
        try:
            with path.open("wb") as copy:
                shutil.copyfileobj(file, copy, 2**23)
        except OSError as error:
            raise SeddError(
                f"A .db3 recording cannot be copied to {folder} ({error.strerror}): "
                "set TMPDIR to a folder with room for it."
            ) from None
        yield path


def _picture(message: Message, is_ros1: bool) -> bytes | Samples:
    try:
        data = message.data
        if data.startswith(_ZSTD):  # ROS 2 can compress message by message
            data = pa.CompressedInputStream(io.BytesIO(data), "zstd").read()
        types = _message_types(is_ros1)
        image = (types.deserialize_ros1 if is_ros1 else types.deserialize_cdr)(data, message.kind)
    except MemoryError:
        raise
    except Exception:
        raise UnreadableFrame("a damaged image message") from None
    return image.data.tobytes() if hasattr(image, "format") else _raw_samples(image)


def _raw_samples(image: Any) -> Samples:
    if image.encoding.lower() not in _ENCODINGS:
        raise UnreadableFrame(f"the encoding {image.encoding[:20]} is not read: record rgb8")
    code, channels, conversion = _ENCODINGS[image.encoding.lower()]
    require_size(image.width, image.height)
    stored = np.dtype((">" if image.is_bigendian else "<") + code)
    row_bytes = image.width * channels * stored.itemsize
    if not 0 < row_bytes <= image.step or not 0 < image.height * image.step == len(image.data):
        raise UnreadableFrame("an image message whose size does not fit its data")
    rows = np.ascontiguousarray(image.data.reshape(image.height, -1)[:, :row_bytes])
    values = rows.view(stored).astype(code).reshape(image.height, image.width, channels)
    try:
        return Samples(as_rgb(cv2.cvtColor(values, conversion) if conversion else values), "raw")
    except cv2.error:
        raise UnreadableFrame("an image message whose size does not fit its encoding") from None


@cache
def _message_types(is_ros1: bool) -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)


def _starts_with(file: IO[bytes], magic: bytes) -> bool:
    start = file.read(len(magic))
    file.seek(0)
    return start == magic


@dataclass(frozen=True)
class _OpenFile:
    """What rosbags asks of a path, for a file that may lie in an archive or on a server."""

    file: IO[bytes]

    def exists(self) -> bool:
        return True

    def open(self, mode: str) -> IO[bytes]:
        return self.file

    def __str__(self) -> str:
        return "bag"
