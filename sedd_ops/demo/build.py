"""Writing the demo's frames and settings."""

import io
import shlex
from pathlib import Path

import numpy as np
from PIL import Image

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import write_atomically
from sedd_ops.base.progress import progress_bar
from sedd_ops.demo.photographs import pan, photographs
from sedd_ops.demo.renderer import Quality, render
from sedd_ops.workspace.settings import SETTINGS_FILE

ROUTES, STEPS = 6, 5
BUILDS = {
    "build-1-flat": Quality(colour_levels=14),
    "build-2-textured": Quality(texture=0.5),
    "build-3-camera": Quality(supersampling=2, texture=0.5, camera=True),
}
_FIRST_LINE = "# The SEDD demo: photographs of everyday things, and streets from a toy renderer."
_SETTINGS = f"""{_FIRST_LINE}
format = 1

[datasets.photographs]
location = "frames/photographs"
role = "reference"
night = "keep"  # some were taken indoors or at dusk

[datasets.old-renderer]
location = "frames/old-renderer"
role = "training"

[datasets.build-1-flat]
location = "frames/build-1-flat"

[datasets.build-2-textured]
location = "frames/build-2-textured"

[datasets.build-3-camera]
location = "frames/build-3-camera"

[[screenings]]
datasets = ["build-2-textured", "build-3-camera"]
baseline = "build-1-flat"
"""


def build_demo(folder: Path) -> None:
    """A folder that already holds the demo is left as it is."""
    settings = folder / SETTINGS_FILE
    if settings.exists() and _FIRST_LINE.encode() in settings.read_bytes():
        return
    unfinished = folder / ".unfinished-demo"
    if folder.exists() and any(folder.iterdir()) and not unfinished.exists():
        raise SeddError(f"{folder} is not empty: name a new folder for the demo.")
    write_atomically(unfinished, b"")
    frames = folder / "frames"
    for seed, (name, photograph) in enumerate(photographs().items()):
        for number, pixels in enumerate(pan(photograph, 10, seed)):
            _save(frames / "photographs" / name / f"{number:03}.png", pixels)
    builds = [(name, quality, 0) for name, quality in BUILDS.items()]
    builds.append(("old-renderer", Quality(texture=0.2), ROUTES))
    with progress_bar("Rendering", len(builds) * ROUTES) as advance:
        for name, quality, first_route in builds:
            for route in range(first_route, first_route + ROUTES):
                for step in range(STEPS):
                    path = frames / name / f"route-{route}" / f"{step:03}.png"
                    _save(path, render(route, step, quality))
                advance(1)
    write_atomically(settings, _SETTINGS.encode())
    unfinished.unlink()


def describe_demo(folder: Path) -> str:
    return f"""
The demo's "real" frames are photographs from scikit-image, not driving footage, and its streets
come from a toy renderer: the figures show the workings and say nothing about any simulator.

Look around:      sedd ui -w {shlex.quote(str(folder))}
Your own frames:  sedd compare REAL_FOLDER RENDER_FOLDER --out report"""


def _save(path: Path, pixels: np.ndarray) -> None:
    Image.fromarray(pixels).save(content := io.BytesIO(), "png", compress_level=1)
    write_atomically(path, content.getvalue())
