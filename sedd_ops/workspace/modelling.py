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
    from sedd_ops.style.model import StyleModel
    from sedd_ops.style.store import FeatureStore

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
    from sedd_ops.training.fit import fit_to_reference
    from sedd_ops.training.starter.model import starter_model

    keys = {"training_key": inputs.training_key, "inputs_key": inputs.key}
    if known := registry.find(inputs_key=inputs.key):
        return known
    real = [folder.read_dataset() for folder in references]
    uses = [
        _use(folder, "fit", len(one.frames)) for folder, one in zip(references, real, strict=True)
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
        trained, trained_on = _train(run_id, registry, store, references, training_sets, recipe)
        model = fit_to_reference(trained, real, store)
        frames = sum(use.frames for use in trained_on)
        uses = trained_on if model.id == trained.id else trained_on + uses
        return registry.register(run_id, model, uses, starter=False, trained_frames=frames, **keys)


def _train(
    run_id: str,
    registry: Registry,
    store: "FeatureStore",
    references: Sequence[DatasetFolder],
    training_sets: Sequence[DatasetFolder],
    recipe: Recipe,
) -> tuple["StyleModel", list[DatasetUse]]:
    from sedd_ops.training.train import train

    real, synthetic = _train_splits(references), _train_splits(training_sets)
    if not real:
        raise SeddError(
            "The reference has no frames to spare for training: add real footage, "
            "or make the training datasets candidates to use the starter model."
        )
    training = train(real, synthetic, recipe=recipe, store=store)
    used = [folder for folder in (*references, *training_sets) if folder.name in training.frames]
    data = {f"data.{slug(folder.name)}": folder.record.train_key for folder in used}
    registry.log(run_id, settings=training.settings | data, curves=training.curves, files={})
    return training.model, [_use(one, one.role, training.frames[one.name]) for one in used]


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
