"""`sedd compare`: scoring locations at once, with no workspace, no Dagster and no training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import require_outside, user_cache, write_atomically
from sedd_ops.base.options import checked
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.dataset import Dataset, filter_frames
from sedd_ops.datasets.listing import list_frames
from sedd_ops.datasets.source import Source
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.reports.benchmark_page import benchmark_report
from sedd_ops.reports.dataset_page import dataset_report
from sedd_ops.reports.pictures import CachedPictures, Pictures
from sedd_ops.reports.stale import withdraw_reports
from sedd_ops.reports.summary import markdown_summary
from sedd_ops.scoring.frozen import Frozen, is_frozen
from sedd_ops.scoring.results import Provenance, Results, Row, model_details
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style.compute import Compute
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.fit import fit_to_reference
from sedd_ops.training.starter.model import starter_model

SAMPLED_FRAMES = 2000
# The rest, such as `conditions`, describe the candidates' files and would empty other footage.
_ALSO_FOR_REAL = ("max_frames", "night", "video_fps", "max_unreadable")

Location = str | Path | Source


def compare(
    real: Location | Sequence[Location],
    *candidates: Location,
    against: Location | None = None,
    model: StyleModel | str | Path | None = None,
    weights: str | None = None,
    peers: Sequence[str] = (),
    out: str | Path | None = None,
    summary: str | Path | None = None,
    device: str = "auto",
    threads: int | None = None,
    **options: Any,
) -> Results:
    """Measure each candidate's gap to `real`: one location, several, or a frozen file.

    `options` are the fields of `Source`, such as `night`, and of `GateRule`, such as `max`.
    With `max` or `against`, each row also gets a verdict.
    """
    withdraw_reports(out, summary)
    limits = {key: value for key, value in options.items() if key in GateRule.model_fields}
    selection = {"max_frames": SAMPLED_FRAMES} | {
        key: value for key, value in options.items() if key not in limits
    }
    compute = checked(Compute, {"device": device, "threads": threads}, "compare")
    rule = checked(GateRule, limits, "compare")
    is_gated = against is not None or rule.max is not None
    if limits and not is_gated:
        raise SeddError(f"{', '.join(limits)} would judge nothing: also give --max or --against.")
    if not candidates:
        raise SeddError("There is nothing to compare: name at least one candidate after REAL.")

    for_real = {key: selection[key] for key in _ALSO_FOR_REAL if key in selection}
    reals = [_source(one, for_real) for one in (real if isinstance(real, list | tuple) else [real])]
    frozen = None
    if len(reals) == 1 and is_frozen(reals[0].location):
        frozen = Frozen.load(Path(reals.pop().location).expanduser())
    judged = [_source(location, selection) for location in candidates]
    baselines = [] if against is None else [_source(against, selection)]
    _require_outside([*reals, *judged, *baselines], targets=(out, summary))
    if any(_is_same(candidate, baseline) for candidate in judged for baseline in baselines):
        raise SeddError(
            f"{baselines[0].location} is its own baseline: give another with --against."
        )
    if frozen and (model or peers):
        raise SeddError("A frozen file holds its own model and no images: drop --model and --with.")
    if peers:
        from sedd_ops.studies.peers import check_peers

        check_peers(peers)

    style_model, model_version = choose_model(frozen or model, weights)
    store = FeatureStore(user_cache(), style_model.featurizer, compute)
    taken = [one.name for one in frozen.reference.sets] if frozen else []
    datasets = _load([*reals, *judged, *baselines], taken, store)
    real_datasets, others = datasets[: len(reals)], datasets[len(reals) :]
    for dataset in real_datasets:
        dataset.require_usable()
    if frozen:
        yardstick = Yardstick.from_frozen(frozen)
    else:
        fitted = fit_to_reference(style_model, real_datasets, store)
        if model and fitted.id != style_model.id:
            model_version = f"{model_version}, refitted"
        yardstick = Yardstick.from_datasets(
            fitted, real_datasets, store, model_version=model_version
        )
    sets = {one.name: one for one in yardstick.reference.sets}
    sets |= {dataset.name: yardstick.embed(dataset, store) for dataset in others}

    context = [yardstick.score_reference(dataset) for dataset in real_datasets]
    baseline = sets[others[-1].name] if baselines else None
    if baseline is not None:
        context.append(_require_score(yardstick.score(others[-1], baseline, "baseline")))
    rows = []
    for dataset in others[: len(judged)]:
        row = yardstick.score(dataset, sets[dataset.name], "candidate")
        if is_gated and not dataset.table.is_empty():
            row = replace(row, verdict=yardstick.judge(sets[dataset.name], rule, baseline))
        rows.append(_require_score(row))

    results = Results(
        _provenance(yardstick, selection),
        tuple(map(_with_sampling_note, rows)),
        yardstick.reference.floor,
        context=tuple(map(_with_sampling_note, context)),
        peers=_peer_scores(peers, real_datasets, others, sets, store.compute) if peers else {},
        decoded_frames=store.work.decoded,
    )
    if summary:
        write_atomically(Path(summary).expanduser(), markdown_summary(results).encode())
    if out is None:
        return results
    pictures = CachedPictures(store, yardstick.model, {one.name: one for one in datasets}.get)
    for path, content in _reports(results, sets, yardstick, pictures).items():
        write_atomically(Path(out, path).expanduser(), content)
    return replace(results, report=str(Path(out, "index.html")))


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
        from sedd_ops.workspace.state import WorkspaceState

        state = WorkspaceState(Home.find(path))
        return state.registry.load(state.model), state.model.version
    if not path.exists():
        raise SeddError(f"{path} does not exist: name a model file, a frozen file or a workspace.")
    if is_frozen(str(path)):
        return choose_model(Frozen.load(path), weights)
    return choose_model(StyleModel.from_bytes(path.read_bytes()), weights)


def _source(location: Location, selection: Mapping[str, Any]) -> Source:
    if isinstance(location, Source):
        return location
    if not isinstance(location, str | Path | list | tuple):
        raise SeddError(
            f"compare takes paths and URLs, and got a {type(location).__name__}: "
            "for tensors or a loader, use sedd_ops.SeddMetric."
        )
    where = str(location) if isinstance(location, str | Path) else location
    return checked(Source, {**selection, "location": where}, "compare")


def _is_same(one: Source, other: Source) -> bool:
    def place(source: Source) -> str:
        location = source.location.removeprefix("file://")
        return (
            location.rstrip("/")
            if "://" in location
            else str(Path(location).expanduser().resolve())
        )

    return place(one) == place(other) and one == other.model_copy(update={"location": one.location})


def _require_outside(sources: Sequence[Source], targets: Sequence[str | Path | None]) -> None:
    for source in sources:
        for target in filter(None, targets):
            require_outside(Path(target), source.location)


def _load(sources: Sequence[Source], taken: Sequence[str], store: FeatureStore) -> list[Dataset]:
    # All are listed first, so that a mistyped location is named before any work is done.
    listings = [list_frames(source) for source in sources]
    return [
        filter_frames(name, source, listing, store.facts(name, source, listing))
        for name, source, listing in zip(_names(sources, taken), sources, listings, strict=True)
    ]


def _names(sources: Sequence[Source], taken: Sequence[str]) -> list[str]:
    """The last part of each location, or all of it where that is not enough to tell them apart."""
    whole = [redact(source.location).rstrip("/") for source in sources]
    short = [PurePosixPath(location).name or location for location in whole]
    names: list[str] = []
    for location, name in zip(whole, short, strict=True):
        name = name if [*taken, *short].count(name) == 1 else location
        names.append(f"{name} ({len(names)})" if name in [*taken, *names] else name)
    return names


def _require_score(row: Row) -> Row:
    """A dataset that cannot be scored is an error, unless the gate has already failed it."""
    if row.status == "failed" and not (row.verdict and row.verdict.outcome == "fail"):
        raise SeddError(row.notes[0])
    return row


def _with_sampling_note(row: Row) -> Row:
    if not (row.account and row.account.sampled):
        return row
    dropped = ("night", "unreadable", "duplicate")
    read = row.account.kept + sum(row.account.excluded[reason] for reason in dropped)
    note = f"A seeded sample of {read:,} frames was read; --max-frames sets its size."
    return replace(row, notes=(*row.notes, note))


def _provenance(yardstick: Yardstick, selection: Mapping[str, Any]) -> Provenance:
    model = yardstick.model
    details = model_details(
        recipe=model.recipe, model_id=model.id, trained_frames=len(model.trained_on)
    )
    details["Options"] = redact(", ".join(f"{key} = {value}" for key, value in selection.items()))
    return Provenance(yardstick.model_version, yardstick.reference_version, details, model.notice)


def _peer_scores(
    measures: Sequence[str],
    real: Sequence[Dataset],
    others: Sequence[Dataset],
    sets: Mapping[str, EmbeddedSet],
    compute: Compute,
) -> dict[str, dict[str, float]]:
    """FID and its kin, on the very frames that SEDD scored."""
    from sedd_ops.studies.peers import measure_peers

    def as_scored(datasets: Sequence[Dataset]) -> list[Dataset]:
        usable = (one for one in datasets if len(sets.get(one.name, ())) > 1)
        return [one.with_frames(sets[one.name].frames) for one in usable]

    return measure_peers(measures, as_scored(real), as_scored(others), compute=compute)


def _reports(
    results: Results, sets: Mapping[str, EmbeddedSet], yardstick: Yardstick, pictures: Pictures
) -> dict[str, bytes]:
    reference, provenance = yardstick.reference, results.provenance
    scored = {row.name: sets[row.name] for row in results.all_rows if row.gap}
    files = {"summary.md": markdown_summary(results).encode()}
    for row in results.all_rows:
        files |= dataset_report(row, scored.get(row.name), reference, provenance, pictures)
    return files | benchmark_report(results, list(scored.values()), reference, None, pictures)
