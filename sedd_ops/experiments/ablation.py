"""Table V: does training need both losses?"""

import polars as pl

from sedd_ops.experiments.bench import Bench
from sedd_ops.experiments.figures import bars_png
from sedd_ops.experiments.losses import LossTrials
from sedd_ops.experiments.study import Study, metrics_of
from sedd_ops.gap.wording import figure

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
    sentences = [*describe(table), *trials.sentences]
    picture = bars_png(table, "losses", ["variance", "distance", "separation"])
    return Study("ablation", table, sentences, metrics_of(table, "losses"), picture)


def describe(table: pl.DataFrame) -> list[str]:
    tightest, *_, loosest = table.sort("variance").to_dicts()
    agreement = "as in" if tightest["losses"] == _BOTH else "unlike in"
    sentences = [
        f"Real frames lie tightest with {tightest['losses']}, {agreement} the paper: variance "
        f"{figure(tightest['variance'])}, against {figure(loosest['variance'])} with "
        f"{loosest['losses']}."
    ]
    for best in table.drop_nulls().top_k(1, by="separation").to_dicts():
        sentences.append(
            f"Renders stand out most with {best['losses']}: {figure(best['separation'])} times "
            "the variance from the real centre."
        )
    return sentences
