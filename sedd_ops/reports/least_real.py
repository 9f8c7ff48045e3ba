"""The frames furthest from real, each beside the real frame that it most resembles."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sedd_ops.gap.distances import distances_to, nearest
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.reports.heat import crop_shares
from sedd_ops.reports.pictures import Album, Pictures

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

    partners = _partners(worst, reference.sample)

    crops: list[list[tuple[list[float], float]]] = [[] for _ in frames]
    if found := pictures.crops(embedded.name, frames):
        shares = crop_shares(found[1], reference.centre).tolist()
        crops = [
            list(zip(*one, strict=True)) for one in zip(found[0].tolist(), shares, strict=True)
        ]
    urls = album.urls(embedded.name, frames)
    return [
        Likeness(
            own=Shown(embedded.name, frames[i], urls[i]),
            real=Shown(dataset, frame, album.urls(dataset, [frame])[0]),
            from_centre=distances[rows[i]],
            from_real=apart,
            crops=crops[i],
        )
        for i, (dataset, frame, apart) in enumerate(partners)
    ]


def _partners(worst: EmbeddedSet, reference: Reference) -> list[tuple[str, str, float]]:
    """The dataset, name and distance of each frame's nearest real one that is not yet shown.

    Seen from far away, one real frame at the edge of the reference is the nearest to them all.
    """
    real = pl.concat(
        one.frames.select(pl.lit(one.name), "frame", "checksum") for one in reference.sets
    )
    # On a reference set's own page, the frames on the left are shown already.
    free = real["checksum"].is_in(worst.frames["checksum"].implode()).not_().arg_true().to_list()
    partners = []
    for embedding in worst.embeddings[: len(free)]:
        (which,), (apart,) = nearest(embedding[None], reference.embeddings[free])
        dataset, frame, _ = real.row(free.pop(which))
        partners.append((dataset, frame, float(apart)))
    return partners


def _furthest_varied(embedded: EmbeddedSet, distances: np.ndarray) -> np.ndarray:
    """Two frames at most from a drive or block, or the page would show one moment eight times."""
    ranked = pl.DataFrame({"distance": distances, "unit": embedded.units.of_frame})
    ranked = ranked.with_row_index().sort("distance", descending=True, maintain_order=True)
    return ranked.filter(pl.int_range(pl.len()).over("unit") < 2)["index"].head(SHOWN).to_numpy()
