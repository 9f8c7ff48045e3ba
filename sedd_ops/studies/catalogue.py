"""`sedd study NAME`: the paper's experiments by name."""

from collections.abc import Sequence

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.sets import FEWEST_FRAMES
from sedd_ops.studies.datasets import StudyDataset
from sedd_ops.studies.layers import study_layers
from sedd_ops.studies.losses import study_ablation, study_grid
from sedd_ops.studies.study import Study
from sedd_ops.studies.tables import study_measures, study_tables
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


def check_study(name: str) -> None:
    if name not in STUDIES:
        raise SeddError(f"There is no study named {name}: choose from {', '.join(STUDIES)}.")


def run_study(
    name: str,
    datasets: Sequence[StudyDataset],
    *,
    model: StyleModel,
    recipe: Recipe,
    store: FeatureStore,
    weights: str | None,
    max_frames: int | None = None,
) -> Study:
    """`max_frames` caps each dataset. Unset, a study takes what it can do in a few minutes."""
    check_study(name)
    if max_frames is not None and max_frames < FEWEST_FRAMES:
        raise SeddError(
            f"A study cannot use {max_frames} frames per dataset: give at least {FEWEST_FRAMES}."
        )
    datasets = sorted(datasets, key=lambda one: one.name)
    match name:
        case "layers":
            return study_layers(datasets, weights, store.compute, recipe.seed, max_frames)
        case "ablation":
            return study_ablation(datasets, recipe, store, max_frames)
        case "grid":
            return study_grid(datasets, recipe, store, max_frames)
        case "measures":
            return study_measures(datasets, model, recipe, store, max_frames)
        case _:
            return study_tables(datasets, model, store, max_frames)
