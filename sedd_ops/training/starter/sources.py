"""The public frames that the starter is trained on: their list, download and checksums."""

import hashlib
import shutil
from itertools import islice
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import av
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import write_atomically
from sedd_ops.base.progress import progress_bar

GITHUB_FILES = "https://raw.githubusercontent.com"


def download_sources(sources: pl.DataFrame, folder: Path) -> None:
    """Fetch the listed files that `folder` lacks, and check every one."""
    files = sources.unique("file", maintain_order=True)
    with progress_bar("sources", len(files)) as advance:
        for row in files.iter_rows(named=True):
            path = folder / row["file"]
            place = quote(f"{row['github_repository']}/{row['commit']}/{row['path_there']}")
            url = f"{GITHUB_FILES}/{place}"
            is_here = path.is_file()
            content = path.read_bytes() if is_here else _download(url, path)
            if hashlib.sha256(content).hexdigest() != row["sha256"]:
                raise SeddError(
                    f"{path if is_here else url} differs from the starter's list: "
                    f"put a copy with SHA-256 {row['sha256']} at {path}."
                )
            if not is_here:
                write_atomically(path, content)
            advance(1)


def write_frames(sources: pl.DataFrame, folder: Path, out: Path) -> None:
    """Write each listed image, or frame of a video, to a folder per dataset under `out`."""
    for file, number, dataset in sources.select("file", "video_frame", "dataset").iter_rows():
        path = folder / file
        (out / dataset).mkdir(exist_ok=True)
        if number is None:
            shutil.copyfile(path, out / dataset / path.name)
            continue
        with av.open(path) as video:
            frame = next(islice(video.decode(video=0), number, None))
            frame.to_image().save(out / dataset / f"{path.stem}-{number}.png", compress_level=1)


def _download(url: str, path: Path) -> bytes:
    try:
        with urlopen(url, timeout=60) as response:
            return response.read()
    except OSError as error:
        raise SeddError(
            f"{url} cannot be downloaded ({error}): try again, or put the file at {path}."
        ) from error
