"""What is outdated, and why. It compares stored keys: no source is read and nothing is written."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import checksum, fingerprint
from sedd_ops.scoring.versions import SCORE_VERSION
from sedd_ops.training.recipe import RECIPE_VERSION
from sedd_ops.training.starter import starter_checksum
from sedd_ops.workspace.gating import Trial, trials
from sedd_ops.workspace.output import INDEX_PAGE, diagnosis_page_of, page_of
from sedd_ops.workspace.records import DatasetFolder, Stage
from sedd_ops.workspace.registry import ModelInputs
from sedd_ops.workspace.state import WorkspaceState


@dataclass(frozen=True)
class Due:
    stage: Stage  # the first that must run. Those after it follow.
    reason: str
    dataset: str | None = None

    def __str__(self) -> str:
        return f"{self.dataset or self.stage.asset}: {self.reason}"


def plan(state: WorkspaceState, *, is_full: bool) -> list[Due]:
    """All that is outdated. Only a full refresh trains, or takes up datasets never yet scored."""
    to_ingest = {folder.name: ingest_due(state, folder, is_full) for folder in state.all}
    due = list(filter(None, to_ingest.values()))
    moving = [
        one.name for one in (*state.references, *state.having("training")) if to_ingest[one.name]
    ]
    if moving or is_model_due(state, is_full=is_full):
        reason = f"{moving[0]} has changed" if moving else "its settings or footage have changed"
        return [*due, Due(Stage.STYLE_MODEL, reason)]
    if any(folder.record.problem for folder in state.references):
        return due
    for folder, _, _ in outdated_reports(state):
        if to_ingest[folder.name]:
            continue
        if lacks_embeddings(state, folder):
            due.append(Due(Stage.EMBEDDINGS, "its frames or the model have changed", folder.name))
        else:
            due.append(Due(Stage.GAP_REPORT, "its score, rule or page is outdated", folder.name))
    if not due and not is_benchmark_current(state):
        due.append(Due(Stage.BENCHMARK, "its datasets or settings have changed"))
    return due


def ingest_due(state: WorkspaceState, folder: DatasetFolder, is_full: bool) -> Due | None:
    record = folder.record
    if not record.is_listed:
        is_first_training = folder.role == "training" and state.registry.current is None
        is_baseline = state.settings.gate and state.settings.gate.against == folder.name
        is_needed = folder.role == "reference" or folder.is_batch or is_first_training
        is_wanted = is_full or is_needed or is_baseline
        return Due(Stage.RAW_FRAMES, "it is new", folder.name) if is_wanted else None
    if record.attempt_key != folder.attempt_key:
        return Due(Stage.RAW_FRAMES, "its settings or SEDD have changed", folder.name)
    if not record.has_frames:
        return None
    is_filtered = record.filtered_listing_key == record.listing_key
    if is_filtered and folder.has("frames", record.listing_key):
        return None
    if not folder.has("listing", record.listing_key):
        return Due(Stage.RAW_FRAMES, "its listing is lost", folder.name)
    has_facts = folder.has("facts", record.listing_key)
    stage = Stage.DAY_FRAMES if has_facts else Stage.FRAME_FEATURES
    return Due(stage, "its files have changed", folder.name)


def is_model_due(state: WorkspaceState, *, is_full: bool) -> bool:
    current, pins = state.registry.current, state.settings.model
    if current is None or state.registry.is_alias_unchecked:
        return True
    if state.frozen:
        return current.inputs_key != checksum(state.frozen.model)
    if pins.version:
        return current.version != str(pins.version)
    return current.chosen_for != model_inputs(state, is_full=is_full)


def model_inputs(state: WorkspaceState, *, is_full: bool) -> ModelInputs:
    """What the model should come from. Without training, only the footage that it is fitted to."""
    current = state.registry.current
    footage_key = fingerprint(sorted(str(folder.record.kept_key) for folder in state.references))
    # An outage must not change every score by training without one dataset.
    if current and (not is_full or unreadable_training_set(state)):
        chosen_for = current.chosen_for
        if chosen_for and chosen_for.footage_key == footage_key:
            return chosen_for
        return ModelInputs(training_key=current.training_key or "", footage_key=footage_key)
    trained_on = (*state.references, *training_sets(state))
    data = {folder.name: (folder.role, folder.record.train_key) for folder in trained_on}
    training = (state.settings.training.model_dump(), data) if training_sets(state) else None
    weights = _weights_key(state.weights_file)
    training_key = fingerprint(weights, starter_checksum(), RECIPE_VERSION, training)
    return ModelInputs(training_key=training_key, footage_key=footage_key)


def training_sets(state: WorkspaceState) -> list[DatasetFolder]:
    return [folder for folder in state.having("training") if folder.record.is_usable]


def unreadable_training_set(state: WorkspaceState) -> DatasetFolder | None:
    """A bad batch in a training inbox is passed over, but a dataset in the settings is meant."""
    named = (folder for folder in state.having("training") if not folder.is_batch)
    return next((folder for folder in named if folder.record.problem), None)


def embeddings_key(state: WorkspaceState, folder: DatasetFolder) -> str:
    return fingerprint(folder.record.frames_key, folder.role, state.model.id, state.model.version)


def lacks_embeddings(state: WorkspaceState, folder: DatasetFolder) -> bool:
    return folder.record.is_usable and not folder.has("embeddings", embeddings_key(state, folder))


def score_key(state: WorkspaceState, folder: DatasetFolder, reference_version: str) -> str:
    return fingerprint(SCORE_VERSION, embeddings_key(state, folder), reference_version)


def outdated_reports(state: WorkspaceState) -> Iterator[tuple[DatasetFolder, Trial | None, str]]:
    """The datasets whose row and page must be made, each with its trial and their new key."""
    provenance = state.provenance()
    shared_key, retired = fingerprint(provenance), set(state.inbox.retired())
    for folder, trial in trials(state, state.settings.gate):
        record = folder.record
        score = score_key(state, folder, provenance.reference_version)
        trial_key = trial and trial.key
        if trial and record.judged_against & retired:
            trial_key = fingerprint(trial.rule.key, sorted(record.judged_against))
        has_diagnosis = state.output.key_of(diagnosis_page_of(folder.name)) == score
        own = (folder.settings_key, folder.series, record.problem, record.expired, has_diagnosis)
        key = fingerprint(shared_key, score, trial_key, record.listing_key, own)
        is_current = key == record.report_key == state.output.key_of(page_of(folder.name))
        if not is_current or lacks_embeddings(state, folder):
            yield folder, trial, key


def benchmark_key(state: WorkspaceState) -> str:
    return fingerprint(
        state.provenance(),
        [(folder.name, folder.record.report_key) for folder in state.listed],
        [screening.model_dump() for screening in state.settings.screenings],
        state.settings.inbox.keep,
    )


def is_benchmark_current(state: WorkspaceState) -> bool:
    key, tables = benchmark_key(state), state.output.published_under("embeddings")
    is_published = state.output.key_of(INDEX_PAGE) == key and all(map(state.output.key_of, tables))
    return bool(is_published and tables and state.benchmark and state.benchmark.key == key)


def _weights_key(file: str | None) -> str | None:
    try:
        return checksum(Path(file).expanduser().read_bytes()) if file else None
    except OSError as error:
        raise SeddError(f"The weights {file} cannot be read: correct model.weights.") from error
