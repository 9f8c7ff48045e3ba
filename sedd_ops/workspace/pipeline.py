"""Running the plan: each stage, for the datasets that it is due for, with the inputs it needs.

torch and MLflow are loaded only when a stage has work for them.
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Self

from sedd_ops.base.errors import SeddError
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.gate import Verdict
from sedd_ops.gap.screening import Screening
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.reports.dataset_page import dataset_report
from sedd_ops.reports.pictures import CachedPictures
from sedd_ops.scoring.results import Results, Row
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.workspace import alerts, cleaning, ingest, modelling, plan, publishing, scoring
from sedd_ops.workspace.gating import Trial, require_same_yardstick
from sedd_ops.workspace.history import extend_history
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.output import diagnosis_page_of, page_of
from sedd_ops.workspace.records import DatasetFolder, Stage, TableLost
from sedd_ops.workspace.registry import Registry
from sedd_ops.workspace.settings import ScreeningSettings
from sedd_ops.workspace.state import BenchmarkRecord, WorkspaceState

if TYPE_CHECKING:
    from sedd_ops.style.model import StyleModel
    from sedd_ops.style.store import FeatureStore

log = logging.getLogger(__name__)

# How often work is begun again after a source changed under it, or a stored table proved damaged.
_ATTEMPTS = 3


class Pipeline:
    def __init__(self, state: WorkspaceState) -> None:
        self.state = state
        self._store: FeatureStore | None = None
        self._listed: set[str] = set()

    @classmethod
    @contextmanager
    def open(cls, home: Home) -> Iterator[Self]:
        """Hold the workspace, which one process at a time may change."""
        home.settings()  # unusable settings stop it before the lock is written
        with home.locked():
            state = WorkspaceState(home)
            state.output.forget_missing()
            cleaning.recover_batches(state)
            yield cls(state)

    @classmethod
    @contextmanager
    def start(cls, home: Home, names: Sequence[str] | None) -> Iterator[Self]:
        """Hold the workspace and list these datasets' files, or with None all and the inbox."""
        if Registry(home, home.settings().storage).current is None:
            # A first run that cannot succeed says so before it writes anything.
            preview = cls(WorkspaceState(home))
            preview.state.require_reference()
            preview.load_weights()
        with cls.open(home) as pipeline:
            pipeline.list_sources(names)
            yield pipeline

    def run(self, *, is_full: bool = False, through: Stage = Stage.BENCHMARK) -> None:
        """Run all that is due, up to a stage."""
        for stage in Stage:
            if stage <= through:
                self.run_stage(stage, is_full=is_full)

    def list_sources(self, names: Sequence[str] | None, also: Sequence[str] = ()) -> None:
        """Look at these datasets' files, once. A name may be that of a batch not yet on record.

        Those in `also` are passed over if they prove to be incomplete or gone.
        """
        state = self.state
        state.require_reference()
        if names is None:
            # Datasets in the settings come first, as they would have had they landed.
            self.list_sources(list(state.settings.datasets))
            self._admit_batches(None)
        elif not {*names, *also} <= state.datasets.keys():
            for name in self._admit_batches({*names, *also}) & set(names):
                raise SeddError(f"{name} is still arriving: try again once it is complete.")
        wanted = state.all if names is None else [state.dataset(name) for name in names]
        wanted += [state.datasets[name] for name in also if name in state.datasets]
        # Nothing is scored without the reference, so every run tries again what failed of it.
        for folder in (*wanted, *(one for one in state.references if one.record.problem)):
            if folder.name not in self._listed:
                self._list(folder)

    def run_stage(self, stage: Stage, *, is_full: bool) -> None:
        """Run a stage for all that it is due for. If a table proves damaged, it is made again."""
        pending = [stage]
        for _ in range(_ATTEMPTS * (len(self.state.datasets) + 1)):
            try:
                while pending:
                    self._run_due(pending[0], is_full)
                    del pending[0]
                return
            except TableLost as lost:
                log.warning("%s It is made again.", lost)
                self._forget_loaded()
                pending = [earlier for earlier in Stage if earlier <= stage]
        raise SeddError(
            f"The tables in {self.state.home.state} keep being damaged: check the disk."
        )

    @property
    def store(self) -> "FeatureStore":
        return self._store or self.load_weights()

    def load_weights(self) -> "FeatureStore":
        from sedd_ops.style.featurizer import default_featurizer
        from sedd_ops.style.model import StyleModel
        from sedd_ops.style.store import FeatureStore
        from sedd_ops.style.weights import load_trunk_weights

        state = self.state
        if state.frozen:
            featurizer = StyleModel.from_bytes(state.frozen.model).featurizer
        else:
            featurizer = default_featurizer(load_trunk_weights(state.weights_file))
        self._store = FeatureStore(state.home.cache, featurizer, state.settings.compute)
        return self._store

    @cached_property
    def model(self) -> "StyleModel":
        return self.state.registry.load(self.state.model)

    @cached_property
    def yardstick(self) -> Yardstick:
        state = self.state
        if state.frozen:
            return replace(Yardstick.from_frozen(state.frozen), model_version=state.model.version)
        self.require_done(state.references, Stage.EMBEDDINGS)
        real = [scoring.whole_set(folder, self.model, self.store) for folder in state.references]
        return Yardstick.from_embeddings(self.model, real, model_version=state.model.version)

    def scored_set(self, folder: DatasetFolder) -> EmbeddedSet:
        return scoring.scored_set(folder, self.yardstick, self.store)

    def judge(self, folder: DatasetFolder, trial: Trial) -> Verdict:
        require_same_yardstick(trial.rule, self.state.provenance())
        return scoring.judge_dataset(folder, trial, self.yardstick, self.store)

    def screen(self, wanted: ScreeningSettings) -> Screening:
        folders = [self.state.dataset(name) for name in publishing.screened_names(wanted)]
        for folder in folders:
            folder.require_usable()
        sets = [self.scored_set(folder) for folder in folders]
        return publishing.screen_sets(wanted, sets, self.yardstick.reference)

    def has_alias_moved(self) -> bool:
        """Whether a person has moved the alias in MLflow. The plan sees that only on this disk."""
        pins = self.state.settings.model
        return not (pins.frozen or pins.version) and bool(self.state.registry.moved_by_hand())

    def results(self) -> Results:
        decoded = self._store.work.decoded if self._store else 0
        return replace(self.state.results(), decoded_frames=decoded)

    def require_done(self, folders: Sequence[DatasetFolder], stage: Stage) -> None:
        """No stage runs the one before it, so a selection of assets must include what is due."""
        for folder in folders:
            due = plan.ingest_due(self.state, folder, is_full=True)
            if (
                due is None
                and stage >= Stage.EMBEDDINGS
                and plan.lacks_embeddings(self.state, folder)
            ):
                due = plan.Due(Stage.EMBEDDINGS, "it has none under this model", folder.name)
            if due and due.stage <= stage:
                raise SeddError(f"{due}: materialize its {due.stage.asset} too, or refresh it.")

    def _run_due(self, stage: Stage, is_full: bool) -> None:
        if stage <= Stage.DAY_FRAMES:
            work = {
                Stage.RAW_FRAMES: self._list,
                Stage.FRAME_FEATURES: self._extract,
                Stage.DAY_FRAMES: self._filter,
            }[stage]
            for folder in self.state.all:
                due = plan.ingest_due(self.state, folder, is_full)
                if due and due.stage == stage:
                    work(folder)
            return
        self.state.require_reference()
        self.require_done(self.state.references, Stage.DAY_FRAMES)
        for folder in self.state.references:
            folder.require_usable()
        if stage == Stage.STYLE_MODEL:
            self._choose_model(is_full)
        elif stage == Stage.EMBEDDINGS:
            self._embed()
        elif stage == Stage.GAP_REPORT:
            self._report()
        else:
            self._assemble_benchmark()

    def _admit_batches(self, wanted: Collection[str] | None) -> set[str]:
        """Put complete batches on record, and return the names of those still arriving."""
        inbox, arriving = self.state.inbox, set()
        for batch, files in inbox.arrivals():
            if wanted is not None and batch.name not in wanted:
                continue
            if files.is_complete:
                inbox.record(batch)
                self.state.include(batch)
                ingest.list_batch(self.state.dataset(batch.name), inbox, files)
                self._listed.add(batch.name)
            else:
                log.info("%s is still arriving: it is scored once it is complete.", batch.name)
                arriving.add(batch.name)
        return arriving

    def _list(self, folder: DatasetFolder) -> None:
        if not folder.record.is_listed:
            folder.record.landed_at = datetime.now(UTC)
        if folder.entry:
            ingest.list_batch(folder, self.state.inbox, self.state.inbox.look(folder.entry))
        else:
            ingest.list_dataset(folder)
        self._listed.add(folder.name)

    def _extract(self, folder: DatasetFolder) -> None:
        """The source is listed again afterwards, so that it is scored as it ends up."""
        store = self.store
        for _ in range(_ATTEMPTS):
            read_key, cause = folder.record.listing_key, None
            try:
                ingest.extract_features(folder, store)
            except Exception as error:
                cause = ingest.cause_of(error, folder.name)
            self._list(folder)
            if folder.record.listing_key == read_key or not folder.record.has_frames:
                break
        else:
            cause = "Its files keep changing: it is scored once they hold still."
        if cause and not folder.record.error:
            folder.update(error=cause, error_stage=Stage.FRAME_FEATURES)

    def _filter(self, folder: DatasetFolder) -> None:
        with ingest.failing_alone(folder, Stage.DAY_FRAMES):
            ingest.filter_and_split(folder)

    def _choose_model(self, is_full: bool) -> None:
        state, registry, pins = self.state, self.state.registry, self.state.settings.model
        is_pinned = bool(pins.frozen or pins.version)
        moved = None if is_pinned else registry.moved_by_hand()
        if not moved and not plan.is_model_due(state, is_full=is_full):
            return
        inputs = None if is_pinned else plan.model_inputs(state, is_full=is_full or bool(moved))
        if state.frozen:
            record = modelling.version_of_frozen(registry, state.frozen.model, str(pins.frozen))
        elif inputs is None:
            record = registry.get(int(pins.version or 0))
        elif moved:
            log.info(
                "The alias in MLflow was moved to version %s, which is now used.", moved.version
            )
            record = moved
        elif registry.current and registry.current.chosen_for == inputs:
            record = registry.current
        else:
            unreadable = plan.unreadable_training_set(state)
            if unreadable and registry.current is None:
                unreadable.require_usable()
            record = modelling.version_for(
                inputs,
                registry,
                self.store,
                references=state.references,
                training_sets=plan.training_sets(state),
                recipe=state.settings.training,
            )
        registry.make_current(record.model_copy(update={"chosen_for": inputs}))
        self._forget_loaded()

    def _embed(self) -> None:
        state = self.state
        ready = [one for one in state.listed if not plan.ingest_due(state, one, is_full=False)]
        for folder in ready:
            key = plan.embeddings_key(state, folder)
            if not plan.lacks_embeddings(state, folder):
                if folder.record.is_usable:
                    folder.update(embeddings_key=key)
                continue
            model, store = self.model, self.store
            with ingest.failing_alone(folder, Stage.EMBEDDINGS):
                scoring.embed_dataset(folder, key, model, state.model.version, store)
        for folder in state.references:
            folder.require_usable()
        self._publish_embeddings()

    def _publish_embeddings(self) -> None:
        state = self.state
        embedded = [
            folder
            for folder in state.listed
            if folder.record.is_usable
            and folder.record.embeddings_key == plan.embeddings_key(state, folder)
        ]
        publishing.publish_embeddings(state.output, embedded)

    def _report(self) -> None:
        state, has_failed = self.state, False
        for folder, trial, key in plan.outdated_reports(state):
            self.require_done([folder, *(trial.others if trial else ())], Stage.EMBEDDINGS)
            score_key = plan.score_key(state, folder, self.yardstick.reference_version)
            if state.output.key_of(diagnosis_page_of(folder.name)) != score_key:
                state.output.withdraw([diagnosis_page_of(folder.name)])
            files = None
            with ingest.failing_alone(folder, Stage.GAP_REPORT):
                row, against = self._judged_row(folder, trial)
                files = self._page(folder, row)
            if files is None:
                has_failed = True
                continue
            state.output.publish(page_of(folder.name), key, files)
            folder.update(row=row, report_key=key, score_key=score_key, judged_against=against)
            if row.status == "failed":
                log.warning("%s", row.notes[0])
        if has_failed:  # their pages say so
            self._report()

    def _page(self, folder: DatasetFolder, row: Row) -> dict[str, bytes]:
        provenance = self.state.provenance()
        settings = redact(folder.settings.model_dump_json(exclude_defaults=True))
        return dataset_report(
            row,
            self.scored_set(folder) if row.gap else None,
            self.yardstick.reference,
            replace(provenance, details=provenance.details | {"Dataset settings": settings}),
            self._pictures,
            has_diagnosis=bool(self.state.output.key_of(diagnosis_page_of(folder.name))),
        )

    def _judged_row(self, folder: DatasetFolder, trial: Trial | None) -> tuple[Row, frozenset[str]]:
        """The row under the rule in the settings, and the builds that it was measured against."""
        record = folder.record
        row = replace(
            scoring.score_dataset(folder, self.yardstick, self.store), series=folder.series
        )
        if trial is None:
            return row, frozenset()
        has_lost_baseline = record.judged_against & set(self.state.inbox.retired())
        if record.row and (has_lost_baseline or (record.expired and record.problem)):
            return replace(row, verdict=record.row.verdict), record.judged_against
        try:
            verdict = self.judge(folder, trial)
        except TableLost:
            raise
        except SeddError as error:
            verdict = Verdict.unjudged(folder.name, trial.rule, str(error))
        return replace(row, verdict=verdict), frozenset(other.name for other in trial.others)

    def _assemble_benchmark(self) -> None:
        state = self.state
        if not plan.is_benchmark_current(state):
            for folder, _, _ in plan.outdated_reports(state):
                raise SeddError(f"{folder.name}: materialize its gap_report too, or refresh it.")
            records = [folder.record for folder in state.listed]
            history = extend_history(state.home.history, records, state.provenance())
            if cleaning.retire_old_batches(state):
                self._report()
                cleaning.reclaim_space(state, self.store, self.model)
            self._publish_embeddings()
            shown = [*(folder.name for folder in state.listed), *state.inbox.retired()]
            record = BenchmarkRecord(
                key=plan.benchmark_key(state),
                floor=self.yardstick.reference.floor,
                screenings=tuple(self._screenings()),
            )
            publishing.publish_benchmark(
                state.output,
                record.key,
                state.results(record),
                [self.scored_set(folder) for folder in publishing.datasets_to_map(state.listed)],
                history.filter(history["dataset"].is_in(shown)),
                reference=self.yardstick.reference,
                pictures=self._pictures,
            )
            state.save_benchmark(record)
        alerts.announce_failures(state.home, state.listed, state.output)
        alerts.forget_failed_run(state.home)

    def _screenings(self) -> Iterator[Screening]:
        for wanted in self.state.settings.screenings:
            try:
                yield self.screen(wanted)
            except TableLost:
                raise
            except SeddError as error:
                log.warning("A screening is left out. %s", error)

    @cached_property
    def _pictures(self) -> CachedPictures:
        @lru_cache(maxsize=32)
        def find(name: str) -> Dataset | None:
            folder = self.state.datasets.get(name)
            return folder.read_dataset() if folder and folder.record.has_frames else None

        return CachedPictures(self.store, self.model, find)

    def _forget_loaded(self) -> None:
        for loaded in ("model", "yardstick", "_pictures"):
            self.__dict__.pop(loaded, None)
