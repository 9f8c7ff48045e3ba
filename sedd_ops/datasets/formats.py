"""Which files are read, by the ends of their names. The patterns are matched without case."""

import re

IMAGE = r"\.(?:png|jpe?g|jpe|jfif|webp|bmp|tiff?|exr|p[pgn]m)$"
VIDEO = r"\.(?:mp4|m4v|mov|mkv|webm|avi|ts|mts|m2ts|hevc|h?26[45])$"
BAG = r"\.(?:bag|mcap|db3)$"
ARCHIVE = r"\.(?:zip|tar|tgz|tbz2?|txz|tar\.(?:gz|bz2|xz))$"
UNREAD_ARCHIVE = r"\.(?:rar|7z|hdf5|h5|zstd?)$"
CONTAINER = f"{VIDEO}|{BAG}|{ARCHIVE}"
# Of a path such as `clip.mp4/120` or `set.zip/1.png`, the file that it leads through.
THROUGH_A_FILE = f"(?i)^(.*?(?:{CONTAINER.replace('$', '')}))/"

LFS_POINTER = b"version https://git-lfs."
LFS_FAULT = "a Git LFS pointer in place of the file: run `git lfs pull`"

# Formats that may hold frames and are not read, by what to do with them.
_UNREAD = {
    "unpack it, or pack it as zip or tar": "rar 7z zst zstd",
    "export the frames as PNG": (
        "tga dds hdr pfm dpx heic heif avif jxl jp2 gif psd dng cr2 cr3 nef arw raw yuv"
        " npy npz h5 hdf5 tfrecord tfrecords mdb arrow svo svo2"
    ),
    "convert it to MP4": "wmv flv mpg mpeg mjpg mjpeg mxf 3gp ogv",
    "run `rosbag reindex` and rename it to .bag": "active",
}
UNREAD_FORMATS = {suffix: way_out for way_out, names in _UNREAD.items() for suffix in names.split()}


def is_batch_file(name: str) -> bool:
    """Whether a file of this name can be a dataset on its own: an archive, a video or a bag."""
    return bool(re.search(CONTAINER, name, re.IGNORECASE))


def batch_name(name: str) -> str:
    """A batch file's name without its extension: `x.tar.gz` is `x`."""
    return re.sub(CONTAINER, "", name, flags=re.IGNORECASE)
