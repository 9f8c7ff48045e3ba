"""A workspace from Python: what the commands do, without Dagster."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import write_atomically
from sedd_ops.base.options import checked
from sedd_ops.gap.gate import Verdict
from sedd_ops.gap.screening import Screening
from sedd_ops.scoring.frozen import Frozen
from sedd_ops.scoring.results import Results
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.workspace import alerts, cleaning, editing, plan
from sedd_ops.workspace.gating import Trial, trials
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.output import diagnosis_page_of
from sedd_ops.workspace.pipeline import Pipeline
from sedd_ops.workspace.publishing import screened_names
from sedd_ops.workspace.records import Stage
from sedd_ops.workspace.settings import GateSettings, ScreeningSettings
from sedd_ops.workspace.state import WorkspaceState

if TYPE_CHECKING:
    from sedd_ops.diagnosis.findings import Diagnosis
    from sedd_ops.scoring.loss import SeddLoss
    from sedd_ops.studies.datasets import StudyDataset
    from sedd_ops.studies.study import Study
    from sedd_ops.studies.validation import Validation
    from sedd_ops.style.model import StyleModel

log = logging.getLogger(__name__)


class Workspace:
    """The folder given, or else the one in SEDD_WORKSPACE, or else the current one."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.home = Home.find(folder)

    def add(self, name: str, location: str | Path, **settings: Any) -> int:
        """Write a dataset and its settings, such as `role`, to `sedd.toml`; return its frames."""
        if not isinstance(location, str | Path):
            raise SeddError(
                f"{name}: write the paths to a .txt file, and give that as the location."
            )
        return editing.add_dataset(self.home, name, str(location), **settings)

    def remove(self, name: str) -> None:
        """Take a dataset off the benchmark. Its own files are left alone."""
        with Pipeline.open(self.home) as pipeline:
            cleaning.remove_dataset(pipeline.state, pipeline.state.dataset(name))
            if pipeline.state.registry.current:
                try:
                    pipeline.run()
                except SeddError as error:
                    log.warning("The benchmark shows %s until the next refresh. %s", name, error)

    def refresh(self, *names: str) -> Results:
        """Everything; or with names, those datasets and the benchmark, without training."""
        with alerts.announcing(self.home), Pipeline.start(self.home, names or None) as pipeline:
            pipeline.run(is_full=not names)
            return pipeline.results()

    def gate(self, name: str, *, save: bool = False, **limits: Any) -> Verdict:
        """Judge by `max` or `against`, as in `GateRule`, or else by the rule in the settings.

        `save` writes the limits that are given to that rule, and judges by the result.
        """
        stored = self.home.settings().gate
        has_own_limit = bool(limits.keys() & {"max", "against", "rolling"})
        if not (has_own_limit or stored):
            raise SeddError("The gate needs a limit: give --max X or --against OTHER.")
        if limits.get("against") == name:
            raise SeddError(f"{name} cannot be its own baseline: give another with --against.")
        kept = stored.model_dump() if stored and (save or not has_own_limit) else {}
        rule = checked(GateSettings, kept | limits, "gate")
        # A rolling baseline follows from the verdicts of the earlier builds.
        through = Stage.GAP_REPORT if rule.rolling else Stage.EMBEDDINGS
        with self._current(*filter(None, (name, rule.against)), through=through) as pipeline:
            state = pipeline.state
            if "max" in limits:
                limits |= {"model": state.model.version, "reference": state.reference_version}
                rule = checked(GateSettings, kept | limits, "gate")
            verdict = pipeline.judge(state.dataset(name), _trial_of(state, name, rule))
            if save:
                editing.save_gate(self.home, limits)
            return verdict

    def screen(self, *names: str, baseline: str | None = None, by: str | None = None) -> Screening:
        """Rank sibling datasets, or the values of one dataset's attribute column `by`."""
        options = {"datasets": names, "baseline": baseline, "by": by}
        wanted = checked(ScreeningSettings, options, "screen")
        with self._current(*screened_names(wanted)) as pipeline:
            return pipeline.screen(wanted)

    def diagnose(self, name: str, *, lut: str | Path | None = None) -> "Diagnosis":
        """Rank camera-side changes by the gap that they close, and write a page that shows them.

        `lut` names a `.cube` file for the colour fixes. It is written only if any is advised.
        """
        from sedd_ops.diagnosis.search import diagnose
        from sedd_ops.reports.diagnosis_page import diagnosis_report

        with self._current(name) as pipeline:
            state, yardstick = pipeline.state, pipeline.yardstick
            lut_file = _outside_datasets(state, lut) if lut else None
            folder = state.dataset(name)
            folder.require_usable()
            if folder.record.expired:
                raise SeddError(f"{name}: its files are gone, and a diagnosis needs them.")
            dataset, *real = [
                one.read_dataset().with_frames(pipeline.scored_set(one).frames)
                for one in (folder, *state.references)
            ]
            real = [one for one in real if len(one.frames)]
            diagnosis = diagnose(dataset, real, yardstick, state.settings.compute)
            page = diagnosis_page_of(name)
            state.output.withdraw([page])
            files = diagnosis_report(diagnosis, yardstick.reference, state.provenance())
            state.output.publish(
                page, plan.score_key(state, folder, state.reference_version), files
            )
            if lut_file and diagnosis.lut:
                write_atomically(lut_file, diagnosis.lut.cube)
            pipeline.run()  # the dataset's page links to it
            return replace(diagnosis, report=state.output.address(page))

    def loss(self, version: int | None = None) -> "SeddLoss":
        """SEDD1 to this reference as a torch module, under the current model or another version."""
        from sedd_ops.scoring.loss import SeddLoss

        with self._current() as pipeline:
            state, yardstick = pipeline.state, pipeline.yardstick
            if version and str(version) != state.model.version:
                if state.frozen:
                    raise SeddError("A frozen reference has its own model: leave the version out.")
                model = state.registry.load(state.registry.get(version))
                real = [folder.read_dataset() for folder in state.references]
                yardstick = Yardstick.from_datasets(model, real, pipeline.store)
            return SeddLoss(yardstick.model, yardstick.reference.centre)

    def validate(self, *, with_paper: bool = True) -> "Validation":
        """Check the measure on these datasets, each camera being the reference in turn."""
        from sedd_ops.studies.validation import validate

        with self._current(*WorkspaceState(self.home).datasets) as pipeline:
            validation = validate(
                _study_datasets(pipeline.state),
                model=pipeline.model,
                recipe=pipeline.state.settings.training,
                store=pipeline.store,
                with_paper=with_paper,
            )
            _record_study(pipeline.state, "validation", validation)
            return validation

    def study(self, name: str, *, max_frames: int | None = None) -> "Study":
        """Run one of the paper's experiments."""
        from sedd_ops.studies.catalogue import check_study, run_study

        check_study(name)
        with self._current(*WorkspaceState(self.home).datasets) as pipeline:
            study = run_study(
                name,
                _study_datasets(pipeline.state),
                model=pipeline.model,
                recipe=pipeline.state.settings.training,
                store=pipeline.store,
                weights=pipeline.state.weights_file,
                max_frames=max_frames,
            )
            _record_study(pipeline.state, name, study)
            return study

    def freeze(self, file: str | Path) -> Frozen:
        """Write the model that the present settings give, and its reference, to one file."""
        state = WorkspaceState(self.home)
        path = _outside_datasets(state, file)
        training = [folder.name for folder in state.having("training")]
        with self._current(*training, through=Stage.DAY_FRAMES) as pipeline:
            pins, unreadable = state.settings.model, plan.unreadable_training_set(pipeline.state)
            if unreadable and not (pins.version or pins.frozen):
                unreadable.require_usable()
            pipeline.run_stage(Stage.STYLE_MODEL, is_full=True)
            pipeline.run()
            frozen = pipeline.yardstick.freeze()
            frozen.save(path)
            if pipeline.model.notice:
                log.warning("%s", pipeline.model.notice)
            return frozen

    def model(self, version: int | None = None) -> "StyleModel":
        """The current model, or an earlier version from MLflow."""
        with Pipeline.open(self.home) as pipeline:
            registry = pipeline.state.registry
            return registry.load(registry.get(version)) if version else pipeline.model

    def clean(self) -> int:
        """Delete cached work that no dataset refers to; return the bytes freed."""
        with Pipeline.open(self.home) as pipeline:
            model = pipeline.model if pipeline.state.registry.current else None
            return cleaning.reclaim_space(pipeline.state, pipeline.store, model)

    @contextmanager
    def _current(self, *names: str, through: Stage = Stage.EMBEDDINGS) -> Iterator[Pipeline]:
        """A pipeline in which these datasets and the reference are as their files now stand."""
        with Pipeline.start(self.home, names) as pipeline:
            pipeline.list_sources([folder.name for folder in pipeline.state.references])
            pipeline.run(through=through)
            yield pipeline


