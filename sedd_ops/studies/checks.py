"""Validation's targets, and the figures that are held against them."""

import operator
from dataclasses import dataclass

import polars as pl

from sedd_ops.gap.wording import counted
from sedd_ops.studies.evidence import OWN_DRIVES, Evidence
from sedd_ops.studies.order import Order, first_few, order_accuracy

Figure = tuple[float, str] | None  # a value and its detail, or None when there is nothing to count

_PAIRS = "a second real family and a synthetic one, neither of them trained on"
_RENDERS = "a synthetic dataset"
_HALVES = "a real dataset of 10 frames or more"
_FLOORS = "a real dataset of 20 frames or more"
_NEURAL = "a dataset of origin neural and a second real family"
_TRAINING = "two real and two synthetic families that the starter has not seen"
_BOUNDS = {"at least": operator.ge, "at most": operator.le}
# Each check's bound and limit, and what a workspace needs for it.
_TARGETS = {
    "order_accuracy": ("at least", 0.98, _PAIRS),
    "worst_reference": ("at least", 0.93, _PAIRS),
    "own_drives": ("at least", 0.95, f"{_HALVES} and a second real family"),
    "order_change_by_training": ("at least", 0.0, _TRAINING),
    "neural_order": ("at least", 0.80, _NEURAL),
    "neural_order_trained": ("at least", 0.80, _NEURAL),
    "neural_order_trained_recoded": ("at least", 0.80, _NEURAL),
    "codec_shift": ("at most", 0.05, _RENDERS),
    "size_shift": ("at most", 0.08, _RENDERS),
    "gap_left_by_damage": ("at least", 0.95, _RENDERS),
    "gap_left_when_broken": ("at least", 0.95, _RENDERS),
    "gap_left_by_blur": ("at least", 0.80, _RENDERS),
    "falling_blends": ("at least", 1.0, "an enhanced dataset with a synthetic twin in its family"),
    "spread": ("at least", 0.10, _RENDERS),
    "rising_builds_unseen": ("at least", 1.0, f"{_RENDERS} of a family that was not trained on"),
    "rising_builds_trained": ("at least", 1.0, f"{_RENDERS} of a family that was trained on"),
    "rising_mixtures": ("at least", 1.0, "a second real family and a synthetic one"),
    # These promise 95%. The limit allows for the few trials that a workspace gives.
    "interval_coverage": ("at least", 0.90, _HALVES),
    "interval_coverage_ten_frames": ("at least", 0.90, _FLOORS),
    "floor_coverage": ("at least", 0.90, _FLOORS),
    "floor_coverage_ten_frames": ("at least", 0.90, _FLOORS),
}


@dataclass(frozen=True)
class Check:
    recipe: str
    name: str
    value: float | None  # None: this workspace cannot check it, and `detail` says what it lacks
    target: str
    met: bool | None
    detail: str


def hold_against_targets(recipe: str, figures: dict[str, Figure]) -> list[Check]:
    checks = []
    for name, (bound, limit, needs) in _TARGETS.items():
        if name in figures:
            value, detail = figures[name] or (None, f"Not checked: it needs {needs}.")
            met = None if value is None else _BOUNDS[bound](value, limit)
            checks.append(Check(recipe, name, value, f"{bound} {limit:.2f}", met, detail))
    return checks


def order_figures(gaps: pl.DataFrame, measure: str) -> dict[str, Figure]:
    """The figures that any measure can be held to, each camera being the reference in turn."""
    unseen = gaps.filter(~pl.col("trained_on"))
    own = order_accuracy(unseen, measure, near=[OWN_DRIVES], far=["real"])
    by_reference = [
        (_order(rows, measure), rows["reference"][0]) for rows in unseen.partition_by("reference")
    ]
    accuracies = [(order.accuracy, name) for order, name in by_reference if order.pairs]
    worst: Figure = None
    if accuracies:
        accuracy, name = min(accuracies)
        worst = accuracy or 0, f"{name}, of {counted(len(accuracies), 'reference')}"
    return {
        "order_accuracy": _figure(_order(unseen, measure)),
        "worst_reference": worst,
        "own_drives": _figure(own),
        "neural_order": _figure(order_accuracy(unseen, measure, far=["neural"])),
    }


def model_figures(evidence: Evidence) -> dict[str, Figure]:
    """The figures that need no more than one yardstick."""
    unseen = evidence.gaps.filter(~pl.col("trained_on"))
    ladders = evidence.changed.filter(kind="ladder")
    order = _figure(_order(unseen, "sedd1"))
    by_sedd2 = _order(unseen, "sedd2").accuracy
    return {
        "order_accuracy": order and (order[0], f"{by_sedd2:.3f} by SEDD2; {order[1]}"),
        "codec_shift": _shift(evidence, "codec"),
        "size_shift": _shift(evidence, "size"),
        "gap_left_by_damage": _least_left(evidence.changed.filter(kind="damage")),
        "gap_left_when_broken": _least_left(evidence.changed.filter(kind="damage when broken")),
        "gap_left_by_blur": _least_left(evidence.changed.filter(kind="blur")),
        "falling_blends": _steady(evidence.changed.filter(kind="blend"), "fall"),
        "spread": _least_spread(evidence.gaps.filter(origin="synthetic")),
        "rising_builds_unseen": _steady(ladders.filter(trained_on=False), "rise"),
        "rising_builds_trained": _steady(ladders.filter(trained_on=True), "rise"),
        "rising_mixtures": _steady(evidence.changed.filter(kind="mixture"), "rise"),
    }


