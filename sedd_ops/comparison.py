"""`sedd compare` and `sedd select`: scoring locations at once, with no workspace or Dagster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import replacing, write_atomically
from sedd_ops.base.options import checked
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.storage.locations import address_of
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.reports.benchmark_page import benchmark_report
from sedd_ops.reports.dataset_page import dataset_report
from sedd_ops.reports.pictures import CachedPictures
from sedd_ops.reports.stale import withdraw_reports
from sedd_ops.reports.summary import markdown_summary
from sedd_ops.scoring.embeddings import attribute_columns, embeddings_table, write_embeddings
from sedd_ops.scoring.inputs import (
    SAMPLED_FRAMES,
    ChosenModel,
    Inputs,
    Location,
    as_source,
    choose_model,
    real_sources,
    require_outside_all,
)
from sedd_ops.scoring.results import Provenance, Results, Row, model_details
from sedd_ops.scoring.yardstick import Yardstick, is_trained_on
from sedd_ops.style.cache import limit_cache
from sedd_ops.style.compute import Compute

if TYPE_CHECKING:
    from sedd_ops.style.model import StyleModel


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
    precision: str = "auto",
    threads: int | None = None,
    **options: Any,
) -> Results:
    """Measure each candidate's gap to `real`: one location, several, or a frozen file.

    `options` are the fields of `Source`, such as `night`, and of `GateRule`, such as `max`.
    With `max` or `against`, each row also gets a verdict.
    """
    withdraw_reports(out, summary)
    limits = {key: value for key, value in options.items() if key in GateRule.model_fields}
    frame_options = {"max_frames": SAMPLED_FRAMES} | {
        key: value for key, value in options.items() if key not in limits
    }
    hardware = {"device": device, "precision": precision, "threads": threads}
    compute = checked(Compute, hardware, "compare")
    rule = checked(GateRule, limits, "compare")
    is_gated = against is not None or rule.max is not None
    if limits and not is_gated:
        raise SeddError(f"{', '.join(limits)} would judge nothing: also give --max or --against.")
    if not candidates:
        raise SeddError("There is nothing to compare: name at least one candidate after REAL.")

    reals = real_sources(real, frame_options, "compare")
    sources = [as_source(location, frame_options, "compare") for location in candidates]
    if against is not None:
        old = as_source(against, frame_options, "compare")
        if any(_is_same(source, old) for source in sources):
            raise SeddError(
                f"{redact(old.location)} is its own baseline: give another with --against."
            )
        sources.append(old)
    require_outside_all([*reals, *sources], out, summary)
    if peers:
        from sedd_ops.studies.peers import check_peers

        check_peers(peers)
    chosen = _model(model, remember=True)
    inputs = Inputs(reals, sources, model=chosen, weights=weights, compute=compute, remember=True)
    if peers and inputs.is_frozen:
        raise SeddError("A frozen file holds no images for other measures: drop --with.")

    yardstick, others = inputs.yardstick, inputs.others()
    sets = {one.name: one for one in yardstick.reference.sets}
    sets |= {dataset.name: yardstick.embed(dataset, inputs.store) for dataset in others}
    context = [yardstick.score_reference(dataset) for dataset in inputs.real]
    baseline = None if against is None else sets[others[-1].name]
    if baseline is not None:
        context.append(_require_score(yardstick.score(others[-1], baseline, "baseline")))
    rows = []
    for dataset in others[: len(candidates)]:
        row = yardstick.score(dataset, sets[dataset.name], "candidate")
        if is_gated and not dataset.table.is_empty():
            row = replace(row, verdict=yardstick.judge(sets[dataset.name], rule, baseline))
        rows.append(_require_score(row))

    results = Results(
        _provenance(yardstick, frame_options),
        tuple(map(_with_sampling_note, rows)),
        yardstick.reference.floor,
        context=tuple(map(_with_sampling_note, context)),
        peers=_peer_scores(peers, inputs.real, others, sets, compute) if peers else {},
        report=None if out is None else str(Path(out, "index.html")),
        decoded_frames=inputs.store.work.decoded,
    )
    try:
        if out is not None:
            _publish(Path(out).expanduser(), results, inputs, [*inputs.real, *others], sets)
        if summary:
            write_atomically(Path(summary).expanduser(), markdown_summary(results).encode())
        limit_cache(inputs.store.cache_dir)
    except BaseException:
        withdraw_reports(out, summary)
        raise
    return results


def select(
    real: Location | Sequence[Location],
    candidate: Location,
    *,
    keep: float,
    by: str | None = None,
    out: str | Path | None = None,
    model: StyleModel | str | Path | None = None,
    weights: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    threads: int | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Score each frame of `candidate`, most real first, and mark the share `keep` as `kept`.

    With `by`, that share is kept of each value of the column, so that the mix survives. `out` is
    a .txt file for the kept frames' locations, or a .csv or .parquet file for the whole table.
    `options` are the fields of `Source`.
    """
    from sedd_ops.scoring import selection  # it loads torch

    selection.check_request(keep, out)
    hardware = {"device": device, "precision": precision, "threads": threads}
    compute = checked(Compute, hardware, "select")
    # A cap on the frames chooses among the candidate's; the reference keeps its usual sample.
    for_real = {key: value for key, value in options.items() if key != "max_frames"}
    reals, source = real_sources(real, for_real, "select"), as_source(candidate, options, "select")
    require_outside_all([*reals, source], out)
    if out and source.attributes and address_of(source.attributes) == address_of(str(out)):
        raise SeddError(f"{out} is the table of attributes: choose another file for --out.")
    inputs = Inputs(reals, [source], model=_model(model), weights=weights, compute=compute)

    steady = selection.with_fixed_views(inputs.yardstick.model)
    store = inputs.store.with_featurizer(steady.featurizer)
    (dataset,) = inputs.others(store)
    dataset.require_usable()
    embeddings = store.embed(dataset, steady)
    table = selection.rank_frames(dataset, embeddings, inputs.yardstick, keep=keep, by=by)
    if out:
        selection.write_selection(Path(out).expanduser(), table)
    limit_cache(store.cache_dir)
    return table


