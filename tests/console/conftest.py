"""Chromium, and daemons to point it at. Every tab fails its test on a script error, a breach of the
content security policy, a failed request that was not excused, or a request to another origin."""

import contextlib
import shutil
import sys
from dataclasses import dataclass

import pytest
from playwright.sync_api import sync_playwright

from elman.demo.server import HOST
from tests.console import lanes
from tests.console.tab import Tab
from tests.rigs.processes.command import Elman
from tests.rigs.processes.daemon import Daemon
from tests.rigs.programs import require
from tests.rigs.witness import Witness


@dataclass(frozen=True)
class Site:
    elman: Elman
    daemon: Daemon
    witness: Witness


@pytest.fixture(scope="package")
def browser():
    """Not for the session: while Playwright's event loop runs, no async test can."""
    # The headless shell is the same engine without windows, and opens a tab with a third of the work.
    chromium = shutil.which("chromium-headless-shell") or require("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]) as browser,
    ):
        yield browser


@pytest.fixture
def elman(elman):
    elman.env |= lanes.ROOMY_DISK
    return elman


@contextlib.contextmanager
def in_memory(module, elman):
    """Runs a module that starts the daemon on an in-memory cluster."""
    port = elman.ports.take()
    environment = elman.environment(env={"ELMAN_ADMIN__ADMIN_ADDRESS": f"{HOST}:{port}"})
    daemon = Daemon([sys.executable, "-m", module], environment, elman.folder / "log", port)
    try:
        yield daemon
    finally:
        daemon.kill()
    assert "Traceback" not in daemon.log


@pytest.fixture
def crowd(elman):
    with in_memory("tests.console.crowd", elman) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def risky(tmp_path_factory):
    with (
        contextlib.closing(Elman(tmp_path_factory.mktemp("risky"))) as elman,
        in_memory("tests.console.risky", elman) as daemon,
    ):
        yield daemon.wait_log("elman.changes lost")


@pytest.fixture(scope="module")
def start_site(kafka, tmp_path_factory):
    """`start_site(arrange)` runs a daemon for the module's tests, on what `arrange(witness)` creates."""
    with contextlib.closing(Elman(tmp_path_factory.mktemp("site"), kafka.bootstrap)) as elman:

        def start(arrange):
            kafka.witness.wipe()
            arrange(kafka.witness)
            daemon = (
                elman.start("-c", lanes.config(elman), env=lanes.ROOMY_DISK).wait_ready().wait_log("Swept ")
            )
            return Site(elman, daemon, kafka.witness)

        yield start


@pytest.fixture
def open_tab(browser):
    """`open_tab(url, token)` follows a link like the demo's. Other keywords are Playwright's, for a page."""
    tabs = []

    def open_tab(url, token=None, *, before=None, **options):
        tabs.append(tab := Tab(browser.new_page(**options), url))
        if before:
            before(tab)
        tab.page.goto(f"{url}/#token={token}" if token else url)
        return tab

    yield open_tab
    faults = [fault for tab in tabs for fault in tab.faults()]
    for tab in tabs:
        tab.page.context.close()
    assert faults == []


@pytest.fixture
def tab(open_tab, site):
    """The overview of the module's `site`, with the write token."""
    return open_tab(site.daemon.url, lanes.WRITE_TOKEN).settle()
