"""Tables II and III: does SEDD order real and synthetic datasets better than other measures?"""

from collections.abc import Mapping, Sequence

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.progress import say
from sedd_ops.experiments.bench import Bench, cap_sentence
from sedd_ops.experiments.figures import bars_png
from sedd_ops.experiments.ordering import order_under, sides
from sedd_ops.experiments.parts import Part, Parts, embed
from sedd_ops.experiments.peers import PEERS, measure_peers
from sedd_ops.experiments.retraining import TRAINING_BUDGET, Retraining
from sedd_ops.experiments.study import Study, metrics_of
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.score import measure_gap
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.gap.wording import counted
from sedd_ops.studies.folds import plan_folds, settle_subjects
from sedd_ops.studies.order import Order, order_accuracy

_BUDGET = 600
_MEASURES = ("sedd1", "sedd2", *PEERS)


def run(bench: Bench) -> Study:
    parts = Parts(bench, cap := bench.cap(_BUDGET, len(bench.subjects)))
    # No part of a candidate is trained on, and FID needs every frame that it can get.
    scored = parts.take([s for s in bench.subjects if s.role != "candidate"], "test")
    scored += parts.take(bench.having("candidate"), "all")
    if not scored:
        raise SeddError("No dataset has enough frames to score: add one with `sedd add`.")
    datasets = [part.dataset for part in scored]
    peers = measure_peers(PEERS, parts.real, datasets, compute=bench.store.compute)
    table = _table(scored, *embed(parts.real, datasets, bench.model, bench.store), peers)
    folds = _fold_tables(bench, parts, scored, peers)
    orders = {
        "order_accuracy": {name: order_under(table, name) for name in _MEASURES},
        "unseen_order_accuracy": {
            name: order_accuracy(sides(fold, name) for fold in folds) for name in _MEASURES
        },
    }
    accuracies = {
        f"{kind}.{name}": order.accuracy
        for kind, by_measure in orders.items()
        for name, order in by_measure.items()
        if order.accuracy is not None
    }
    sentences = [*_describe(*orders.values()), *parts.sentences, cap_sentence(cap)]
    picture = bars_png(table, "dataset", _MEASURES)
    return Study("measures", table, sentences, accuracies | metrics_of(table, "dataset"), picture)


def _table(
    scored: Sequence[Part],
    reference: Reference,
    sets: Sequence[EmbeddedSet],
    peers: Mapping[str, Mapping[str, float]],
) -> pl.DataFrame:
    gaps = [measure_gap(embedded, reference) for embedded in sets]
    rows = [
        {**part.labels, "sedd1": gap.sedd1, "sedd2": gap.sedd2, **peers[part.name]}
        for part, gap in zip(scored, gaps, strict=True)
    ]
    return pl.DataFrame(rows, schema_overrides={"origin": pl.String}).sort("sedd1")


def _fold_tables(
    bench: Bench, parts: Parts, scored: Sequence[Part], peers: Mapping[str, Mapping[str, float]]
) -> list[pl.DataFrame]:
    """The table again for each renderer, under a model that has seen no family of its rows.

    Inception has seen none of them either, so only this comparison is even.
    """
    tables = []
    for fold in plan_folds(settle_subjects(bench.subjects)[0]):
        names = {subject.name for subject in fold.unseen}
        unseen = [part for part in scored if part.name in names]
        keeps_the_reference = len(fold.left_out) == 1
        if keeps_the_reference and len({part.subject.known_origin for part in unseen}) == 2:
            say(f"Training without {fold.left_out[0]}")
            budget = TRAINING_BUDGET[bench.recipe.recipe]
            cap = bench.cap(budget, len(fold.reference) + len(fold.renders))
            datasets = [part.dataset for part in unseen]
            retraining = Retraining(fold.reference, fold.renders, cap, parts.real, datasets)
            found = retraining.run(bench.recipe, bench.store)
            tables.append(_table(unseen, found.reference, found.sets, peers))
    return tables


def _describe(current: Mapping[str, Order], unseen: Mapping[str, Order]) -> list[str]:
    if not current["sedd1"].pairs:
        return ["Order accuracy needs a real and a synthetic row: state each candidate's origin."]
    sentences = [f"Order accuracy under the current model {_accuracies(current)}."]
    if unseen["sedd1"].pairs:
        sentences.append(
            f"With SEDD retrained from scratch on neither family of a pair, {_accuracies(unseen)}."
        )
    else:
        sentences.append(
            "That favours SEDD wherever its model has seen a dataset's like. An even comparison "
            "needs a real candidate of another fleet and two synthetic families."
        )
    return sentences


def _accuracies(orders: Mapping[str, Order]) -> str:
    figures = ", ".join(f"{name.upper()} {order.accuracy:.2f}" for name, order in orders.items())
    return f"over {counted(orders['sedd1'].pairs, 'pair')}: {figures}"
