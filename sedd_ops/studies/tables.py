"""Tables I to IV: the benchmark split as in the paper, and SEDD beside other measures."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.gap.wording import counted, figure
from sedd_ops.scoring.yardstick import Yardstick, is_trained_on
from sedd_ops.studies.datasets import (
    HELD_OUT,
    StudyDataset,
    cap_sentence,
    frames_per_dataset,
    with_role,
)
from sedd_ops.studies.figures import bars_png
from sedd_ops.studies.order import Order, order_accuracy
from sedd_ops.studies.peers import PEERS, measure_peers
from sedd_ops.studies.retraining import TRAINING_BUDGET, fitted_yardstick, retrain
from sedd_ops.studies.study import Study, metrics_of
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.sample import capped

log = logging.getLogger(__name__)

_TABLES_BUDGET = 10_000
_MEASURES_BUDGET = 600
_MEASURES = ("sedd1", "sedd2", *PEERS)


def study_tables(
    datasets: Sequence[StudyDataset], model: StyleModel, store: FeatureStore, max_frames: int | None
) -> Study:
    """Tables I, III and IV: gaps under the current model."""
    cap = frames_per_dataset(max_frames, budget=_TABLES_BUDGET, datasets=len(datasets))
    real, measured_to = _measured_to(datasets, model, cap)
    yardstick = fitted_yardstick(model, real, store)
    siblings = _siblings(datasets)
    wanted = [
        *(("I", one, "val") for one in with_role(datasets, "training")),
        *(("III", one, "test") for one in datasets if one not in siblings),
        # The paper names no split here, and none of these datasets is trained on.
        *(("IV", one, "all") for one in siblings),
    ]
    rows = []
    for number, one, split in wanted:
        if found := _score(one, split, yardstick, store, cap):
            rows.append({"table": number, **found[0]})
    table = _table(rows).sort("table", "sedd1")
    sentences = [
        *_describe_tables(table, siblings),
        measured_to,
        *_left_out(datasets, table),
        cap_sentence(cap),
    ]
    labelled = table.with_columns(label=pl.format("{}: {}", "table", "dataset"))
    picture = bars_png(labelled, "label", ["sedd1", "sedd2"])
    return Study("tables", table, sentences, metrics_of(table, "table", "dataset"), picture)


def study_measures(
    datasets: Sequence[StudyDataset],
    model: StyleModel,
    recipe: Recipe,
    store: FeatureStore,
    max_frames: int | None,
) -> Study:
    """Tables II and III: does SEDD order real and synthetic datasets better than others do?"""
    cap = frames_per_dataset(max_frames, budget=_MEASURES_BUDGET, datasets=len(datasets))
    real, measured_to = _measured_to(datasets, model, cap)
    yardstick = fitted_yardstick(model, real, store)
    rows, scored = [], {}
    for one in datasets:
        # No part of a candidate is trained on, and FID needs every frame that it can get.
        split = "all" if one.role == "candidate" else "test"
        if found := _score(one, split, yardstick, store, cap):
            rows.append(found[0])
            scored[one.name] = one.dataset.with_frames(found[1].frames)
    table = _table(rows).drop("sedd1_low", "sedd1_high").sort("sedd1")
    peers = measure_peers(PEERS, real, list(scored.values()), compute=store.compute)
    table = table.hstack(pl.DataFrame([peers[name] for name in table["dataset"]]))
    retrained = _retrained_gaps(datasets, real, scored, recipe, store, max_frames)
    unseen = retrained.join(table.drop("sedd1", "sedd2"), on="dataset")
    orders = {
        "order_accuracy": {name: order_accuracy(table, name) for name in _MEASURES},
        "unseen_order_accuracy": {name: order_accuracy(unseen, name) for name in _MEASURES},
    }
    accuracies = {
        f"{kind}.{name}": order.accuracy
        for kind, by_measure in orders.items()
        for name, order in by_measure.items()
        if order.accuracy is not None
    }
    sentences = [
        *_describe_measures(*orders.values()),
        measured_to,
        *_left_out(datasets, table),
        cap_sentence(cap),
    ]
    picture = bars_png(table, "dataset", _MEASURES)
    return Study("measures", table, sentences, accuracies | metrics_of(table, "dataset"), picture)


def _measured_to(
    datasets: Sequence[StudyDataset], model: StyleModel, cap: int
) -> tuple[list[Dataset], str]:
    """The reference's validation split, so that its test split gets a row; and a sentence on it."""
    for name, splits in (("validation split", ["val"]), ("held-out part", HELD_OUT)):
        parts = [one.split(*splits) for one in with_role(datasets, "reference")]
        unseen = [p.with_frames(p.frames.filter(~is_trained_on(p.frames, model))) for p in parts]
        real = [capped(part, cap) for part in unseen if len(part.frames)]
        frames = sum(len(part.frames) for part in real)
        if frames >= FEWEST_FRAMES:
            names = ", ".join(part.name for part in real)
            return real, f"Gaps are to {counted(frames, 'frame')} from the {name} of {names}."
    raise SeddError(
        f"This study needs {FEWEST_FRAMES} real frames that training held out: "
        "add real footage with `sedd add NAME LOCATION --role reference`."
    )


