"""A workspace from Python: what the commands do, without Dagster."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import require_outside
from sedd_ops.base.options import checked
from sedd_ops.base.progress import say
from sedd_ops.gap.gate import Verdict
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.screening import Screening
from sedd_ops.scoring.frozen import Frozen
from sedd_ops.scoring.results import Results
from sedd_ops.workspace import editing
from sedd_ops.workspace.cleaning import reclaim_space
from sedd_ops.workspace.gating import judge_dataset
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.ingest import list_dataset
from sedd_ops.workspace.modelling import ensure_model
from sedd_ops.workspace.publishing import publish_benchmark, screen_datasets
from sedd_ops.workspace.refresh import refresh, refreshing
from sedd_ops.workspace.scoring import current_reference, reference_version
from sedd_ops.workspace.session import Session
from sedd_ops.workspace.settings import GateSettings, ScreeningSettings

if TYPE_CHECKING:
    from sedd_ops.diagnosis.findings import Diagnosis
    from sedd_ops.scoring.loss import SeddLoss
    from sedd_ops.studies.study import Study
    from sedd_ops.studies.validation import Validation
    from sedd_ops.style.model import StyleModel


class Workspace:
    """The folder given, or else the one in SEDD_WORKSPACE, or else the current one."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.home = Home.find(folder)

    def add(self, name: str, location: str | Path, **settings: Any) -> int:
        """Write a dataset and its settings, such as `role`, to `sedd.toml`; return its frames."""
        return editing.add_dataset(self.home, name, str(location), **settings)

    def remove(self, name: str) -> None:
        """Take a dataset off the benchmark. Its own files are left alone."""
        with Session.open(self.home) as session:
            session.require_known(name)
            if name in session.settings.datasets:
                editing.remove_dataset(self.home, name)
            else:
                session.inbox.remove(name)
            with suppress(FileNotFoundError):
                shutil.rmtree(session.folder(name).path)
            if (session := Session(self.home)).model_record:
                try:
                    publish_benchmark(session)
                except SeddError as error:
                    say(f"The benchmark shows {name} until the next refresh. {error}")

    def refresh(self, *names: str) -> Results:
        """Everything; or with names, those datasets and the benchmark under the current model."""
        with refreshing(self.home, names) as session:
            return refresh(session, names)

    def gate(self, name: str, *, save: bool = False, **limits: Any) -> Verdict:
        """Judge by `max` or `against`, as in `GateRule`, or else by the rule in the settings."""
        if "max" in limits or "against" in limits:
            rule = checked(GateRule, limits, "gate")
        elif stored_rule := self.home.settings().gate:
            rule = checked(GateSettings, stored_rule.model_dump() | limits, "gate")
        else:
            raise SeddError("The gate needs a limit: give --max X or --against OTHER.")
        with self._current(*filter(None, (name, rule.against))) as session:
            verdict = judge_dataset(session, name, rule)
            if save:
                names = {"model": session.current.version, "reference": reference_version(session)}
                stored = rule.model_dump() | (names if rule.max is not None else {})
                editing.save_gate(self.home, GateSettings.model_validate(stored))
            return verdict

    def screen(self, *names: str, baseline: str | None = None, by: str | None = None) -> Screening:
        """Rank sibling datasets, or the values of one dataset's attribute column `by`."""
        wanted = {"datasets": names, "baseline": baseline, "by": by}
        with self._current(*names, *([baseline] if baseline and not by else [])) as session:
            return screen_datasets(session, checked(ScreeningSettings, wanted, "screen"))

    def diagnose(self, name: str) -> "Diagnosis":
        """Rank camera-side changes by the gap that they close, and write a page that shows them."""
        from sedd_ops.workspace.guidance import diagnose_dataset

        with self._current(name) as session:
            return diagnose_dataset(session, name)

    def loss(self, version: int | None = None) -> "SeddLoss":
        """SEDD1 to this reference as a torch module, under the current model or another version."""
        from sedd_ops.workspace.guidance import loss_for

        with self._current() as session:
            return loss_for(session, version)

    def validate(self, *, with_paper: bool = True) -> "Validation":
        """Check the measure on these datasets, leaving each family out of training in turn."""
        from sedd_ops.workspace.studying import validate_model

        with self._current(*Session(self.home).datasets) as session:
            return validate_model(session, with_paper=with_paper)

    def study(self, name: str, *, max_frames: int | None = None) -> "Study":
        """Run one of the paper's experiments."""
        from sedd_ops.studies.catalogue import STUDIES
        from sedd_ops.workspace.studying import study

        if name not in STUDIES:
            raise SeddError(f"There is no study named {name}: choose from {', '.join(STUDIES)}.")
        with self._current(*Session(self.home).datasets) as session:
            return study(session, name, max_frames=max_frames)

    def freeze(self, file: str | Path) -> Frozen:
        """Write the current model and reference to one file."""
        with self._current() as session:
            path = Path(file).expanduser()
            for name in session.datasets:
                require_outside(path, session.source(name).location)
            frozen = Frozen(
                session.model.to_bytes(),
                session.current.version,
                current_reference(session),
                reference_version(session),
            )
            frozen.save(path)
            return frozen

    def model(self, version: int | None = None) -> "StyleModel":
        """The current model, or an earlier version from MLflow."""
        with Session.open(self.home) as session:
            return session.load_model(session.registry.get(version)) if version else session.model

    def clean(self) -> int:
        """Delete cached work that no dataset refers to; return the bytes freed."""
        with Session.open(self.home) as session:
            return reclaim_space(session)

    @contextmanager
    def _current(self, *names: str) -> Iterator[Session]:
        """A session with a model, in which these datasets and the reference are freshly listed."""
        with refreshing(self.home, names) as session:
            for name in (*names, *session.named("reference")):
                list_dataset(session, name)
            ensure_model(session, may_train=False)
            yield session
