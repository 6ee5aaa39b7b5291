"""The report page in Chromium, and a server for it."""

import contextlib
import re
import shutil
import threading
from urllib.parse import urlencode, urlsplit

import pytest
from npe_report.explorer import Explorer
from npe_report.server import make_server
from npe_report.workspace import Workspace
from page_helpers import save_run
from playwright.sync_api import expect, sync_playwright

# With one process for all pages and no emulated GPU, the tests take about a sixth less CPU.
FRUGAL = ["--renderer-process-limit=1", "--disable-site-isolation-trials", "--disable-gpu"]


@pytest.fixture
def runs(tmp_path):
    save_run(tmp_path / "runs" / "first", noc=1)
    save_run(tmp_path / "runs" / "second", noc=0)
    return tmp_path / "runs"


@pytest.fixture(scope="module")
def shared_tab():
    """A new one for each test would take seconds."""
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FRUGAL)
        yield browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()


@pytest.fixture
def servers():
    """Ends after the page, which would otherwise log its failing requests."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def page(shared_tab, servers):
    """It must end with no script's error, no request elsewhere, and no script from a trace run."""
    tab, errors, requests = shared_tab, [], []
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.emulate_media(color_scheme="light")
    expect.set_options(timeout=30_000)
    listeners = {
        "console": lambda message: message.type == "error" and errors.append(message.text),
        "pageerror": lambda error: errors.append(str(error)),
        "request": lambda request: requests.append(request.url),
    }
    for listener in listeners.items():
        tab.on(*listener)
    yield tab
    is_hacked = tab.evaluate("window.hacked")
    for other in set(tab.context.pages) - {tab}:
        other.close()
    tab.goto("about:blank")
    tab.unroute_all(behavior="ignoreErrors")
    for listener in listeners.items():
        tab.remove_listener(*listener)
    # Chromium logs each request that is refused or lost, though the page handles it.
    assert [error for error in errors if not re.search(r"net::ERR_|status of 4\d\d", error)] == []
    assert {urlsplit(url).hostname for url in requests} <= {None, "127.0.0.1"}
    assert is_hacked is None


@pytest.fixture
def view(page, servers):
    """Serves a path, and opens the page with a state."""

    def start(path, *, port=0, tab=page, explorer=None, **state):
        """An explorer that is given keeps its answers for further tests."""
        if explorer is None:
            explorer = Explorer({"model": "fast"}, [])
            servers.callback(explorer.jobs.close)
        server, address = make_server(Workspace(path), explorer, port)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.callback(server.shutdown)
        tab.goto(f"{address}#{urlencode(state)}")
        return server

    return start