def _model(wanted: StyleModel | str | Path | None, *, remember: bool = False) -> ChosenModel | None:
    """What --model names: a file, or the current model of a workspace."""
    if wanted is None:
        return None
    if not isinstance(wanted, str | PathLike) or not Path(wanted).expanduser().is_dir():
        return choose_model(wanted, None, remember=remember)
    from sedd_ops.workspace.home import Home
    from sedd_ops.workspace.state import WorkspaceState

    state = WorkspaceState(Home.find(Path(wanted).expanduser()))
    return ChosenModel(state.registry.load(state.model), state.model.version)


def _is_same(one: Source, other: Source) -> bool:
    """Whether both choose the same frames of the same files, under whatever path or link."""

    def essence(source: Source) -> tuple[object, ...]:
        addresses = map(address_of, source.places)
        places = {place if "://" in place else Path(place).resolve() for place in addresses}
        return places, source.model_dump(exclude={"location", "paths"})

    return essence(one) == essence(other)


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


def _provenance(yardstick: Yardstick, options: Mapping[str, Any]) -> Provenance:
    model = yardstick.model
    details = model_details(
        recipe=model.recipe, model_id=model.id, trained_frames=len(model.trained_on)
    )
    details["Options"] = redact(", ".join(f"{key} = {value}" for key, value in options.items()))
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


def _publish(
    folder: Path,
    results: Results,
    inputs: Inputs,
    datasets: Sequence[Dataset],
    sets: Mapping[str, EmbeddedSet],
) -> None:
    yardstick, by_name = inputs.yardstick, {one.name: one for one in datasets}
    pictures = CachedPictures(inputs.store, yardstick.model, by_name.get)
    scored = {row.name: sets[row.name] for row in results.all_rows if row.gap}
    reference = yardstick.reference
    files = benchmark_report(results, list(scored.values()), reference, None, pictures)
    for row in results.all_rows:
        files |= dataset_report(row, scored.get(row.name), reference, results.provenance, pictures)
    files["summary.md"] = markdown_summary(results).encode()
    # It names the other files, so with it in place they can all be withdrawn after an error.
    write_atomically(folder / "benchmark.json", files.pop("benchmark.json"))
    for path, content in files.items():
        write_atomically(folder / path, content)

    tables = []
    for row in results.all_rows:
        dataset, own = by_name[row.name], sets.get(row.name)
        is_whole = own is not None and len(own) == len(dataset.frames)
        table = embeddings_table(
            dataset.frames,
            own.embeddings if own and is_whole else inputs.store.embed(dataset, yardstick.model),
            dataset=row.name,
            role=row.role,
            trained_on=is_trained_on(dataset.frames, yardstick.model),
            model_version=results.model_version,
        )
        tables.append(table)
    attributes = sorted({name for table in tables for name in attribute_columns(table)})
    with replacing(folder / "embeddings.parquet") as scratch:
        write_embeddings(scratch, tables, attributes)
