"""Table V: does training need both losses?"""

import polars as pl

from sedd_ops.experiments.bench import Bench
from sedd_ops.experiments.figures import bars_png
from sedd_ops.experiments.losses import LossTrials
from sedd_ops.experiments.study import Study, metrics_of
from sedd_ops.gap.wording import figure, percent

_TIE = 0.01
_BOTH = "both losses"
_LOSSES: dict[str, dict[str, float]] = {
    "contrastive only": {"center_weight": 0},
    "center only": {"contrastive_weight": 0},
    _BOTH: {},
}


def run(bench: Bench) -> Study:
    trials = LossTrials(bench)
    table = pl.DataFrame(
        [{"losses": name, **trials.run(**changes).figures} for name, changes in _LOSSES.items()]
    )
    sentences = describe(table)
    if bench.recipe.recipe != "paper":
        sentences.append("The recipe's other losses, which the paper lacks, stay on in every row.")
    sentences += trials.sentences
    picture = bars_png(table, "losses", ["variance", "distance", "separation"])
    return Study("ablation", table, sentences, metrics_of(table, "losses"), picture)


def describe(table: pl.DataFrame) -> list[str]:
    variances = dict(table.sort("variance").select("losses", "variance").iter_rows())
    least = min(variances.values())
    tightest = [name for name, value in variances.items() if value <= (1 + _TIE) * least]
    tie = f" (within {percent(_TIE)} of each other)" if len(tightest) > 1 else ""
    agreement = "as in" if tightest == [_BOTH] else "unlike in"
    separations = table.drop_nulls().sort("separation", descending=True)
    ranking = ", ".join(f"{r['losses']} {figure(r['separation'])}" for r in separations.to_dicts())
    return [
        f"Real frames lie tightest with {' and '.join(tightest)}{tie}, {agreement} the paper, "
        f"where {_BOTH} beat either alone.",
        f"Renders' distance from real, in variances: {ranking or 'none, as the variance is 0'}.",
    ]
