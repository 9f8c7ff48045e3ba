"""The stage that decides which model version is current, and trains it if it is new."""

from dataclasses import replace
from pathlib import Path

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import checksum, fingerprint
from sedd_ops.base.names import slug
from sedd_ops.base.progress import say
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.training.recipe import RECIPE_VERSION
from sedd_ops.training.starter.files import STARTER_HEAD
from sedd_ops.workspace.ingest import load_dataset, named, require_usable, sift_frames
from sedd_ops.workspace.records import ModelRecord
from sedd_ops.workspace.session import Session


def require_reference(session: Session) -> None:
    if not session.named("reference") and not session.settings.model.frozen:
        raise SeddError(
            "This workspace has no reference to measure to: add real footage with "
            "`sedd add NAME LOCATION --role reference`."
        )


def ensure_model(session: Session, *, may_train: bool) -> ModelRecord:
    """Without `may_train`, the current model stays unless there is none or another is pinned."""
    require_reference(session)
    current, pinned = session.model_record, session.settings.model.version
    if session.frozen:
        record = _frozen_model(session, session.frozen.model)
    elif pinned:
        is_current = current and current.version == str(pinned)
        record = current if current and is_current else session.registry.get(pinned)
    elif current and not may_train:
        record = current
    else:
        record = _model_for_inputs(session)
    session.make_current(record)
    return record


def training_data(session: Session) -> tuple[list[Dataset], list[Dataset]]:
    """The train splits of the real and of the synthetic datasets."""
    real, synthetic = (
        [
            dataset.with_frames(dataset.frames.filter(split="train"))
            for dataset in (load_dataset(session, name) for name in names)
        ]
        for names in _training_names(session)
    )
    if not real:
        raise SeddError(
            "The reference has no frames to spare for training: add real footage, "
            "or make the training datasets candidates to use the starter model."
        )
    return real, synthetic


def _training_names(session: Session) -> tuple[list[str], list[str]]:
    real = [n for n in session.named("reference") if require_usable(session, n).splits.get("train")]
    synthetic = [n for n in session.named("training") if not sift_frames(session, n).problem]
    return sorted(real), sorted(synthetic)


def _model_for_inputs(session: Session) -> ModelRecord:
    real, synthetic = _training_names(session)
    for name in set(session.named("training")) & session.settings.datasets.keys():
        # An outage must not change every score by training without one class.
        if problem := session.folder(name).record.problem:
            if session.model_record:
                return session.model_record
            raise SeddError(named(name, problem))
    data = {name: session.folder(name).record.train_key for name in real + synthetic}
    recipe = session.settings.training
    inputs_key = fingerprint(
        _weights_key(session.weights_file),
        checksum(STARTER_HEAD.read_bytes()),
        (RECIPE_VERSION, recipe.model_dump(), real, data) if synthetic else None,
    )
    if known := _known_model(session, inputs_key):
        return known
    if not synthetic:
        from sedd_ops.training.starter.model import starter_model

        starter = starter_model(session.store.featurizer.trunk.weights)
        return session.registry.register(starter, inputs_key, settings={}, curves={})
    from sedd_ops.training.train import train

    say(f"Training the {recipe.recipe} recipe on {', '.join(data)}")
    real_data, synthetic_data = training_data(session)
    training = train(real_data, synthetic_data, recipe=recipe, store=session.store)
    # A frame that training's sample passed over is still a near copy of one that it took.
    seen = (frame for one in (*real_data, *synthetic_data) for frame in one.frames["checksum"])
    model = replace(training.model, trained_on=frozenset(seen))
    settings = training.settings | {f"data.{slug(name)}": key for name, key in data.items()}
    return session.registry.register(model, inputs_key, settings=settings, curves=training.curves)


def _frozen_model(session: Session, content: bytes) -> ModelRecord:
    if known := _known_model(session, inputs_key := checksum(content)):
        return known
    from sedd_ops.style.model import StyleModel

    settings = {"frozen": session.settings.model.frozen}
    model = StyleModel.from_bytes(content)
    return session.registry.register(model, inputs_key, settings=settings, curves={})


def _known_model(session: Session, inputs_key: str) -> ModelRecord | None:
    if session.model_record and session.model_record.inputs_key == inputs_key:
        return session.model_record
    return session.registry.find(inputs_key)


def _weights_key(file: str | None) -> str | None:
    try:
        return checksum(Path(file).expanduser().read_bytes()) if file else None
    except OSError as error:
        raise SeddError(f"The weights {file} cannot be read: correct model.weights.") from error