def training_figures(
    without: pl.DataFrame, with_renders: pl.DataFrame, with_neural: pl.DataFrame
) -> dict[str, Figure]:
    """What one `training` dataset does to the order, on the same pairs as without it."""
    unseen = with_renders.filter(~pl.col("trained_on"))
    after = _order(unseen, "sedd1")
    before = _order(without.join(unseen, on=["reference", "dataset"], how="semi"), "sedd1")
    change: Figure = None
    if before.accuracy is not None and after.accuracy is not None:
        change = after.accuracy - before.accuracy, f"from {before.accuracy:.3f} to {after}"
    # Neural renders come as videos. Were the codec what gave them away, it would mark cameras too.
    clips = with_neural.filter(~pl.col("trained_on"))
    clips = clips.with_columns(pl.col("recoded").fill_null(pl.col("sedd1")))
    return {
        "order_change_by_training": change,
        "neural_order_trained": _figure(order_accuracy(clips, "sedd1", far=["neural"])),
        "neural_order_trained_recoded": _figure(order_accuracy(clips, "recoded", far=["neural"])),
    }


def coverage_figures(halves: pl.DataFrame) -> dict[str, Figure]:
    """A camera has no gap to itself, so its interval should reach 0 and its floor should hold."""
    figures: dict[str, Figure] = {}
    for name, holds, verb in (
        ("interval_coverage", pl.col("sedd1_low") == 0, "reach 0"),
        ("floor_coverage", pl.col("sedd1") <= pl.col("floor_high"), "lie within the floor's range"),
    ):
        for suffix, size in (("", "half"), ("_ten_frames", "ten frames")):
            rows = halves.filter(holds.is_not_null(), size=size)
            missed = rows.filter(~holds)["reference"]
            held = len(rows) - len(missed)
            cameras = first_few("not", missed.unique(maintain_order=True).to_list())
            detail = f"{held} of {len(rows)} {verb}{cameras}"
            figures[name + suffix] = (held / len(rows), detail) if len(rows) else None
    return figures


def _order(gaps: pl.DataFrame, measure: str) -> Order:
    return order_accuracy(gaps, measure, far=["synthetic"])


def _figure(order: Order) -> Figure:
    return None if order.accuracy is None else (order.accuracy, str(order))


def _prefer(rows: pl.DataFrame, *, trained_on: bool) -> tuple[pl.DataFrame, str]:
    """The rows that a check is meant for. Lacking any, the others, with words that say so."""
    meant = rows.filter(trained_on=trained_on)
    if len(meant):
        return meant, ""
    return rows, f" (no renderer here was {'trained on' if trained_on else 'unseen'})"


def _case() -> pl.Expr:
    return pl.format("{} {} against {}", "dataset", "change", "reference").alias("case")


def _shift(evidence: Evidence, kind: str) -> Figure:
    """The mean move of a gap, over the reference's median synthetic gap, under the worst change."""
    rows, remark = _prefer(evidence.changed.filter(kind=kind), trained_on=False)
    typical = pl.col("before").median().over("reference")
    moves = rows.select("change", _case(), move=abs(pl.col("after") - pl.col("before")) / typical)
    moves = moves.filter(pl.col("move").is_finite()).sort("move")
    if moves.is_empty():
        return None
    means = dict(moves.group_by("change").agg(pl.col("move").mean()).sort("change").rows())
    each = ", ".join(f"{change} {value:.3f}" for change, value in means.items())
    _, case, worst = moves.row(-1)
    return max(means.values()), f"{each}; worst {worst:.3f}: {case}{remark}"


def _least_left(rows: pl.DataFrame) -> Figure:
    rows, remark = _prefer(rows.filter(pl.col("before") > 0), trained_on=False)
    if rows.is_empty():
        return None
    shares = rows.select(_case(), left=pl.col("after") / pl.col("before")).sort("left")
    case, least = shares.row(0)
    lowered = (shares["left"] < 0.95).sum()
    return least, f"{lowered} of {len(shares)} cases under 0.95; least: {case}{remark}"


def _least_spread(renders: pl.DataFrame) -> Figure:
    """A ceiling would show on the renderers that the model knows."""
    rows, remark = _prefer(renders.drop_nulls("spread"), trained_on=True)
    if rows.is_empty():
        return None
    spreads = rows.group_by("dataset").agg(pl.col("spread").median()).sort("spread", "dataset")
    name, least = spreads.row(0)
    return least, f"{name}, the least of {counted(len(spreads), 'dataset')}{remark}"


def _steady(steps: pl.DataFrame, direction: str) -> Figure:
    """The share of series whose gap moves in this direction at every step."""
    if steps.is_empty():
        return None
    move = pl.col("after") - pl.col("before")
    is_right = move > 0 if direction == "rise" else move < 0
    series = steps.group_by(_case(), maintain_order=True).agg(is_steady=is_right.all())
    failed = series.filter(is_steady=False)["case"].to_list()
    steady = len(series) - len(failed)
    detail = f"{steady} of {len(series)} {direction} at every step{first_few('not', failed)}"
    return steady / len(series), detail
