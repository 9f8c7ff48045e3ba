"""Small datasets made from the demo's photographs and renderer."""

import shutil
from functools import cache

import numpy as np
from PIL import Image

from sedd_ops.demo.photographs import pan, photographs
from sedd_ops.demo.renderer import Quality, render

FLAT = Quality(colour_levels=10)
TEXTURED = Quality(texture=0.5, camera=True)
_render = cache(render)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path, compress_level=1)


def write_photographs(folder, *, frames, seed):
    for offset, (name, photograph) in enumerate(photographs().items()):
        for number, pixels in enumerate(pan(photograph, frames, seed + offset)):
            save(folder / name / f"{seed + 10 * offset + number:04}.png", pixels)
    return folder


def write_renders(folder, quality=TEXTURED, *, routes=range(6), steps=2):
    for route in routes:
        for step in range(steps):
            save(folder / f"route-{route}" / f"{route}{step:02}.png", _render(route, step, quality))
    return folder


def land(inbox, name, quality=TEXTURED, **options):
    write_renders(inbox / name, quality, **options)
    (inbox / name / "_SUCCESS").touch()
    return inbox / name


def append_settings(workspace, text):
    with (workspace.home.root / "sedd.toml").open("a", encoding="utf-8") as settings:
        settings.write(f"\n{text}\n")


def scores(results):
    return {row.name: (row.gap.sedd1, row.gap.sedd2) for row in results.rows if row.gap}


def assert_same_scores(results, expected):
    found = scores(results)
    assert found.keys() == expected.keys()
    np.testing.assert_allclose([found[name] for name in expected], [*expected.values()], atol=1e-4)


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def land_copy(inbox, name, folder):
    """A batch of frames that the cache already holds."""
    shutil.copytree(folder, inbox / name)
    (inbox / name / "_SUCCESS").touch()
    return inbox / name
