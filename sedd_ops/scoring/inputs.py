"""From locations to a yardstick and datasets, for all that works without a workspace."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import user_cache
from sedd_ops.base.hashing import checksum
from sedd_ops.base.options import checked
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.dataset import Dataset, filter_frames
from sedd_ops.datasets.formats import IMAGE
from sedd_ops.datasets.listing import list_frames
from sedd_ops.datasets.source import Source
from sedd_ops.scoring.frozen import Frozen, is_frozen
from sedd_ops.scoring.remembered import loaded, remembered_model
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style.compute import Compute
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.weights import load_trunk_weights, weights_checksum
from sedd_ops.training.starter import starter_checksum

if TYPE_CHECKING:
    from sedd_ops.style.model import StyleModel

SAMPLED_FRAMES = 2000
# The rest, such as `conditions`, describe the candidates' files and would empty other footage.
_ALSO_FOR_REAL = ("max_frames", "night", "video_fps", "max_unreadable")

Location = str | Path | Source | Sequence[str | Path]


@dataclass(frozen=True)
class ChosenModel:
    model: StyleModel
    version: str


def choose_model(
    wanted: StyleModel | str | Path | None, weights: str | None, *, remember: bool = False
) -> ChosenModel:
    """The starter, a model that is already loaded, or the one in a model file or frozen file.

    With `remember`, it may be a stand-in from the cache, which loads torch only when it must.
    """
    if wanted is None:
        key = weights_checksum(weights), starter_checksum()
        starter = _obtain(key, lambda: _starter(weights), remember)
        return ChosenModel(starter, f"starter-{starter.id[:8]}")
    if not isinstance(wanted, str | PathLike):
        return ChosenModel(wanted, wanted.id)
    path = Path(wanted).expanduser()
    if not path.is_file():
        raise SeddError(f"{path} is not a model file or a frozen file: check the path.")
    if is_frozen(str(path)):
        frozen = Frozen.load(path)
        return ChosenModel(_model_in(frozen.model, remember), frozen.model_version)
    return choose_model(_model_in(path.read_bytes(), remember), weights)


def _starter(weights: str | None) -> StyleModel:
    from sedd_ops.training.starter.model import starter_model

    return starter_model(load_trunk_weights(weights))


def _model_in(content: bytes, remember: bool) -> StyleModel:
    def load() -> StyleModel:
        from sedd_ops.style.model import StyleModel

        return StyleModel.from_bytes(content)

    return _obtain(checksum(content), load, remember)


def _obtain(key: object, make: Callable[[], StyleModel], remember: bool) -> StyleModel:
    return remembered_model(key, make) if remember else make()


def is_location(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_location, value))
    return isinstance(value, str | Path | Source)


def as_source(location: Location, selection: Mapping[str, Any], command: str) -> Source:
    """A `Source` keeps its own selection. `command` is named in errors."""
    if isinstance(location, Source):
        return location
    if not is_location(location):
        raise SeddError(
            f"{command} takes paths and URLs, and not this {type(location).__name__}: "
            "for tensors or a loader, use sedd_ops.SeddMetric."
        )
    return checked(Source, {**selection, "location": location}, command)


def real_sources(
    real: Location | Sequence[Location], selection: Mapping[str, Any], command: str
) -> list[Source]:
    """A list is several datasets that each weigh the same, unless it lists single images."""
    shared = {key: selection[key] for key in _ALSO_FOR_REAL if key in selection}
    locations: Sequence[Any] = [real]
    if isinstance(real, list | tuple) and not all(map(_is_image, real)):
        locations = real
    return [as_source(one, {"max_frames": SAMPLED_FRAMES} | shared, command) for one in locations]


def require_outside_all(sources: Sequence[Source], *targets: str | Path | None) -> None:
    for target in filter(None, targets):
        for source in sources:
            source.require_outside(Path(target))


class Inputs:
    """Real footage, or a frozen file, and other sources to measure against it."""

    def __init__(
        self,
        real: Sequence[Source],
        others: Sequence[Source],
        *,
        model: ChosenModel | None,
        weights: str | None,
        compute: Compute,
        remember: bool = False,
    ) -> None:
        """`remember` is as for `choose_model`, and covers the fit to the reference too."""
        self._is_starter, self._remember = model is None, remember
        self.is_frozen = len(real) == 1 and is_frozen(real[0].location)
        taken = []
        if self.is_frozen:
            if model:
                raise SeddError("A frozen file holds its own model: drop --model.")
            frozen = Frozen.load(Path(real[0].location).expanduser())
            model = ChosenModel(_model_in(frozen.model, remember), frozen.model_version)
            self.yardstick = Yardstick(
                model.model, model.version, frozen.reference, frozen.reference_version
            )
            real, taken = [], [one.name for one in self.yardstick.reference.sets]
        # All are listed first, so that a mistyped location is named before any work is done.
        sources = [*real, *others]
        listed = zip(_names(sources, taken), sources, map(list_frames, sources), strict=True)
        self._listed, self._real_count = list(listed), len(real)
        self._chosen = model or choose_model(None, weights, remember=remember)
        self.store = FeatureStore(user_cache(), self._chosen.model.featurizer, compute)

    @cached_property
    def real(self) -> list[Dataset]:
        """Empty for a frozen file."""
        datasets = self._load(slice(self._real_count), self.store)
        for dataset in datasets:
            dataset.require_usable()
        return datasets

    @cached_property
    def yardstick(self) -> Yardstick:
        model, version = self._chosen.model, self._chosen.version
        footage = [checksum(dataset.frames.write_json().encode()) for dataset in self.real]
        key = model.id, footage, self.store.compute.precision
        fitted = _obtain(key, self._fit, self._remember)
        if not self._is_starter and fitted.id != model.id:
            version = f"{version}, refitted"
        return Yardstick.from_datasets(fitted, self.real, self.store, model_version=version)

    def others(self, store: FeatureStore | None = None) -> list[Dataset]:
        """Read the other sources. A store with other views saves decoding them twice."""
        return self._load(slice(self._real_count, None), store or self.store)

    def _fit(self) -> StyleModel:
        from sedd_ops.training.fit import fit_to_reference

        return fit_to_reference(loaded(self._chosen.model), self.real, self.store)

    def _load(self, which: slice, store: FeatureStore) -> list[Dataset]:
        return [
            filter_frames(name, source, listing, store.facts(name, source, listing))
            for name, source, listing in self._listed[which]
        ]


def _is_image(location: object) -> bool:
    return isinstance(location, str | Path) and bool(re.search(IMAGE, str(location), re.I))


def _names(sources: Sequence[Source], taken: Sequence[str]) -> list[str]:
    """The last part of each location, or all of it where that is not enough to tell them apart."""
    whole = [redact(source.location).rstrip("/") or "/" for source in sources]
    short = [PurePosixPath(location).name or location for location in whole]
    names: list[str] = []
    for location, name in zip(whole, short, strict=True):
        name = name if [*taken, *short].count(name) == 1 else location
        names.append(f"{name} ({len(names)})" if name in [*taken, *names] else name)
    return names
