"""SEDD as a torchmetrics metric."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import checksum
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.scoring.inputs import Inputs, Location, choose_model, is_location, real_sources
from sedd_ops.scoring.loss import check_images, image_grams
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style import EMBEDDING_VALUES
from sedd_ops.style.compute import Compute
from sedd_ops.style.gram import GRAM_VALUES
from sedd_ops.style.model import StyleModel
from sedd_ops.style.views import view_seed
from sedd_ops.training.fit import fit_to_grams

_IMAGES_AT_ONCE = 32


class SeddMetric(Metric):
    """SEDD1 and SEDD2 of the images given to `update`, against real footage.

    `real` is a location, a frozen file, a tensor of images, or batches of them such as a loader
    gives. Without it, real images go to `update(images, real=True)`, as for FID.
    """

    is_differentiable = False
    higher_is_better = False
    full_state_update = True  # real images outlast a reset, so states cannot simply be merged

    # Both are flat, so that a process that saw no image can still be gathered with the others.
    real_features: list[torch.Tensor]
    features: list[torch.Tensor]

    def __init__(
        self,
        real: Location | Sequence[Location] | Iterable[Any] | None = None,
        *,
        model: StyleModel | str | Path | None = None,
        weights: str | None = None,
        reset_real_features: bool = True,
        **metric_options: Any,
    ) -> None:
        super().__init__(**metric_options)
        self.add_state("real_features", [], dist_reduce_fx="cat")
        self.add_state("features", [], dist_reduce_fx="cat")
        self._keeps_real = real is not None or not reset_real_features
        # With a yardstick, an image is kept as its embedding. Without, the model has yet to be
        # fitted to the real images, and it is kept as its Gram vectors.
        self._yardstick = None
        if is_location(real):
            sources = real_sources(real, {}, "SeddMetric")  # type: ignore[arg-type]
            chosen = choose_model(model, weights) if model else None
            inputs = Inputs(sources, [], model=chosen, weights=weights, compute=Compute())
            self._yardstick = inputs.yardstick
        self._model = (
            self._yardstick.model if self._yardstick else choose_model(model, weights).model
        )
        # A copy, so that moving the metric to a device leaves the model where it was.
        self.featurizer = copy.deepcopy(self._model.featurizer)
        if real is not None and not self._yardstick:
            self._take_real(real)

    def update(
        self, images: torch.Tensor, real: bool = False, names: Sequence[str] | None = None
    ) -> None:
        """RGB (N, 3, H, W), as uint8 or from 0 to 1. With file names, crops are the pipeline's."""
        if not isinstance(real, bool):
            raise SeddError("SeddMetric.update takes images alone, with real= or names= by name.")
        if real and self._yardstick:
            raise SeddError("This SeddMetric already has its real footage: drop real=True.")
        grams = self._grams(images, names)
        if self._yardstick:
            embeddings = self._model.embed(grams.cpu().numpy())
            self.features.append(torch.from_numpy(embeddings).to(self.device).flatten())
        else:
            (self.real_features if real else self.features).append(grams.flatten())

    def compute(self) -> dict[str, torch.Tensor]:
        """Each image counts as a drive of its own. SEDD2 is NaN for fewer than five."""
        if self._yardstick:
            yardstick, embeddings = self._yardstick, _rows(self.features, EMBEDDING_VALUES)
        else:
            yardstick = self._fitted_yardstick()
            embeddings = yardstick.model.embed(self._as_grams(self.features))
        if len(embeddings) < 2:
            raise SeddError(f"SeddMetric needs at least 2 images, and has {len(embeddings)}.")
        scores = {"sedd1": yardstick.distance(embeddings), "sedd2": np.nan}
        if len(embeddings) >= FEWEST_FRAMES:
            scores["sedd2"] = yardstick.gap(_as_set("images", embeddings)).sedd2
        return {name: torch.tensor(score, device=self.device) for name, score in scores.items()}

    def reset(self) -> None:
        real = list(self.real_features) if self._keeps_real else []
        super().reset()
        self.real_features = real

    def _take_real(self, batches: Any) -> None:
        if isinstance(batches, torch.Tensor | np.ndarray) or not isinstance(batches, Iterable):
            batches = [batches]
        for batch in batches:
            images = batch[0] if isinstance(batch, list | tuple) else batch  # then come labels
            self.real_features.append(self._grams(images, None).flatten())

    @torch.no_grad()
    def _grams(self, images: torch.Tensor, names: Sequence[str] | None) -> torch.Tensor:
        check_images(images, names, "SeddMetric")
        seeds = _content_seeds(images) if names is None else [view_seed(name) for name in names]
        parts = []
        for start in range(0, len(images), _IMAGES_AT_ONCE):
            some = slice(start, start + _IMAGES_AT_ONCE)
            parts.append(image_grams(self.featurizer, images[some].to(self.device), seeds[some]))
        return torch.cat(parts)

    def _as_grams(self, state: list[torch.Tensor]) -> np.ndarray:
        return _rows(state, len(self.featurizer.views.zones), GRAM_VALUES)

    def _fitted_yardstick(self) -> Yardstick:
        # Processes may each have been given the same real images.
        by_content = {checksum(one.tobytes()): one for one in self._as_grams(self.real_features)}
        if len(by_content) < FEWEST_FRAMES:
            raise SeddError(
                f"SeddMetric needs at least {FEWEST_FRAMES} different real images, and has "
                f"{len(by_content)}: give it REAL, or call update(images, real=True)."
            )
        grams = np.stack([by_content[key] for key in sorted(by_content)])
        model = fit_to_grams(self._model, [grams])
        reference = Reference([_as_set("real", model.embed(grams))], model.bandwidth)
        return Yardstick(model, "", reference, "")


def _content_seeds(images: torch.Tensor) -> list[int]:
    """An image gets the same crops whatever its batch, its process and its type."""
    sample = images[:, :, ::16, ::16]
    if sample.is_floating_point():
        sample = (255 * sample.float()).round().clamp(0, 255).byte()
    return [int(checksum(one.tobytes())[:16], 16) for one in sample.cpu().numpy()]


def _rows(state: list[torch.Tensor], *shape: int) -> np.ndarray:
    values = dim_zero_cat(state) if len(state) else torch.empty(0)
    return values.float().cpu().numpy().reshape(-1, *shape)


def _as_set(name: str, embeddings: np.ndarray) -> EmbeddedSet:
    """In an order of their own, so that the order in which images came changes no score."""
    number = pl.col("index").cast(pl.String)
    frames = pl.DataFrame({"index": range(len(embeddings))}).with_columns(
        frame=number, drive=number
    )
    return EmbeddedSet(name, frames, embeddings[embeddings[:, -1].argsort()])
