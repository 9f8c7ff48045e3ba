"""Writes `0.1.0.tar.xz`: everything that release 0.1.0 stores, in one small workspace.

Run it with that release (commit 8b6e47d) installed: `python write.py FOLDER ARCHIVE`. MLflow
stores absolute paths, so FOLDER should say nothing of the machine; `/workspace` was used.
The photographs are scikit-image's, in the public domain or CC0.
"""

import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from PIL import Image

from sedd_ops.demo.photographs import pan, photographs
from sedd_ops.demo.renderer import Quality, render

SETTINGS = """format = 1

[datasets.fleet]
location = "frames/fleet"
role = "reference"
night = "keep"

[datasets.old-renderer]
location = "frames/old-renderer"
role = "training"

[datasets."Build 1"]
location = "frames/build-1"

[datasets.empty]
location = "frames/empty"

[training]
start = "scratch"

[compute]
precision = "float32"

[[screenings]]
datasets = ["Build 1", "build-2"]
"""
TEXTURED, SMOOTH = Quality(texture=0.5), Quality(texture=0.5, supersampling=2, camera=True)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=90)


def write_renders(folder, quality, routes=range(5)):
    for route in routes:
        for step in range(2):
            save(folder / f"route-{route}/{route}{step}.jpg", render(route, step, quality))
    (folder / "_SUCCESS").touch()


def sedd(root, *arguments, keep=None):
    command = [sys.executable, "-m", "pipelines", *arguments]
    printed = subprocess.run(command, cwd=root, stdout=subprocess.PIPE).stdout
    if keep:
        (root / "printed").mkdir(exist_ok=True)
        (root / "printed" / keep).write_bytes(printed)


def main(root, archive):
    for seed, name in enumerate(["astronaut", "cat", "coffee", "rocket"]):
        for number, pixels in enumerate(pan(photographs()[name], 7, seed)):
            save(root / f"frames/fleet/{name}/{seed}{number}.jpg", pixels)
    write_renders(root / "frames/old-renderer", Quality(texture=0.3), range(5, 13))
    write_renders(root / "frames/build-1", TEXTURED)
    (root / "frames/empty").mkdir()
    (root / "sedd.toml").write_text(SETTINGS)
    write_renders(root / "inbox/build-2", TEXTURED, range(3))
    write_renders(root / "inbox/expired", Quality(texture=0.8))
    sedd(root, "refresh")
    write_renders(root / "inbox/build-2", SMOOTH)
    shutil.rmtree(root / "inbox/expired")
    sedd(root, "gate", "build-2", "--max", "1.5", "--against", "Build 1", "--save")
    sedd(root, "refresh", "--json", keep="refresh.json")
    sedd(root, "gate", "build-2", "--json", keep="gate.json")
    sedd(root, "diagnose", "Build 1")
    sedd(root, "freeze", "real.sedd")
    builds = ["inbox/build-2", "--against", "frames/build-1"]
    sedd(root, "compare", "real.sedd", *builds, "--out", "compared", "--json", keep="compare.json")

    # Pages are not a stored format, and training's copies are large and can be made again.
    for page in root.rglob("*.html"):
        page.write_text("")
    for copies in root.glob(".sedd/cache/v1/copies-*"):
        shutil.rmtree(copies)
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        tar.add(root, ".")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
