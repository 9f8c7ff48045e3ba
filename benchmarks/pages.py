"""The figures of docs/reports.md and docs/python.md.

python -m benchmarks.pages maps REAL FOLDER...       does a planted fault light up its region?
python -m benchmarks.pages select REAL FOLDER...     is a frame's score its own?
python -m benchmarks.pages landmarks --real FOLDER... --rendered FOLDER...
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from sedd_ops import Source, compare, select
from sedd_ops.datasets.reading import read_pixels
from sedd_ops.reports.heat import FrameHeat
from sedd_ops.reports.pictures import CachedPictures
from sedd_ops.scoring.inputs import Inputs
from sedd_ops.style.compute import Compute

REGION = 1 / 3  # of the frame's width and height
Fault = Callable[[np.ndarray, np.random.Generator], np.ndarray]
RED = 0.8  # of the map's colour scale
FAULTS: dict[str, Fault] = {
    "none": lambda pixels, _: pixels,
    "aliasing": lambda pixels, _: pixels[::4, ::4].repeat(4, axis=0).repeat(4, axis=1),
    "blur": lambda pixels, _: cv2.GaussianBlur(pixels, (0, 0), 3),
    "noise": lambda pixels, rng: pixels + rng.normal(0, 20, pixels.shape),
    "banding": lambda pixels, _: pixels // 32 * 32 + 16,
    "missing texture": lambda pixels, _: np.full_like(pixels, (255, 0, 255)),
    "flat shading": lambda pixels, _: cv2.medianBlur(pixels, 15),
}


def inputs_of(real: str, *others: str | Path, frames: int | None = None) -> Inputs:
    sources = [Source(location=str(one), max_frames=frames) for one in others]
    reference = Source(location=real, max_frames=100)
    return Inputs([reference], sources, model=None, weights=None, compute=Compute())


def maps(real: str, folders: list[str], frames: int) -> pl.DataFrame:
    """How often the region of a planted fault holds a red tile, and how often the reddest."""
    rng, found = np.random.default_rng(0), []
    for dataset in inputs_of(real, *folders, frames=frames).others():
        with tempfile.TemporaryDirectory() as scratch:
            regions: dict[str, tuple[str, np.ndarray]] = {}
            for _, pixels in read_pixels(dataset.source, dataset.frames):
                for name, fault in FAULTS.items():
                    corner = rng.uniform(0, 1 - REGION, 2)
                    start, end = np.multiply([corner, corner + REGION], pixels.shape[:2]).astype(
                        int
                    )
                    rows, columns = map(slice, start, end)
                    planted = pixels.copy()
                    planted[rows, columns] = fault(pixels, rng)[rows, columns].clip(0, 255)
                    frame = f"{len(regions)}.bmp"
                    cv2.imwrite(f"{scratch}/{frame}", planted[..., ::-1])
                    regions[frame] = name, corner
            inputs = inputs_of(real, scratch)
            (faulty_set,) = inputs.others()
            find = {faulty_set.name: faulty_set}.get
            pictures = CachedPictures(inputs.store, inputs.yardstick.model, find)
            tiled = pictures.tiles(faulty_set.name, list(regions))
        for (name, corner), tiles in zip(regions.values(), tiled, strict=True):
            assert tiles
            heat = FrameHeat.of(tiles, inputs.yardstick.reference.centre, pictures)
            centres = heat.boxes.reshape(-1, 2, 2).mean(axis=1)
            is_inside = ((corner <= centres) & (centres <= corner + REGION)).all(axis=1)
            colours = np.interp(heat.gaps.ravel(), heat.scale, (0, 1))
            is_red, is_reddest = (colours[is_inside] >= RED).any(), is_inside[heat.gaps.argmax()]
            found.append((dataset.name, name, float(is_red), float(is_reddest)))
    table = pl.DataFrame(found, ["dataset", "fault", "red", "reddest"], orient="row")
    faulty = table.filter(pl.col("fault") != "none")
    groups = pl.concat(
        part.select(group=group, red="red", reddest="reddest")
        for part, group in ((table, "fault"), (faulty, "dataset"), (faulty, pl.lit("all faults")))
    )
    return groups.group_by("group", maintain_order=True).agg(pl.all().mean(), frames=pl.len())


def steadiness(real: str, folders: list[str], frames: int) -> pl.DataFrame:
    """Rank correlations of `select`'s scores with those of the same frames renamed, or shifted."""
    found = []
    for dataset in inputs_of(real, *folders, frames=frames).others():
        with tempfile.TemporaryDirectory() as scratch:
            copies = {kind: Path(scratch, kind) for kind in ("original", "renamed", "shifted")}
            for folder in copies.values():
                folder.mkdir()
            for number, (_, pixels) in enumerate(read_pixels(dataset.source, dataset.frames)):
                original = copies["original"] / f"{number:04}.bmp"
                cv2.imwrite(str(original), pixels[..., ::-1])
                shutil.copy(original, copies["renamed"] / f"other-{number:04}.bmp")
                cv2.imwrite(str(copies["shifted"] / original.name), pixels[16:, 32:, ::-1])
            scores = {
                kind: select(Source(location=real, max_frames=100), folder, keep=1, night="keep")
                .sort("frame")["score"]
                .rank()
                for kind, folder in copies.items()
            }
        ranks = {kind: np.corrcoef(scores["original"], scores[kind])[0, 1] for kind in scores}
        found.append({"dataset": dataset.name, "frames": len(dataset.frames), **ranks})
    return pl.DataFrame(found).drop("original")


def landmarks(real: list[str], rendered: list[str], frames: int) -> pl.DataFrame:
    """Quantiles of other cameras' and renderers' gaps, with each camera as the reference."""
    gaps: dict[str, list[float]] = {"cameras": [], "simulators": []}
    for reference in real:
        others = [one for one in real if one != reference]
        results = compare(reference, *others, *rendered, max_frames=frames)
        scores = [row.gap.sedd1 for row in results.rows if row.gap]
        gaps["cameras"] += scores[: len(others)]
        gaps["simulators"] += scores[len(others) :]
    shares = (0, 0.1, 0.5, 0.9, 1)
    return pl.DataFrame(
        {"of": kind, "pairs": len(values)} | {f"{q:.0%}": np.quantile(values, q) for q in shares}
        for kind, values in gaps.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("measure", choices=("maps", "select", "landmarks"))
    parser.add_argument("folders", nargs="*")
    parser.add_argument("--real", nargs="+")
    parser.add_argument("--rendered", nargs="+")
    parser.add_argument("--frames", type=int, default=30, help="per folder")
    options = parser.parse_args()
    if options.measure == "landmarks":
        table = landmarks(options.real, options.rendered, options.frames)
    else:
        measure = maps if options.measure == "maps" else steadiness
        table = measure(options.folders[0], options.folders[1:], options.frames)
    with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=2, tbl_width_chars=140):
        print(table)


if __name__ == "__main__":
    main()