def _score(
    one: StudyDataset, split: str, yardstick: Yardstick, store: FeatureStore, cap: int
) -> tuple[dict[str, Any], EmbeddedSet] | None:
    """A dataset's row and the frames behind it. Too small a split gives way to all frames."""
    for tried in (split, "all"):
        part = one.dataset if tried == "all" else one.split(tried)
        embedded = yardstick.embed(part, store).sample(cap)
        if len(embedded) >= FEWEST_FRAMES:
            gap = yardstick.gap(embedded)
            low, high = gap.sedd1_interval
            labels = {"dataset": one.name, "origin": one.origin, "split": tried}
            scores = {"sedd1": gap.sedd1, "sedd1_low": low, "sedd1_high": high, "sedd2": gap.sedd2}
            return {**labels, "frames": gap.frames, **scores}, embedded
    return None


def _table(rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    if not rows:
        raise SeddError("No dataset has enough frames to score: add one with `sedd add`.")
    return pl.DataFrame(rows, schema_overrides={"origin": pl.String})


def _siblings(datasets: Sequence[StudyDataset]) -> list[StudyDataset]:
    """Rendered candidates that share a family, as a render and its sim-to-real versions do."""
    renders = [one for one in with_role(datasets, "candidate") if one.is_rendered]
    sizes = Counter(one.family for one in renders)
    return [one for one in renders if sizes[one.family] > 1]


def _retrained_gaps(
    datasets: Sequence[StudyDataset],
    real: Sequence[Dataset],
    scored: Mapping[str, Dataset],
    recipe: Recipe,
    store: FeatureStore,
    max_frames: int | None,
) -> pl.DataFrame:
    """For each renderer, its gaps and other fleets' under a model that has seen none of them.

    Inception has seen none of them either, so only this comparison is even.
    """
    references = with_role(datasets, "reference")
    fleets = {one.family for one in references}
    strangers = [
        one.name
        for one in datasets
        if one.origin == "real" and one.family not in fleets and one.name in scored
    ]
    renders = [one for one in datasets if one.is_rendered]
    rows = []
    for family in sorted({str(one.family) for one in renders if one.name in scored}):
        others = [one for one in renders if one.family != family and len(one.split("train").frames)]
        if not (strangers and others):
            continue
        log.info("Training without %s", family)
        budget = TRAINING_BUDGET[recipe.recipe]
        cap = frames_per_dataset(max_frames, budget=budget, datasets=len(references) + len(others))
        left_out = [one.name for one in renders if one.family == family and one.name in scored]
        with retrain(
            [capped(one.split("train"), cap) for one in references],
            [capped(one.split("train"), cap) for one in others],
            measured_to=real,
            # The starter may have been trained on the very datasets to be scored.
            recipe=recipe.model_copy(update={"start": "scratch"}),
            store=store,
        ) as retrained:
            for name in (*strangers, *left_out):
                embedded = retrained.yardstick.embed(scored[name], retrained.store)
                gap = retrained.yardstick.gap(embedded)
                rows.append((f"the model without {family}", name, gap.sedd1, gap.sedd2))
    schema = {"reference": str, "dataset": str, "sedd1": float, "sedd2": float}
    return pl.DataFrame(rows, schema, orient="row")


def _left_out(datasets: Iterable[StudyDataset], table: pl.DataFrame) -> list[str]:
    names = ", ".join(one.name for one in datasets if one.name not in table["dataset"])
    if not names:
        return []
    return [
        f"Left out, with fewer than {FEWEST_FRAMES} frames that are neither trained on nor "
        f"measured to: {names}."
    ]


def _describe_tables(table: pl.DataFrame, siblings: Sequence[StudyDataset]) -> list[str]:
    sentences = []
    trained = table.filter(table="I")
    if len(trained):
        sentences.append(f"Table I, closest to real first: {_ranking(trained)}.")
    order = order_accuracy(table.filter(table="III"), "sedd1")
    if order.pairs:
        sentences.append(f"Table III: SEDD1 puts real footage before renders in {order}.")
    for family in sorted({str(one.family) for one in siblings}):
        names = [one.name for one in siblings if one.family == family]
        rows = table.filter(pl.col("dataset").is_in(names))
        if len(rows):
            sentences.append(f"Table IV, {family}, closest to real first: {_ranking(rows)}.")
    return sentences


def _ranking(rows: pl.DataFrame) -> str:
    scores = rows.select("dataset", "sedd1").iter_rows()
    return ", ".join(f"{name} ({figure(sedd1)})" for name, sedd1 in scores)


def _describe_measures(current: Mapping[str, Order], unseen: Mapping[str, Order]) -> list[str]:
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
