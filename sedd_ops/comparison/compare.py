"""`sedd compare`, from its arguments to its results and reports."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import require_outside, user_cache, write_atomically
from sedd_ops.base.options import checked
from sedd_ops.base.secrets import redact
from sedd_ops.comparison.inputs import Inputs, Location, choose_model, gather_inputs
from sedd_ops.comparison.scored import Scored
from sedd_ops.gap.rule import GateRule
from sedd_ops.reports.inputs import Provenance
from sedd_ops.reports.pictures import CachedPictures
from sedd_ops.reports.summary import markdown_summary
from sedd_ops.scoring.results import Results
from sedd_ops.studies.peers import check_peers, measure_peers
from sedd_ops.style.compute import Compute
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore

SAMPLED_FRAMES = 2000


def compare(
    real: Location | Sequence[Location],
    *candidates: Location,
    against: Location | None = None,
    model: StyleModel | str | Path | None = None,
    weights: str | None = None,
    peers: Sequence[str] = (),
    out: str | Path | None = None,
    summary: str | Path | None = None,
    compute: Compute | None = None,
    **options: Any,
) -> Results:
    """Measure each candidate's gap to `real`: one location, several, or a frozen file.

    `options` are the fields of `Source`, such as `night`, and of `GateRule`, such as `max`.
    With `max` or `against`, each row also gets a verdict.
    """
    limits = {key: options.pop(key) for key in options.keys() & GateRule.model_fields.keys()}
    rule = checked(GateRule, limits, "compare")
    if limits and against is None and rule.max is None:
        raise SeddError(f"{', '.join(limits)} would judge nothing: also give --max or --against.")
    options = {"max_frames": SAMPLED_FRAMES, **options}
    reals = [real] if isinstance(real, Location) else real
    inputs = gather_inputs(reals, candidates, against, options)
    if inputs.frozen and (model or peers):
        raise SeddError("A frozen file holds its own model and no images: drop --model and --with.")
    for source in inputs.sources.values():
        for target in filter(None, (out, summary)):
            require_outside(Path(target), source.location)

    if peers:
        check_peers(peers)
    style_model, model_version = choose_model(inputs.frozen or model, weights)
    store = FeatureStore(user_cache(), style_model.featurizer, compute)
    scored = Scored(inputs, style_model, store)
    context = [scored.row(name, "reference") for name in inputs.real]
    context += [scored.row(inputs.baseline, "baseline")] if inputs.baseline else []
    verdicts = {name: scored.verdict(name, rule, inputs.baseline) for name in inputs.candidates}
    rows = [scored.row(name, "candidate", verdict) for name, verdict in verdicts.items()]
    details = {
        "Recipe": style_model.recipe,
        "Model weights": style_model.id,
        "Options": ", ".join(f"{key} = {redact(str(value))}" for key, value in options.items()),
        "SEDD": version("sedd"),
    }
    results = Results(
        Provenance(model_version, scored.reference_version, details),
        tuple(rows),
        scored.reference.floor,
        context=tuple(context),
        peers=_measure_peers(peers, inputs, scored, store.compute) if peers else {},
        decoded_frames=store.work.decoded,
    )
    for target in filter(None, (summary, out and Path(out, "summary.md"))):
        given = {name: verdict for name, verdict in verdicts.items() if verdict}
        text = markdown_summary([*rows, *context], given, results.floor, results.provenance)
        write_atomically(Path(target).expanduser(), text.encode())
    if out is None:
        return results
    pictures = CachedPictures(store, style_model, scored.datasets.get)
    for path, content in _reports(results, scored, pictures).items():
        write_atomically(Path(out, path).expanduser(), content)
    return replace(results, report=str(Path(out, "index.html")))


def _measure_peers(
    measures: Sequence[str], inputs: Inputs, scored: Scored, compute: Compute
) -> dict[str, dict[str, float]]:
    """On the very frames that SEDD scored."""
    used = {
        n: scored.datasets[n].with_frames(s.frames) for n, s in scored.sets.items() if len(s) > 1
    }
    real = [used.pop(name) for name in inputs.real if name in used]
    return measure_peers(measures, real, list(used.values()), compute=compute)


def _reports(results: Results, scored: Scored, pictures: CachedPictures) -> dict[str, bytes]:
    from sedd_ops.reports.benchmark_page import benchmark_report
    from sedd_ops.reports.dataset_page import dataset_report

    rows, reference = (*results.context, *results.rows), scored.reference
    sets = {row.name: scored.sets[row.name] for row in rows if row.gap}
    files: dict[str, bytes] = {}
    for row in rows:
        files |= dataset_report(row, sets.get(row.name), reference, results.provenance, pictures)
    return files | benchmark_report(
        rows, list(sets.values()), reference, results.provenance, None, pictures
    )
