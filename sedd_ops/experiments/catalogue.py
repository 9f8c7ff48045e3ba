"""`sedd study NAME`: the studies by name. Each is imported only when it is run."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from sedd_ops.base.errors import SeddError
from sedd_ops.experiments.study import Study

if TYPE_CHECKING:
    from sedd_ops.studies.folds import Subject
    from sedd_ops.style.model import StyleModel
    from sedd_ops.style.store import FeatureStore
    from sedd_ops.training.recipe import Recipe

STUDIES = {
    "layers": "Figure 3: a t-SNE map of each layer of the backbone.",
    "ablation": "Table V: training with each loss alone and with both.",
    "grid": "Table VI: training with three temperatures by three center weights.",
    "measures": "Tables II and III: SEDD beside FID, KID and a deep-feature centre distance.",
    "tables": "Tables I, III and IV: gaps on the validation and test splits.",
}


def run_study(
    name: str,
    subjects: Sequence["Subject"],
    *,
    recipe: "Recipe",
    store: "FeatureStore",
    model: "StyleModel",
    weights: str | None,
    max_frames: int | None = None,
) -> Study:
    """`max_frames` is the most a dataset. Unset, a study takes what it can do in a few minutes."""
    from sedd_ops.experiments.bench import Bench

    if name not in STUDIES:
        raise SeddError(f"There is no study named {name}: choose from {', '.join(STUDIES)}.")
    ordered = sorted(subjects, key=lambda subject: subject.name)
    bench = Bench(ordered, recipe, store, model, weights, max_frames)
    return import_module(f"sedd_ops.experiments.{name}").run(bench)
