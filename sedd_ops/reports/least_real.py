"""The frames to look at: those furthest from real, and those on which a gate turned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sedd_ops.gap.distances import distances_to, nearest
from sedd_ops.gap.faults import Difference
from sedd_ops.gap.gate import Verdict
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet, even_samples
from sedd_ops.reports.heat import FrameHeat, crop_shares
from sedd_ops.reports.pictures import Album, Crops, Pictures, Shown

SHOWN = 6
PATCHES = 3
REAL_FRAMES = 150


class RealCrops(NamedTuple):
    """The cached crops of a sample of one dataset of the reference."""

    dataset: str
    frames: list[str]
    crops: Crops


@dataclass(frozen=True)
class Patch:
    """One of a frame's worst tiles, beside a real patch of like content."""

    box: list[float]
    gap: float
    own: Shown
    real: Shown | None


@dataclass(frozen=True)
class CloseUp:
    heat: FrameHeat
    overlay: str | None
    patches: list[Patch]

    def as_dict(self) -> dict[str, Any]:
        patches = [
            {"box": patch.box, "gap": patch.gap, "real": patch.real and patch.real.location}
            for patch in self.patches
        ]
        return {"map": self.heat.gaps.round(4).tolist(), "patches": patches}


@dataclass(frozen=True)
class LeastReal:
    own: Shown
    from_centre: float
    real: Shown | None  # the nearest real frame
    from_real: float | None
    crops: list[tuple[list[float], float]]  # each crop's box, and its share of the frame's gap
    close_up: CloseUp | None

    def as_dict(self) -> dict[str, Any]:
        return {
            "frame": self.own.frame,
            "location": self.own.location,
            "distance": self.from_centre,
            "nearest_real": self.real
            and {
                "dataset": self.real.dataset,
                "frame": self.real.frame,
                "location": self.real.location,
                "distance": self.from_real,
            },
            "crops": [{"box": box, "share": share} for box, share in self.crops],
            **(self.close_up.as_dict() if self.close_up else {"map": None, "patches": []}),
        }


@dataclass(frozen=True)
class DifferingPair:
    difference: Difference
    new: Shown
    old: Shown | None


def differing_pairs(verdict: Verdict | None, album: Album, most: int) -> list[DifferingPair]:
    """The frames that show why a build did not pass, each with its scene in the baseline."""
    if verdict is None or verdict.outcome == "pass":
        return []
    differences = verdict.differences[:most]
    new = album.large(verdict.name, [one.frame for one in differences])
    partners = [one.baseline_frame for one in differences if one.baseline_frame]
    old = dict(zip(partners, album.large(verdict.baseline or "", partners), strict=True))
    return [
        DifferingPair(one, shown, old.get(one.baseline_frame or ""))
        for one, shown in zip(differences, new, strict=True)
    ]


def real_crops(reference: Reference, pictures: Pictures) -> list[RealCrops]:
    found = []
    for sample in even_samples(list(reference.sets), REAL_FRAMES):
        frames = sample.frames["frame"].to_list()
        crops = pictures.crops(sample.name, frames)
        if crops:
            found.append(RealCrops(sample.name, frames, crops))
    return found


def least_real(
    embedded: EmbeddedSet,
    reference: Reference,
    pictures: Pictures,
    album: Album,
    real: Sequence[RealCrops] | None,
) -> list[LeastReal]:
    """Without `real`, the frames are thumbnails with no close-up, and no file is read."""
    distances = distances_to(embedded.embeddings, reference.centre)
    rows = _furthest_varied(embedded, distances)
    worst = embedded.take(rows)
    frames = worst.frames["frame"].to_list()

    close_ups: list[CloseUp | None] = [None] * len(frames)
    if real is None:
        own = album.thumbnails(embedded.name, frames)
    else:
        own = album.large(embedded.name, frames)
        close_ups = _close_ups(own, reference, real, pictures, album)
    crops = pictures.crops(embedded.name, frames)
    boxes = crops.boxes.tolist() if crops else [[]] * len(frames)
    shares = crop_shares(crops.embeddings, reference.centre).tolist() if crops else boxes
    partners = _nearest_real(worst, reference.sample)
    nearest_shown = _show(partners, album)
    return [
        LeastReal(
            own=own[i],
            from_centre=float(distances[row]),
            real=nearest_shown[i] if i < len(partners) else None,
            from_real=partners[i].distance if i < len(partners) else None,
            crops=list(zip(boxes[i], shares[i], strict=True)),
            close_up=close_ups[i],
        )
        for i, row in enumerate(rows)
    ]


class _Match(NamedTuple):
    dataset: str
    frame: str
    distance: float
    box: np.ndarray | None = None  # None for the whole frame


