import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def frames() -> Path:
    """The folder of public real and rendered frames."""
    folder = os.environ.get("SEDD_TEST_FRAMES")
    if not folder:
        pytest.skip("SEDD_TEST_FRAMES does not name a folder of sample frames")
    return Path(folder).resolve()
