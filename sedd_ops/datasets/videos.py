"""Videos, through PyAV, which is imported only when there is one."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from itertools import dropwhile
from typing import IO, Any

import numpy as np

from sedd_ops.datasets.decoding import Samples, UnreadableFrame, require_size
from sedd_ops.datasets.pixels import from_hdr_video
from sedd_ops.datasets.storage.archives import DAMAGE

# Left to itself, FFmpeg would also follow a playlist to other files and hosts.
_FORMATS = {"format_whitelist": "mov,matroska,avi,mpegts,hevc,h264"}
_USUAL_RATE = 25
_UNTAGGED = 2  # FFmpeg's numbers, as in ITU-T H.273
_HDR_CURVES = {16: "pq", 18: "hlg"}
# A header that claims more than this many times the frames that are there is itself wrong.
_MOST_LOST = 200


def frame_times(file: IO[bytes]) -> np.ndarray:
    """The second at which each frame is shown, from its packet and without decoding.

    A video that ends before its header says also gets times for the frames that it has lost.
    """
    with _open(file) as (container, stream):
        rate = float(stream.guessed_rate or stream.average_rate or _USUAL_RATE)
        ticks, end = [], 0.0
        for packet in container.demux():
            tick = packet.dts if packet.pts is None else packet.pts
            if packet.size and tick is not None:
                end = max(end, float((tick + (packet.duration or 0)) * packet.time_base))
            if packet.size and packet.stream_index == stream.index:
                ticks.append((tick, packet.is_keyframe, packet.is_discard))
        # A recording may start between key frames, and a trimmed MP4 keeps frames that it hides.
        ticks = list(dropwhile(lambda frame: not frame[1], ticks))
        shown = [tick for tick, _, is_hidden in ticks if not is_hidden]
        if not shown:
            raise UnreadableFrame("a video without frames")
        if None in shown:  # a bare stream has only a rate
            return np.arange(len(shown)) / rate
        times = np.sort(shown) * float(stream.time_base)
        times = times[times >= shown[0] * float(stream.time_base)]
        missing = _claimed_seconds(container, stream) - end
    if missing > 0.5 and missing * rate < _MOST_LOST * len(times):
        times = np.append(times, times[-1] + np.arange(1, round(missing * rate) + 1) / rate)
    return times


def pictures(file: IO[bytes], numbers: Set[int]) -> Iterator[tuple[int, Samples]]:
    """The frames with these numbers, as far as the video is sound."""
    last = max(numbers)
    with _open(file) as (container, stream):
        # Decoders paint over damage unless told otherwise, and later frames inherit the paint.
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
        packets = dropwhile(lambda packet: not packet.is_keyframe, container.demux(stream))
        frames = (frame for packet in packets for frame in packet.decode())
        for number, frame in enumerate(frames):
            if frame.is_corrupt:
                raise UnreadableFrame("damaged video")
            if number in numbers:
                yield number, _samples(frame)
            if number == last:
                return


def _samples(frame: Any) -> Samples:
    # Like players, take an untagged HD video for BT.709. FFmpeg alone would take it for BT.601.
    is_hd = frame.width >= 1280 or frame.height > 576
    matrix = "ITU709" if frame.colorspace == _UNTAGGED and is_hd else None
    curve = _HDR_CURVES.get(frame.color_trc)
    pixels = frame.to_ndarray(format="rgb48le" if curve else "rgb24", src_colorspace=matrix)
    if curve:
        pixels = from_hdr_video(pixels, curve)
    return Samples(np.ascontiguousarray(np.rot90(pixels, frame.rotation // 90)), "video", curve)


def _claimed_seconds(container: Any, stream: Any) -> float:
    if container.format.name == "avi":  # its duration is scaled to the bytes that are there
        return float(stream.frames * stream.time_base)
    return (container.duration or 0) / 1e6


@contextmanager
def _open(file: IO[bytes]) -> Iterator[tuple[Any, Any]]:
    import av

    try:
        with av.open(file, "r", container_options=_FORMATS, buffer_size=2**18) as container:
            stream: Any = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise UnreadableFrame("no video stream of a known codec")
            require_size(stream.codec_context.width, stream.codec_context.height)
            yield container, stream
    except (av.FFmpegError, *DAMAGE):
        raise UnreadableFrame("truncated or damaged video") from None