def _trial_of(state: WorkspaceState, name: str, rule: GateSettings) -> Trial:
    folder = state.dataset(name)
    if folder.role == "candidate":
        trial = next(trial for one, trial in trials(state, rule) if one is folder)
    else:
        trial = Trial(rule, state.dataset(rule.against) if rule.against else None)
    if trial is None:
        raise SeddError(f"{name} is the gate's baseline: judge it with --max or --against OTHER.")
    if folder.record.expired:
        raise SeddError(f"{name}: its files are gone, so its score is stale: restore them first.")
    return trial


def _outside_datasets(state: WorkspaceState, file: str | Path) -> Path:
    for folder in state.all:
        folder.source.require_outside(Path(file))
    return Path(file).expanduser()


def _study_datasets(state: WorkspaceState) -> Sequence["StudyDataset"]:
    from sedd_ops.studies.datasets import StudyDataset

    datasets = []
    for folder in state.listed:
        if folder.record.problem or folder.record.expired:
            log.info("Left out, %s", folder.record.problem or f"{folder.name}: it has expired.")
            continue
        origin, family = folder.settings.origin, folder.settings.family
        datasets.append(StudyDataset(folder.read_dataset(), folder.role, origin, family))
    return datasets


def _record_study(state: WorkspaceState, name: str, study: "Study | Validation") -> None:
    """Log it in MLflow beside the model version, and publish it under `reports/studies/`."""
    versions = {"model_version": state.model.version, "reference_version": state.reference_version}
    figures = json.dumps(versions | study.as_dict(), indent=1).encode()
    files = {f"{name}.json": figures, **study.files}
    with state.registry.run(name) as run_id:
        curves = {metric: [value] for metric, value in study.metrics.items()}
        state.registry.log(run_id, settings=versions, curves=curves, files=files)
    folder = f"studies/{name}"
    published = {f"{folder}/{file}": content for file, content in files.items()}
    state.output.publish(f"reports/{folder}/{name}.json", "", published)
    log.info("Logged to MLflow and written to %s", state.output.address(f"reports/{folder}"))
