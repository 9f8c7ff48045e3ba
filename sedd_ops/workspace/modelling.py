"""The stage `style_model`: which version is current, trained and fitted if it is new."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import checksum, fingerprint
from sedd_ops.base.names import slug
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.training.recipe import Recipe
from sedd_ops.workspace.records import DatasetFolder
from sedd_ops.workspace.registry import DatasetUse, ModelInputs, ModelRecord, Registry

if TYPE_CHECKING:
    from sedd_ops.style.store import FeatureStore
    from sedd_ops.training.loop import Training

log = logging.getLogger(__name__)


def version_of_frozen(registry: Registry, content: bytes, file: str) -> ModelRecord:
    key = checksum(content)
    if known := registry.find(inputs_key=key):
        return known
    from sedd_ops.style.model import StyleModel

    model = StyleModel.from_bytes(content)
    with registry.run(f"frozen model from {file}") as run_id:
        registry.log(run_id, settings={"frozen": file}, curves={}, files={})
        return registry.register(run_id, model, [], starter=False, training_key=key, inputs_key=key)


def version_for(
    inputs: ModelInputs,
    registry: Registry,
    store: "FeatureStore",
    *,
    references: Sequence[DatasetFolder],
    training_sets: Sequence[DatasetFolder],
    recipe: Recipe,
) -> ModelRecord:
    """The version that these inputs give. Only what no earlier version holds is computed."""
    from sedd_ops.training.fit import fit_to_reference, frames_fitted
    from sedd_ops.training.starter.model import starter_model

    keys = {"training_key": inputs.training_key, "inputs_key": inputs.key}
    if known := registry.find(inputs_key=inputs.key):
        return known
    real = [folder.read_dataset() for folder in references]
    uses = [
        _use(folder, "reference", frames_fitted(len(dataset.frames), len(real)))
        for folder, dataset in zip(references, real, strict=True)
    ]
    fitted_to = f"fitted to {_listed(references)}"

    # A version of release 0.1.0 names no training, and stays until the next full refresh.
    training_key = inputs.training_key
    earlier = registry.find(training_key=training_key) if training_key else registry.current
    if earlier:
        model = fit_to_reference(registry.load(earlier), real, store)
        if model.id == earlier.id:
            return earlier
        origin = "starter" if earlier.starter else f"version {earlier.version}"
        with registry.run(f"{origin}, {fitted_to}") as run_id:
            frames = earlier.trained_frames
            return registry.register(
                run_id, model, uses, starter=earlier.starter, trained_frames=frames, **keys
            )
    if not training_sets:
        starter = starter_model(store.featurizer.trunk.weights)
        with registry.run(f"starter, {fitted_to}") as run_id:
            model = fit_to_reference(starter, real, store)
            return registry.register(run_id, model, uses, starter=True, trained_frames=0, **keys)

    title = f"{recipe.recipe} recipe against {_listed(training_sets)}"
    log.info("Training the %s", title)
    with registry.run(title) as run_id:
        # From the starter, real frames serve only the fit, so none is lost to training.
        is_from_starter = (recipe.recipe, recipe.start) == ("default", "starter")
        real_class = real if is_from_starter else _train_splits(references)
        training = _train(real_class, training_sets, recipe, store)
        used = [one for one in (*references, *training_sets) if one.name in training.frames]
        data = {f"data.{slug(folder.name)}": folder.record.train_key for folder in used}
        registry.log(run_id, settings=training.settings | data, curves=training.curves, files={})
        uses = [_use(folder, folder.role, training.frames[folder.name]) for folder in used]
        frames = sum(use.frames for use in uses if use.role == "training" or not is_from_starter)
        model = fit_to_reference(training.model, real, store)
        return registry.register(run_id, model, uses, starter=False, trained_frames=frames, **keys)


def _train(
    real: Sequence[Dataset],
    training_sets: Sequence[DatasetFolder],
    recipe: Recipe,
    store: "FeatureStore",
) -> "Training":
    from sedd_ops.training.train import train

    if not real:
        raise SeddError(
            "The reference has no frames to spare for training: add real footage, "
            "or make the training datasets candidates to use the starter model."
        )
    try:
        return train(real, _train_splits(training_sets), recipe=recipe, store=store)
    except SeddError as error:
        at_hand = [folder for folder in training_sets if not folder.record.expired]
        if len(at_hand) in (0, len(training_sets)):
            raise
        log.warning("Training goes on without the batches that have expired. %s", error)
        return train(real, _train_splits(at_hand), recipe=recipe, store=store)


def _train_splits(folders: Sequence[DatasetFolder]) -> list[Dataset]:
    datasets = (folder.read_dataset() for folder in sorted(folders, key=lambda one: one.name))
    splits = (dataset.with_frames(dataset.frames.filter(split="train")) for dataset in datasets)
    return [dataset for dataset in splits if len(dataset.frames)]


def _use(folder: DatasetFolder, role: str, frames: int) -> DatasetUse:
    digest = fingerprint(folder.record.kept_key, folder.record.train_key)
    return DatasetUse(folder.name, role, redact(folder.settings.location), digest, frames)


def _listed(folders: Sequence[DatasetFolder]) -> str:
    names = [folder.name for folder in folders]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
