"""How often a diagnosis names a planted error: `python -m benchmarks.diagnosis_rates FRAMES`."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import polars as pl
from PIL import Image

from benchmarks.planted import ERRORS
from sedd_ops import Source
from sedd_ops.comparison.inputs import choose_model
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.reading import read_pixels
from sedd_ops.diagnosis.findings import Diagnosis
from sedd_ops.diagnosis.search import diagnose
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style.store import FeatureStore

CAMERAS = ("kitti", "bdd100k")
OTHER_CAMERAS = ("driveai", "udacity")
FRAMES = 24


def main(frames: Path, scratch: Path) -> None:
    model, _ = choose_model(None, None)
    store = FeatureStore(scratch / "cache", model.featurizer)
    registered = named = 0
    for camera in CAMERAS:
        whole = store.load(camera, Source(location=str(frames / "real" / camera)))
        is_held_out = pl.col("drive").rank("dense") % 2 == 0
        real = whole.with_frames(whole.frames.filter(~is_held_out))
        held_out = whole.with_frames(whole.frames.filter(is_held_out).head(FRAMES))
        yardstick = Yardstick.from_datasets(model, [real], store)
        for other in OTHER_CAMERAS:
            untouched = store.load(other, Source(location=str(frames / "real" / other)))
            found = diagnose(untouched, [real], yardstick, store.compute)
            print(f"{camera}, untouched {other}: {_outcome(found)}", flush=True)
        cases = [(kind, *error) for kind, errors in ERRORS.items() for error in errors.items()]
        for kind, label, change in [("nothing", "", Image.Image.copy), *cases]:
            folder = _planted(held_out, change, scratch / camera / f"{kind} {label}")
            planted = store.load(kind, Source(location=str(folder), night="keep"))
            found = diagnose(planted, [real], yardstick, store.compute)
            print(f"{camera}, {kind} {label}: {_outcome(found)}", flush=True)
            if kind != "nothing" and found.stands_out:
                registered += 1
                named += bool(found.fixes) and found.fixes[0].name == kind
    print(f"The inverse came first in {named} of the {registered} cases that the gap registered.")


def _planted(dataset: Dataset, change: Callable[[Image.Image], Image.Image], folder: Path) -> Path:
    drives = dict(dataset.frames.select("frame", "drive").iter_rows())
    for frame, pixels in read_pixels(dataset.source, dataset.frames):
        (drive := folder / drives[frame]).mkdir(parents=True, exist_ok=True)
        change(Image.fromarray(pixels)).save(drive / f"{Path(frame).stem}.bmp")
    return folder


def _outcome(found: Diagnosis) -> str:
    fixes = ", ".join(f"{fix.name} {fix.share_closed:.0%}" for fix in found.fixes)
    advice = (fixes or "nothing") if found.stands_out else "not registered"
    return f"gap {found.sedd1.value:.2f}, {advice}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
