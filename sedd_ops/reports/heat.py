"""Where in the frame the gap lies.

An embedding is the mean over a frame's crops, so the crops' offsets from real, measured along the
gap, average to the gap exactly. Each crop's part of that sum is its share.
"""

from dataclasses import dataclass

import numpy as np

from sedd_ops.gap.intervals import TINY
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet, even_samples
from sedd_ops.reports.pictures import Pictures

ROWS, COLUMNS = 9, 16
POOLED_FRAMES = 300
FEWEST_CROPS = 4
# Single crops are noisy, so each also counts in the cells around it.
_SPREAD = np.array([-1 / ROWS, -1 / COLUMNS, 1 / ROWS, 1 / COLUMNS])


@dataclass(frozen=True)
class Heat:
    cells: list[list[float | None]]  # the local gap; None where too few crops reach
    thirds: dict[str, float]  # the mean over the top, middle and bottom of the frame
    frames: int
    low: float
    high: float


def crop_shares(crops: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """(frames, crops) from (frames, crops, dimensions). A frame's shares add up to 1."""
    offsets = crops - centre
    along = np.einsum("fcd,fd->fc", offsets, offsets.mean(axis=1))
    return along / np.maximum(along.sum(axis=1, keepdims=True), TINY)


def pooled_heat(embedded: EmbeddedSet, reference: Reference, pictures: Pictures) -> Heat | None:
    """The gap by position, against real crops of the same position: sky is compared with sky."""
    offset = embedded.centre - reference.centre
    direction = offset / max(float(np.linalg.norm(offset)), TINY)

    def by_position(sample: EmbeddedSet) -> np.ma.MaskedArray:
        found = pictures.crops(sample.name, sample.frames["frame"].to_list())
        if found is None:
            return np.ma.masked_all((ROWS, COLUMNS))
        top, left, bottom, right = (found[0].reshape(-1, 4) + _SPREAD).T[:, :, None]
        along = ((found[1] - reference.centre) @ direction).ravel()
        # (crops, rows) and (crops, columns): the part of each cell's side that a crop covers.
        tall: np.ndarray = np.diff(np.clip(np.arange(ROWS + 1), top * ROWS, bottom * ROWS))
        wide: np.ndarray = np.diff(np.clip(np.arange(COLUMNS + 1), left * COLUMNS, right * COLUMNS))
        cover = tall.T @ wide
        thin = cover <= min(FEWEST_CROPS, cover.max() / 4)
        return (tall.T * along) @ wide / np.ma.masked_where(thin, cover)

    sample = embedded.sample(POOLED_FRAMES)
    own = by_position(sample)
    if not own.count():
        return None
    real = [by_position(one) for one in even_samples(list(reference.sets), POOLED_FRAMES)]
    cells = own - np.ma.stack(real).mean(axis=0).filled(0)
    bands = zip(("top", "middle", "bottom"), cells.reshape(3, -1), strict=True)
    thirds = {name: float(band.mean()) for name, band in bands if band.count()}
    return Heat(cells.tolist(), thirds, len(sample), float(cells.min()), float(cells.max()))
