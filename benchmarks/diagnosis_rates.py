"""How often a diagnosis names a planted fault: `python -m benchmarks.diagnosis_rates CAMERA...`.

Each CAMERA is a folder of real frames. Half of its drives are the reference, and the faults are
planted in the others. They are made as a renderer would make them, not as the fixes undo them.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from sedd_ops import Source, Workspace
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.reading import read_pixels
from sedd_ops.diagnosis.findings import Diagnosis
from sedd_ops.studies.datasets import halve
from sedd_ops.style.featurizer import default_featurizer
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.sample import capped

FRAMES = 24
Fault = Callable[[np.ndarray], np.ndarray]  # on sRGB values from 0 to 1


def _linear(values: np.ndarray) -> np.ndarray:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def _srgb(light: np.ndarray) -> np.ndarray:
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _lit(*gains: float) -> Fault:
    return lambda values: _srgb(_linear(values) * np.array(gains, np.float32))


def _lens_falloff(values: np.ndarray) -> np.ndarray:
    """The cosine-fourth law of a lens that sees 110 degrees across its diagonal."""
    height, width = values.shape[:2]
    down, across = np.ogrid[:height, :width]
    radius = np.hypot(down - height / 2, across - width / 2) / np.hypot(height / 2, width / 2)
    cosine = np.cos(np.arctan(radius * np.tan(np.radians(55))))
    return _srgb(_linear(values) * cosine[..., None] ** 4)


def _hsv_saturation(factor: float) -> Fault:
    def fault(values: np.ndarray) -> np.ndarray:
        brightest = values.max(axis=2, keepdims=True)
        return brightest - factor * (brightest - values)

    return fault


def _filtered(kernel: ImageFilter.Filter) -> Fault:
    return lambda values: np.asarray(_image(values).filter(kernel)) / 255


def _image(values: np.ndarray) -> Image.Image:
    return Image.fromarray(np.rint(255 * values.clip(0, 1)).astype(np.uint8))


# Each fault, with the fix that undoes it.
FAULTS: dict[str, tuple[str | None, Fault]] = {
    "none": (None, lambda values: values),
    "two stops under": ("exposure", _lit(0.25, 0.25, 0.25)),
    "one stop over": ("exposure", _lit(2, 2, 2)),
    "sRGB encoded twice": ("tone_curve", _srgb),
    "left linear": ("tone_curve", _linear),
    "tungsten cast": ("white_balance", _lit(1.35, 1, 0.5)),
    "magenta cast": ("white_balance", _lit(1.15, 0.75, 1.15)),
    "veiling glare": ("contrast", lambda values: _srgb(0.7 * _linear(values) + 0.07)),
    "washed out": ("saturation", _hsv_saturation(0.3)),
    "garish": ("saturation", _hsv_saturation(2.2)),
    "lens falloff": ("vignetting", _lens_falloff),
    "soft": ("sharpening", _filtered(ImageFilter.BoxBlur(0.7))),
    "oversharpened": ("blur", _filtered(ImageFilter.UnsharpMask(1.2, 150, 0))),
}


def main(cameras: list[Path], scratch: Path) -> None:
    store = FeatureStore(scratch / "cache", default_featurizer(load_trunk_weights()))
    outcomes: list[tuple[str | None, list[str]]] = []
    for camera in cameras:
        halves = halve(store.load(camera.name, Source(location=str(camera))), seed=0)
        if halves is None:
            raise SystemExit(f"{camera} has too few frames to halve.")
        real, others = (capped(half, FRAMES) for half in halves)
        folder = scratch / camera.name
        workspace = Workspace(folder / "workspace")
        workspace.add("real", _write(real, FAULTS["none"][1], folder / "real"), role="reference")
        for name, (inverse, fault) in FAULTS.items():
            workspace.add(name, _write(others, fault, folder / name), night="keep")
            found = workspace.diagnose(name)
            print(f"{camera.name}, {name}: {_outcome(found)}", flush=True)
            outcomes.append((inverse, [fix.name for fix in found.fixes]))
    planted = [(inverse, advised) for inverse, advised in outcomes if inverse]
    first = sum(advised[:1] == [inverse] for inverse, advised in planted)
    silent = sum(not advised for _, advised in planted)
    needless = sum(bool(advised) for inverse, advised in outcomes if not inverse)
    print(
        f"Of {len(planted)} faults, the inverse came first for {first}, another fix for "
        f"{len(planted) - first - silent} and none for {silent}. "
        f"Untouched frames got advice in {needless} of {len(cameras)} cases."
    )


def _write(dataset: Dataset, fault: Fault, folder: Path) -> Path:
    drives = dict(dataset.frames.select("frame", "drive").iter_rows())
    for frame, pixels in read_pixels(dataset.source, dataset.frames):
        drive = folder / drives[frame]
        drive.mkdir(parents=True, exist_ok=True)
        _image(fault(pixels / np.float32(255))).save(drive / f"{Path(frame).stem}.bmp")
    return folder


def _outcome(found: Diagnosis) -> str:
    fixes = ", ".join(f"{fix.name} {fix.share_closed:.0%}" for fix in found.fixes)
    return f"gap {found.sedd1.value:.2f}, {fixes or 'no advice'}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main([Path(camera) for camera in sys.argv[1:]], Path(temporary))
