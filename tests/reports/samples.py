"""A small benchmark with drawn thumbnails, whose gap lies in the left half of each frame."""

import io
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from PIL import Image

from sedd_ops.gap.reference import Reference
from sedd_ops.gap.score import measure_gap, measure_own_gap
from sedd_ops.scoring.results import Provenance, Row
from tests.gap.simulation import offset, simulated

PROVENANCE = Provenance("model-2", "reference-1", {"recipe": "default"})
BOXES = np.array([[0.25, 0.0, 0.75, 0.5], [0.25, 0.5, 0.75, 1.0]])


def jpeg(pixels):
    content = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(content, "JPEG")
    return content.getvalue()


class DrawnPictures:
    def __init__(self, sets, *, night=(), thumbnail=None):
        self.sets, self.night = {one.name: one for one in sets}, list(night)
        self.thumbnail = thumbnail or jpeg(np.linspace(220, 60, 144)[:, None].repeat(256, axis=1))

    def thumbnails(self, dataset, frames):
        return [self.thumbnail for _ in frames]

    def crops(self, dataset, frames):
        own = self.sets[dataset]
        whole = own.embeddings[[own.frames["frame"].index_of(frame) for frame in frames]]
        return np.tile(BOXES, (len(frames), 1, 1)), np.stack([2 * whole, 0 * whole], axis=1)

    def dropped_as_night(self, dataset):
        return self.night


class NoPictures:
    def thumbnails(self, dataset, frames):
        return [None for _ in frames]

    def crops(self, dataset, frames):
        return None

    def dropped_as_night(self, dataset):
        return []


def small_reference():
    rng = np.random.default_rng(0)
    return Reference([simulated("fleet", rng, [2] * 20, condition=["clear"] * 40)], 2.0)


def foggy_batch(name="batch", *, fog="fog", gap=3.0):
    """Eight drives, of which the two in fog lie three units further."""
    foggy = np.arange(48) >= 36
    centres = offset(gap) + np.outer(foggy, offset(3))
    columns = {
        "condition": np.where(foggy, fog, "Clear").tolist(),
        "attr.sun": [str(i * 7 % 48) for i in range(48)],
    }
    return simulated(name, np.random.default_rng(1), [6] * 8, centres, **columns)


def row_for(batch, reference, **fields):
    account = {"layout": "folder", "kept": len(batch), "excluded": {"night": 3, "unreadable": 0}}
    return Row(batch.name, "candidate", measure_gap(batch, reference), account=account, **fields)


def own_row(reference):
    return Row("fleet", "reference", measure_own_gap("fleet", reference))


def history(name, models):
    start = datetime(2026, 3, 1, tzinfo=UTC)
    return pl.DataFrame(
        {
            "scored_at": start + timedelta(days=day),
            "landed_at": start,
            "dataset": name,
            "role": "candidate",
            "model_version": model,
            "reference_version": PROVENANCE.reference_version,
            "sedd1": 4 - day / 5,
            "sedd1_low": 3.5 - day / 5,
            "sedd1_high": 4.5 - day / 5,
            "sedd2": 0.5,
        }
        for day, model in enumerate(models)
    )


def write(files, folder):
    for path, content in files.items():
        (folder / path).parent.mkdir(exist_ok=True, parents=True)
        (folder / path).write_bytes(content)
