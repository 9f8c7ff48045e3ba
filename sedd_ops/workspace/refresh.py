"""A refresh from start to finish, and what is checked before it changes anything."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sedd_ops.base.progress import say
from sedd_ops.scoring.results import Results
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.ingest import list_dataset, sift_frames
from sedd_ops.workspace.modelling import ensure_model, require_reference
from sedd_ops.workspace.publishing import publish_benchmark
from sedd_ops.workspace.session import Session


@contextmanager
def refreshing(home: Home, names: Sequence[str]) -> Iterator[Session]:
    """A session that includes the batches now complete in the inbox."""
    preview = Session(home)
    require_reference(preview)
    if preview.model_record is None:
        preview.store  # noqa: B018 (weights that cannot be had stop a first run at once)
    for name, sighting in preview.inbox.admit().items():
        if not sighting.is_complete:
            say(
                f"{name} is still arriving: it is scored once it is quiet or holds a _SUCCESS file."
            )
    with Session.open(home) as session:
        for name in names:
            session.require_known(name)
        yield session


def refresh(session: Session, names: Sequence[str]) -> Results:
    """The same stages, in the same order, as the Dagster assets."""
    for name in names or session.datasets:
        list_dataset(session, name)
        sift_frames(session, name)
    ensure_model(session, may_train=not names)
    return publish_benchmark(session)