def _close_ups(
    frames: Sequence[Shown],
    reference: Reference,
    real: Sequence[RealCrops],
    pictures: Pictures,
    album: Album,
) -> list[CloseUp | None]:
    dataset = frames[0].dataset
    tiled = enumerate(pictures.tiles(dataset, [one.frame for one in frames]))
    tiles = {i: one for i, one in tiled if one}
    if not tiles:
        return [None] * len(frames)
    heats = {i: FrameHeat.of(one, reference.centre, pictures) for i, one in tiles.items()}
    worst = [(i, tile) for i, heat in heats.items() for tile in heat.worst_tiles(PATCHES)]
    boxes = np.stack([_flat(tiles[i].boxes)[tile] for i, tile in worst])
    own = album.patches(dataset, [frames[i].frame for i, _ in worst], boxes)

    style = np.concatenate([_flat(one.grams) for one in tiles.values()]).mean(0, dtype=np.float32)
    textures = np.stack([_flat(tiles[i].grams)[tile] for i, tile in worst]) - style
    partners = _show(_like_content(textures, boxes, real), album)
    patches: dict[int, list[Patch]] = {i: [] for i in heats}
    for number, (i, tile) in enumerate(worst):
        partner = partners[number] if number < len(partners) else None
        gap = float(heats[i].gaps.flat[tile])
        patches[i].append(Patch(boxes[number].tolist(), gap, own[number], partner))
    return [
        CloseUp(heats[i], album.url(heats[i].overlay()), patches[i]) if i in heats else None
        for i in range(len(frames))
    ]


def _like_content(
    textures: np.ndarray, boxes: np.ndarray, real: Sequence[RealCrops]
) -> list[_Match]:
    """For each patch, the real crop nearest in texture and in height that is not yet taken.

    A texture is a Gram vector less its dataset's mean, which takes the dataset's style out of it.
    """
    if not real:
        return []
    grams = [_flat(one.crops.grams).astype(np.float32) for one in real]
    others = np.concatenate([one - one.mean(axis=0) for one in grams])
    other_boxes = np.concatenate([_flat(one.crops.boxes) for one in real])
    origins = [
        (one.dataset, frame)
        for one in real
        for frame in one.frames
        for _ in range(one.crops.boxes.shape[1])
    ]
    lengths = np.outer(np.linalg.norm(textures, axis=1), np.linalg.norm(others, axis=1))
    costs = -textures @ others.T / np.maximum(lengths, 1e-9)
    costs += (boxes[:, None, 0] - other_boxes[:, 0]) ** 2  # so that a wall is not matched with sky
    matches = []
    for cost in costs[: len(origins)]:
        best = int(cost.argmin())
        matches.append(_Match(*origins[best], float(cost[best]), other_boxes[best]))
        costs[:, best] = np.inf
    return matches


def _nearest_real(worst: EmbeddedSet, reference: Reference) -> list[_Match]:
    """Each frame's nearest real one that is not yet shown, as long as any is left.

    Seen from far away, one real frame at the edge of the reference is the nearest to them all.
    """
    real = pl.concat(
        one.frames.select(pl.lit(one.name), "frame", "checksum") for one in reference.sets
    )
    # On a reference set's own page, the frames on the left are shown already.
    free = real["checksum"].is_in(worst.frames["checksum"].implode()).not_().arg_true().to_list()
    matches = []
    for embedding in worst.embeddings[: len(free)]:
        (which,), (apart,) = nearest(embedding[None], reference.embeddings[free])
        dataset, frame, _ = real.row(free.pop(which))
        matches.append(_Match(dataset, frame, float(apart)))
    return matches


def _show(matches: Sequence[_Match], album: Album) -> list[Shown]:
    """The matches' pictures in order, with one reading per dataset."""
    shown: dict[int, Shown] = {}
    for dataset in dict.fromkeys(match.dataset for match in matches):
        own = {i: match for i, match in enumerate(matches) if match.dataset == dataset}
        frames = [match.frame for match in own.values()]
        boxes = [match.box for match in own.values() if match.box is not None]
        if boxes:
            shown.update(zip(own, album.patches(dataset, frames, np.stack(boxes)), strict=True))
        else:
            shown.update(zip(own, album.thumbnails(dataset, frames), strict=True))
    return [shown[i] for i in range(len(matches))]


def _furthest_varied(embedded: EmbeddedSet, distances: np.ndarray) -> np.ndarray:
    """Two frames at most from a drive or block, or the page would show one moment many times."""
    ranked = pl.DataFrame({"distance": distances, "unit": embedded.units.of_frame})
    ranked = ranked.with_row_index().sort("distance", descending=True, maintain_order=True)
    return ranked.filter(pl.int_range(pl.len()).over("unit") < 2)["index"].head(SHOWN).to_numpy()


def _flat(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, values.shape[-1])
