"""A small benchmark with drawn thumbnails, whose gap lies in the left half of each frame."""

import io
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from PIL import Image

from sedd_ops.datasets.account import Account, LeftOut
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.score import Gap, measure_gap, measure_own_gap
from sedd_ops.reports.pictures import Crops
from sedd_ops.scoring.results import Provenance, Results, Row
from tests.gap.simulation import offset, simulated

PROVENANCE = Provenance("model-2", "reference-1", {"recipe": "default"})
BOXES = np.array([[0.25, 0.0, 0.75, 0.5], [0.25, 0.5, 0.75, 1.0]])


def jpeg(pixels):
    content = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(content, "JPEG")
    return content.getvalue()


class NoPictures:
    def thumbnails(self, dataset, frames):
        return [None for _ in frames]

    whole = tiles = thumbnails

    def crops(self, dataset, frames):
        return None

    def local_gaps(self, offsets):
        return np.linalg.norm(offsets, axis=-1)

    def locations(self, dataset, frames):
        return [f"/data/{frame}" for frame in frames]

    def dropped_as_night(self, dataset):
        return []


class DrawnPictures(NoPictures):
    def __init__(self, sets, *, night=(), picture=None):
        self.sets, self.night = {one.name: one for one in sets}, list(night)
        self.picture = picture or jpeg(np.linspace(220, 60, 144)[:, None].repeat(256, axis=1))

    def thumbnails(self, dataset, frames):
        return [self.picture for _ in frames]

    whole = thumbnails

    def patches(self, dataset, frames, boxes):
        return self.thumbnails(dataset, frames)

    def crops(self, dataset, frames):
        own = self.sets[dataset]
        whole = own.embeddings[[own.frames["frame"].index_of(frame) for frame in frames]]
        embeddings = np.stack([2 * whole, 0 * whole], axis=1)
        return Crops(np.tile(BOXES, (len(frames), 1, 1)), embeddings, embeddings)

    def tiles(self, dataset, frames):
        return [self.crops(dataset, [frame]) for frame in frames]

    def dropped_as_night(self, dataset):
        return self.night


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


def account_of(kept, **fields):
    night = LeftOut("night", "taken at night", 3, "dusk/1.png", True)
    empty = dict.fromkeys(("sizes", "codecs", "cameras", "conditions", "unreadable"), {})  # noqa: RUF024
    fields = empty | {"left_out": (night,), "streams": (), "looks_like": None, "notes": ()} | fields
    return Account("plain", kept, {"night": 3}, 8, sampled=False, total=kept + 3, **fields)


def row_for(batch, reference, **fields):
    fields.setdefault("account", account_of(len(batch)))
    return Row(batch.name, "candidate", measure_gap(batch, reference), **fields)


def results_of(*rows, provenance=PROVENANCE, **fields):
    return Results(provenance, rows, None, **fields)


def own_row(reference):
    return Row("fleet", "reference", measure_own_gap("fleet", reference))


def history(series, scores, *, width=0.05, model=PROVENANCE.model_version, first=0):
    """One build a day, named `series`-0 and so on."""
    days = [datetime(2026, 3, 1, tzinfo=UTC) + timedelta(first + i) for i in range(len(scores))]
    names = [f"{series}-{first + i}" for i in range(len(scores))]
    table = pl.DataFrame({"dataset": names, "frames_at": days, "sedd1": np.array(scores, float)})
    return table.with_columns(
        scored_at="frames_at",
        role=pl.lit("candidate"),
        series=pl.lit(series),
        verdict=pl.lit(None, pl.String),
        model_version=pl.lit(model),
        reference_version=pl.lit(PROVENANCE.reference_version),
        sedd1_low=pl.col("sedd1") - width,
        sedd1_high=pl.col("sedd1") + width,
    )


def gap_of(low, value, high, *, frames=50, **fields):
    return Gap(frames, 5, value, 0.0, (low, high), (0.0, 0.0), **fields)


def rows_of(past):
    scores = past.select("dataset", "series", "sedd1_low", "sedd1", "sedd1_high").iter_rows()
    return [Row(name, "candidate", gap_of(*gap), series=series) for name, series, *gap in scores]


def write(files, folder):
    for path, content in files.items():
        (folder / path).parent.mkdir(exist_ok=True, parents=True)
        (folder / path).write_bytes(content)
