"""A page in the Chromium found on PATH, with no traffic of its own."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.processes import missing

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    # Whatever still tries to call home finds no address.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@pytest.fixture
def page():
    """One browser a test: Playwright holds the thread's event loop for as long as it runs."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        missing("there is no chromium on PATH")
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=QUIET) as browser,
    ):
        yield browser.new_page(viewport={"width": 1100, "height": 900})
