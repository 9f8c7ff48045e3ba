"""The Dagster instance that lives inside a workspace."""

import shutil
from pathlib import Path

import dagster as dg

from pipelines.runs import fail_dead_runs
from sedd_ops.base.files import write_atomically
from sedd_ops.workspace.home import Home


def packaged(name: str) -> Path:
    """A wheel holds the two YAML files in this package; a checkout holds them beside it."""
    here = Path(__file__).parent
    return here / name if (here / name).exists() else here.parent / name


def dagster_home(home: Home) -> Path:
    return home.state / "dagster"


def open_instance(home: Home) -> dg.DagsterInstance:
    folder, own = dagster_home(home), home.root / "dagster.yaml"
    settings = (own if own.exists() else packaged("dagster.yaml")).read_bytes()
    with home.locked("dagster"):
        if not folder.exists():
            # Built aside, because half-made databases cannot be completed later.
            shutil.rmtree(scratch := folder.with_suffix(".new"), ignore_errors=True)
            write_atomically(scratch / "dagster.yaml", settings)
            with dg.DagsterInstance.from_config(str(scratch)) as instance:
                instance.all_instigator_state()
                instance.get_runs_count()
                instance.get_asset_keys()
            scratch.rename(folder)
        if (folder / "dagster.yaml").read_bytes() != settings:
            write_atomically(folder / "dagster.yaml", settings)
        instance = dg.DagsterInstance.from_config(str(folder))
        fail_dead_runs(instance, home)
    return instance
