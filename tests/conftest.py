import os
import shutil
from pathlib import Path

import pytest

from tests.processes import missing

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    DAGSTER_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    # Two test processes share the cores, and idle pool threads would spin against each other.
    OMP_NUM_THREADS="1",
)
for inherited in ("DAGSTER_HOME", "SEDD_WORKSPACE", "SEDD_ALERT_URLS"):
    os.environ.pop(inherited, None)

pytest_plugins = ["tests.browser", "tests.postgresql", "tests.s3_server"]


@pytest.fixture(scope="session")
def frames() -> Path:
    """The folder of public real and rendered frames."""
    folder = os.environ.get("SEDD_TEST_FRAMES")
    if not folder:
        missing("SEDD_TEST_FRAMES does not name a folder of sample frames")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def user_cache(tmp_path_factory):
    os.environ["SEDD_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """Small datasets that tests only read: `real`, `flat`, `textured` and `other-real`."""
    from tests.footage import FLAT, TEXTURED, write_photographs, write_renders

    root = tmp_path_factory.mktemp("footage")
    write_photographs(root / "real", frames=5, seed=0)
    write_photographs(root / "other-real", frames=2, seed=100)
    write_renders(root / "flat", FLAT)
    write_renders(root / "textured", TEXTURED)
    return root


@pytest.fixture(scope="session")
def refreshed_template(tmp_path_factory, footage):
    from sedd_ops import Workspace

    workspace = Workspace(root := tmp_path_factory.mktemp("template"))
    workspace.add("real", footage / "real", role="reference", night="keep")
    workspace.add("flat", footage / "flat")
    workspace.refresh()
    return root


@pytest.fixture
def workspace(refreshed_template, tmp_path):
    """A refreshed workspace of its own, with the reference `real` and the candidate `flat`."""
    from sedd_ops import Workspace

    return Workspace(shutil.copytree(refreshed_template, tmp_path / "workspace"))


@pytest.fixture
def inbox(workspace):
    return workspace.home.root / "inbox"
