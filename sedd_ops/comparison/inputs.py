"""What a comparison was asked for: its named sources and its model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from sedd_ops.base.errors import SeddError
from sedd_ops.base.options import checked
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.source import Source
from sedd_ops.scoring.frozen import Frozen, is_frozen
from sedd_ops.style.model import StyleModel
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.starter.model import starter_model

# The rest, such as `conditions`, describe the candidates' files and would empty other footage.
_ALSO_FOR_REAL = ("max_frames", "night", "video_fps", "max_unreadable")

Location = str | Path | Source


@dataclass(frozen=True)
class Inputs:
    sources: dict[str, Source]
    real: list[str]  # empty when the reference is frozen
    frozen: Frozen | None
    candidates: list[str]
    baseline: str | None


def gather_inputs(
    real: Sequence[Location],
    candidates: Sequence[Location],
    against: Location | None,
    options: dict[str, Any],
) -> Inputs:
    if not candidates:
        raise SeddError("There is nothing to compare: name at least one candidate after REAL.")
    for_real = {key: options[key] for key in _ALSO_FOR_REAL if key in options}
    reals = [_source(location, for_real) for location in real]
    frozen = None
    if len(reals) == 1 and is_frozen(reals[0].location):
        frozen = Frozen.load(Path(reals.pop().location).expanduser())
    judged = [*candidates, *([] if against is None else [against])]
    sources = [*reals, *(_source(location, options) for location in judged)]
    names = _names(sources, taken=[part.name for part in frozen.reference.sets] if frozen else [])
    return Inputs(
        sources=dict(zip(names, sources, strict=True)),
        real=names[: len(reals)],
        frozen=frozen,
        candidates=names[len(reals) :][: len(candidates)],
        baseline=None if against is None else names[-1],
    )


def choose_model(
    wanted: Frozen | StyleModel | str | Path | None, weights: str | None
) -> tuple[StyleModel, str]:
    """The model and the version that names it."""
    if wanted is None:
        starter = starter_model(load_trunk_weights(weights))
        return starter, f"starter-{starter.id[:8]}"
    if isinstance(wanted, Frozen):
        return StyleModel.from_bytes(wanted.model), wanted.model_version
    if isinstance(wanted, StyleModel):
        return wanted, wanted.id
    path = Path(wanted).expanduser()
    if path.is_dir():
        from sedd_ops.workspace.home import Home
        from sedd_ops.workspace.session import Session

        with Session.open(Home.find(path)) as session:
            return session.model, session.current.version
    if not path.exists():
        raise SeddError(f"{path} does not exist: name a model file, a frozen file or a workspace.")
    if is_frozen(str(path)):
        return choose_model(Frozen.load(path), weights)
    return choose_model(StyleModel.from_bytes(path.read_bytes()), weights)


def _source(location: Location, options: dict[str, Any]) -> Source:
    if isinstance(location, Source):
        return location
    return checked(Source, {**options, "location": str(location)}, "compare")


def _names(sources: Sequence[Source], taken: list[str]) -> list[str]:
    """The last part of each location, or all of it where that is not enough to tell them apart."""
    whole = [redact(source.location).rstrip("/") for source in sources]
    short = [PurePosixPath(location).name or location for location in whole]
    names: list[str] = []
    for location, name in zip(whole, short, strict=True):
        name = name if [*taken, *short].count(name) == 1 else location
        names.append(f"{name} ({len(names)})" if name in [*taken, *names] else name)
    return names
