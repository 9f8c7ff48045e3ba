"""Small generated datasets, and the steps that load them."""

import io
import shutil
from pathlib import Path

import av
import numpy as np
from PIL import Image

from sedd_ops.base.hashing import seed_from
from sedd_ops.datasets.inspection import read_dataset
from sedd_ops.datasets.listing import list_frames
from sedd_ops.datasets.source import Source


def picture(name="", *, brightest=255):
    rng = np.random.default_rng(seed_from(name))
    return rng.integers(brightest // 3, brightest, (24, 40, 3), dtype=np.uint8)


def encode(image, kind="png", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def grow(root: Path, files) -> Path:
    """`files` maps paths to bytes or text, or lists paths that each get a picture of their own."""
    for path in files:
        content = files[path] if isinstance(files, dict) else encode(picture(path))
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def pack(folder: Path, kind="zip", *, wrapped=False, to: Path | None = None) -> Path:
    base = to or folder.with_name(f"{folder.name}-{'wrapped' if wrapped else 'bare'}")
    where = (folder.parent, folder.name) if wrapped else (folder, ".")
    return Path(shutil.make_archive(str(base), kind, *where))


def film(count, *, rate=10, kind="mp4", turn=0, **options) -> bytes:
    """A video whose frame n is noise around the level 60 + 4 n."""
    file = io.BytesIO()
    with av.open(file, "w", format=kind, options=options) as container:
        stream = container.add_stream("libx264", rate, width=40, height=24, options={"crf": "5"})
        if turn:
            stream.set_display_rotation(turn)
        for number in range(count):
            pixels = picture(number) // 8 + np.uint8(39 + 4 * number)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return file.getvalue()


def listed(location, **settings):
    return list_frames(Source(location=location, **settings))


def names(location, **settings):
    return listed(location, **settings).frames["frame"].to_list()


def load(location, **settings):
    return read_dataset("batch", Source(location=location, **settings))
