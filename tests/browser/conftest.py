"""Chromium, kept to the loopback host of the test."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.dashboard import ALPINE, Dashboard

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def chromium():
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")  # The first is lighter.


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, no other test on this thread can start an event loop."""
    if not (chromium() and ALPINE.exists()):
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse("Chromium or Alpine.js is missing: run `make browser`.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a started host's dashboard. An error in our scripts or templates fails the test."""
    opened = []

    def open_dashboard(host, **options):
        opened.append(Dashboard(browser, host, **options))
        return opened[-1].open()

    yield open_dashboard
    for dashboard in opened:
        dashboard.page.context.close()
    assert not [error for dashboard in opened for error in dashboard.errors]
