"""A workspace as it stands: its settings, datasets and current model. Reading changes nothing."""

import os
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import require_outside
from sedd_ops.gap.reference import Gap
from sedd_ops.gap.screening import Screening
from sedd_ops.scoring.frozen import Frozen
from sedd_ops.scoring.results import Provenance, Results, model_details
from sedd_ops.scoring.versions import reference_version
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.inbox import Batch, Inbox
from sedd_ops.workspace.output import INDEX_PAGE, Output
from sedd_ops.workspace.records import DatasetFolder, read_record, write_record
from sedd_ops.workspace.registry import ModelRecord, Registry
from sedd_ops.workspace.settings import Role


class BenchmarkRecord(BaseModel):
    """What the benchmark shows beside its rows."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    key: str
    floor: Gap | None
    screenings: tuple[Screening, ...]


class WorkspaceState:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.settings = home.settings()
        self.inbox = Inbox(home, self.settings)
        self.registry = Registry(home, self.settings.storage)
        self.output = Output(home, self.settings.storage.output)
        self.datasets: dict[str, DatasetFolder] = {}
        for name, settings in self.settings.datasets.items():
            # A frozen file takes the place of the references, which are then only scored.
            is_in_reference = settings.role == "reference" and not self.settings.model.frozen
            self.datasets[name] = DatasetFolder(
                home, name, settings, is_in_reference=is_in_reference
            )
        for folder in self.datasets.values():
            for target in (home.root, Path(self.output.location)):
                require_outside(target, folder.source.location)
        for batch in self.inbox.batches().values():
            self.include(batch)
        self._benchmark_path = home.state / "benchmark.json"
        self.benchmark = read_record(self._benchmark_path, BenchmarkRecord)

    def include(self, batch: Batch) -> None:
        settings = self.inbox.settings_of(batch)
        self.datasets[batch.name] = DatasetFolder(
            self.home, batch.name, settings, entry=batch.entry
        )

    def dataset(self, name: str) -> DatasetFolder:
        if name not in self.datasets:
            known = ", ".join(list(self.datasets)[:20]) or "none"
            raise SeddError(f"No dataset is named {name}: `sedd add` it, or choose from {known}.")
        return self.datasets[name]

    @property
    def all(self) -> list[DatasetFolder]:
        return list(self.datasets.values())

    def having(self, role: Role) -> list[DatasetFolder]:
        return [folder for folder in self.datasets.values() if folder.role == role]

    @property
    def listed(self) -> list[DatasetFolder]:
        """The datasets on the benchmark, in the order in which they landed."""
        listed = (folder for folder in self.datasets.values() if folder.record.is_listed)
        return sorted(listed, key=lambda folder: folder.record.landed_at)

    @cached_property
    def frozen(self) -> Frozen | None:
        path = self.settings.model.frozen
        return Frozen.load(Path(self.home.resolve(path))) if path else None

    @property
    def references(self) -> list[DatasetFolder]:
        return [folder for folder in self.datasets.values() if folder.is_in_reference]

    def require_reference(self) -> None:
        if not self.references and not self.settings.model.frozen:
            raise SeddError(
                "This workspace has no reference to measure to: add real footage with "
                "`sedd add NAME LOCATION --role reference`, or with the job add_dataset."
            )

    @property
    def weights_file(self) -> str | None:
        weights = self.settings.model.weights
        return self.home.resolve(weights) if weights else os.environ.get("SEDD_WEIGHTS")

    @property
    def model(self) -> ModelRecord:
        if self.registry.current is None:
            raise SeddError("This workspace has no model yet: refresh it first.")
        return self.registry.current

    @property
    def reference_version(self) -> str:
        if self.frozen:
            return self.frozen.reference_version
        footage = [str(folder.record.kept_key) for folder in self.references]
        return reference_version(self.model.base_id or self.model.id, footage)

    def provenance(self) -> Provenance:
        model = self.model
        details = model_details(
            recipe=model.recipe, model_id=model.id, trained_frames=model.trained_frames
        )
        real = ", ".join(folder.name for folder in self.references)
        details["Reference"] = self.settings.model.frozen or real
        return Provenance(model.version, self.reference_version, details, model.notice)

    def results(self, benchmark: BenchmarkRecord | None = None) -> Results:
        benchmark = benchmark or self.benchmark
        return Results(
            self.provenance(),
            tuple(folder.record.row for folder in self.listed if folder.record.row),
            benchmark.floor if benchmark else None,
            screenings=benchmark.screenings if benchmark else (),
            report=self.output.address(INDEX_PAGE),
        )

    def save_benchmark(self, benchmark: BenchmarkRecord) -> None:
        write_record(self._benchmark_path, benchmark, spare=False)
        self.benchmark = benchmark
