"""Any number of distinct frames, from the few public ones."""

import io
import struct
import zlib
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

from PIL import Image

from sedd_ops.datasets.decoding import decode


def read_kinds(frames: Path) -> dict[str, list[bytes]]:
    def files(pattern: str) -> list[bytes]:
        return [path.read_bytes() for path in sorted(frames.glob(pattern))]

    return {
        "KITTI PNG": files("real/kitti/*/*.png"),
        "BDD100K JPEG": files("real/bdd100k/*.jpg"),
        "CARLA PNG": files("synthetic/carla/*/*.png"),
        # Cityscapes' size and codec.
        "2-megapixel PNG": [_as_png(content) for content in files("synthetic/carla_hd/*.jpg")],
    }


def read_sets(frames: Path) -> dict[str, list[bytes]]:
    """The image files of each set, under names such as `real/kitti`."""
    sets = {}
    for folder in sorted(frames.glob("*/*/")):
        files = sorted(path for path in folder.rglob("*") if path.suffix in (".png", ".jpg"))
        sets[folder.relative_to(frames).as_posix()] = [path.read_bytes() for path in files]
    return {name: files for name, files in sets.items() if files}


def decode_files(files: Sequence[Path]) -> None:
    for file in files:
        decode(file.read_bytes())


def write_distinct(folder: Path, originals: Sequence[bytes], count: int) -> Path:
    """A comment gives each file its own bytes, so no cache helps; decoding costs the same."""
    for number, content in enumerate(islice(cycle(originals), count)):
        comment = f"Comment\0{folder.name} {number}".encode()
        if is_png := content.startswith(b"\x89PNG"):
            chunk = b"tEXt" + comment
            marked = struct.pack(">I", len(comment)) + chunk + struct.pack(">I", zlib.crc32(chunk))
        else:
            marked = b"\xff\xfe" + struct.pack(">H", len(comment) + 2) + comment
        after = 33 if is_png else 2  # the signature and header
        path = folder / f"drive-{number // 25}" / f"{number:06}.{'png' if is_png else 'jpg'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content[:after] + marked + content[after:])
    return folder


def write_placeholders(folder: Path, count: int) -> Path:
    """Files that only have to be listed."""
    for number in range(count):
        if number % 500 == 0:
            (drive := folder / f"drive-{number // 500}").mkdir(parents=True)
        (drive / f"{number}.png").touch()
    return folder


def _as_png(content: bytes) -> bytes:
    Image.open(io.BytesIO(content)).save(png := io.BytesIO(), "png")
    return png.getvalue()
