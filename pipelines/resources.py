"""The workspace, held by one run at a time."""

from collections.abc import Iterator

import dagster as dg

from pipelines.runs import mark_alive
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.session import Session

WorkspaceSession = dg.ResourceParam[Session]


@dg.resource(description="The folder in SEDD_WORKSPACE, or the current one, locked for this run.")
def workspace_session(context: dg.InitResourceContext) -> Iterator[Session]:
    home = Home.find()
    home.settings()
    if context.run:
        mark_alive(home, context.run.run_id)
    with Session.open(home) as session:
        yield session
