"""Tables I, III and IV: the benchmark under the current model, split as in the paper."""

from collections import Counter

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.experiments.bench import Bench, cap_sentence
from sedd_ops.experiments.figures import bars_png
from sedd_ops.experiments.ordering import describe_order, order_under
from sedd_ops.experiments.parts import Parts, embed
from sedd_ops.experiments.study import Study, metrics_of
from sedd_ops.gap.score import measure_gap
from sedd_ops.gap.wording import figure
from sedd_ops.studies.folds import Subject

_BUDGET = 10_000


def run(bench: Bench) -> Study:
    parts = Parts(bench, cap := bench.cap(_BUDGET, len(bench.subjects)))
    siblings = _siblings(bench)
    tables = {
        "I": parts.take(bench.having("training"), "val"),
        "III": parts.take([s for s in bench.subjects if s not in siblings], "test"),
        # The paper names no split here, and none of these datasets is trained on.
        "IV": parts.take(siblings, "all"),
    }
    listed = [(number, part) for number, its_parts in tables.items() for part in its_parts]
    if not listed:
        raise SeddError("No dataset has enough frames to score: add one with `sedd add`.")
    reference, sets = embed(parts.real, [p.dataset for _, p in listed], bench.model, bench.store)
    rows = []
    for (number, part), embedded in zip(listed, sets, strict=True):
        gap = measure_gap(embedded, reference)
        low, high = gap.sedd1_interval
        scores = {"sedd1": gap.sedd1, "sedd1_low": low, "sedd1_high": high, "sedd2": gap.sedd2}
        rows.append({"table": number, **part.labels, **scores})
    table = pl.DataFrame(rows, schema_overrides={"origin": pl.String}).sort("table", "sedd1")
    sentences = [*_describe(table, siblings), *parts.sentences, cap_sentence(cap)]
    labelled = table.with_columns(label=pl.format("{}: {}", "table", "dataset"))
    picture = bars_png(labelled, "label", ["sedd1", "sedd2"])
    return Study("tables", table, sentences, metrics_of(table, "table", "dataset"), picture)


def _siblings(bench: Bench) -> list[Subject]:
    """Synthetic candidates that share a family, as a render and its sim-to-real versions do."""
    renders = [s for s in bench.having("candidate") if s.known_origin == "synthetic" and s.family]
    sizes = Counter(subject.family for subject in renders)
    return [subject for subject in renders if sizes[subject.family] > 1]


def _describe(table: pl.DataFrame, siblings: list[Subject]) -> list[str]:
    sentences = []
    if len(trained := table.filter(table="I")):
        sentences.append(f"Table I, closest to real first: {_ranking(trained)}.")
    if (order := order_under(table.filter(table="III"), "sedd1")).pairs:
        sentences.append(f"Table III: {describe_order('SEDD1', order)}")
    for family in sorted({str(subject.family) for subject in siblings}):
        names = [subject.name for subject in siblings if subject.family == family]
        if len(rows := table.filter(pl.col("dataset").is_in(names))):
            sentences.append(f"Table IV, {family}, closest to real first: {_ranking(rows)}.")
    return sentences


def _ranking(rows: pl.DataFrame) -> str:
    scores = rows.select("dataset", "sedd1").iter_rows()
    return ", ".join(f"{name} ({figure(sedd1)})" for name, sedd1 in scores)
