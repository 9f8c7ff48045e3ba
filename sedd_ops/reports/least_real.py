"""The frames furthest from real, each beside the real frame that it most resembles."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sedd_ops.gap.distances import distances_to, nearest
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.reports.heat import crop_shares
from sedd_ops.reports.inputs import Pictures
from sedd_ops.reports.thumbnails import Album

SHOWN = 8


@dataclass(frozen=True)
class Shown:
    dataset: str
    frame: str
    url: str | None


@dataclass(frozen=True)
class Likeness:
    own: Shown
    real: Shown
    from_centre: float
    from_real: float
    crops: list[tuple[list[float], float]]  # each crop's box, and its share of the frame's gap

    def as_dict(self) -> dict[str, Any]:
        return {
            "frame": self.own.frame,
            "distance": self.from_centre,
            "nearest_real": {
                "dataset": self.real.dataset,
                "frame": self.real.frame,
                "distance": self.from_real,
            },
            "crops": [{"box": box, "share": share} for box, share in self.crops],
        }


def least_real(
    embedded: EmbeddedSet, reference: Reference, pictures: Pictures, album: Album
) -> list[Likeness]:
    distances = distances_to(embedded.embeddings, reference.centre)
    rows = _furthest_varied(embedded, distances)
    worst = embedded.take(rows)
    frames = worst.frames["frame"].to_list()

    real = pl.concat(
        one.frames.select("frame", "checksum", dataset=pl.lit(one.name))
        for one in reference.sample.sets
    )
    # On a reference set's own page, a frame must not be shown as its own nearest.
    other = ~real["checksum"].is_in(worst.frames["checksum"].implode()).fill_null(False).to_numpy()
    if not other.any():
        return []
    which, apart = nearest(worst.embeddings, reference.sample.embeddings[other])
    partners = [
        Shown(dataset, frame, album.urls(dataset, [frame])[0])
        for frame, _, dataset in real.filter(other)[which].iter_rows()
    ]

    crops: list[list[tuple[list[float], float]]] = [[] for _ in frames]
    if found := pictures.crops(embedded.name, frames):
        shares = crop_shares(found[1], reference.centre).tolist()
        crops = [
            list(zip(*one, strict=True)) for one in zip(found[0].tolist(), shares, strict=True)
        ]
    urls = album.urls(embedded.name, frames)
    return [
        Likeness(
            Shown(embedded.name, frame, urls[i]), partners[i], distances[row], apart[i], crops[i]
        )
        for i, (frame, row) in enumerate(zip(frames, rows, strict=True))
    ]


def _furthest_varied(embedded: EmbeddedSet, distances: np.ndarray) -> np.ndarray:
    """Two frames at most from a drive or block, or the page would show one moment eight times."""
    ranked = pl.DataFrame({"distance": distances, "unit": embedded.units.of_frame})
    ranked = ranked.with_row_index().sort("distance", descending=True, maintain_order=True)
    return ranked.filter(pl.int_range(pl.len()).over("unit") < 2)["index"].head(SHOWN).to_numpy()
