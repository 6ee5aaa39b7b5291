import http.client
import json
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import npe
import pytest
from helpers import dram_readers, grid
from playwright.sync_api import expect, sync_playwright

HOSTILE = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>"
LOG = """ARCH: wormhole_b0, CHIP_FREQ[MHz]: 1000
PCIe slot, core_x, zone name, type, source line, source file, meta data
0,1,NCRISC-KERNEL,ZONE_START,42,kernels/reader.cpp,
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    top = tmp_path_factory.mktemp("workspace")
    for name, noc in (("first", 1), ("second", 0)):
        logs = top / name / ".logs"
        dram_readers(grid(4, 4), 16, 4096, noc=noc).save_trace(logs, 1)
        (logs / "profile_log_device.csv").write_text(LOG)
        ring = npe.Program("N300", name="Send")
        with ring.kernel((0, 0), chip=1).zone(HOSTILE) as kernel:
            kernel.send(0, (1, 1), 8000).write_barrier()
        ring.save_trace(logs, 2)
        # Only a file with no name in its own takes the op's name from its records.
        (file,) = logs.glob("noc_trace_dev1_Send*")
        records = [one | {"op_name": HOSTILE} for one in json.loads(file.read_text())]
        file.with_name(file.name.replace("_Send", "")).write_text(json.dumps(records))
        for old in logs.glob("*_Send_*"):
            old.unlink()
    return top


@pytest.fixture(scope="module")
def server(workspace):
    command = [Path(sys.executable).parent / "npe", "view", workspace, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.terminate()


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """It must end with no error logged, no request elsewhere, and no script from a trace run."""
    tab, errors, requests = browser.new_page(), [], []
    expect.set_options(timeout=30_000)
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.on("request", lambda request: requests.append(request.url))
    yield tab
    assert errors == []
    assert {urlsplit(url).netloc for url in requests} <= {"", urlsplit(tab.url).netloc}
    assert tab.evaluate("window.hacked") is None
    tab.close()


def test_the_mailed_page(cli, page, workspace, tmp_path):
    cli("analyze", workspace / "first", "--html", "report.html", "--baseline", workspace / "second")
    page.goto((tmp_path / "report.html").as_uri())
    names = page.locator("#ops tbody td:first-child")
    expect(names).to_have_text(["Read", HOSTILE])
    expect(page.locator("#findings")).to_contain_text("use NoC0 for the reads")
    expect(page.locator("#zones")).to_contain_text("kernels/reader.cpp:42")
    expect(page.locator("#comparison tbody tr")).to_have_count(2)
    expect(page.locator(".js-plotly-plot")).to_have_count(4)

    busiest = npe.analyze(workspace / "first").ops[0].links[0]
    link = page.locator(f'[data-name="{busiest.name}"]')
    link.click()
    expect(page.locator("#flows")).to_contain_text(f"{busiest.name}: {busiest.util_pct:.0f}% used")
    expect(page.locator("#flows tbody tr").first).to_contain_text("read")
    over_the_op = link.get_attribute("fill")
    page.locator("#time").fill("0")
    expect(page.locator("#when")).to_contain_text("cycles 0 to")
    assert link.get_attribute("fill") != over_the_op

    page.get_by_role("button", name="Total (µs)").click()
    expect(names).to_have_text([HOSTILE, "Read"])
    page.locator("#filter").fill("rea")
    expect(names).to_have_text(["Read"])
    page.locator("#filter").fill("")
    page.locator("#chip-filter").select_option("1")
    expect(names).to_have_text([HOSTILE])
    names.click()
    expect(page.locator("#op h2")).to_have_text(f"{HOSTILE} #2")
    expect(page.locator("#zones")).to_contain_text(HOSTILE)
    expect(page.locator("#system-view .chip")).to_have_count(2)


def test_the_served_page_runs_a_whatif(page, server, workspace):
    page.goto(server)
    expect(page.locator("#runs option")).to_have_text(["first", "second"])
    page.locator("#noc").select_option("swap")
    page.locator("#simulate").click()
    op = npe.whatif(workspace / "first", npe.Change(swap_noc=True)).ops[0]
    expect(page.locator("#gain")).to_contain_text(
        f"from {op.baseline_cycles:,} to {op.predicted_cycles:,} cycles"
    )
    expect(page.locator("#headline")).to_contain_text("Before the change")
    page.locator("#constant").fill("hop_cycle=3")
    page.locator("#simulate").click()
    expect(page.locator("#gain")).to_contain_text("did you mean 'hop_cycles'")
    page.locator("#baseline").select_option(label="second")
    expect(page.locator("#comparison")).to_contain_text("speed-up of")


def fetch(server, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(server).netloc)
    connection.request(
        method, path, body, {name.replace("_", "-"): value for name, value in headers.items()}
    )
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_the_server_answers_only_its_own_host_and_workspace(server, workspace, tmp_path):
    assert urlsplit(server).hostname == "127.0.0.1"
    assert fetch(server, "/api/runs", Host="localhost:9000")[0] == 200
    assert fetch(server, "/api/runs", Host="attacker.example")[0] == 400
    for path in ("/first/.logs/topology.json", "/api/runs/9", "/api/runs/0/ops/9", "/../outside"):
        assert fetch(server, path)[0] == 404
    whatif = "/api/runs/0/ops/0/whatif"
    assert fetch(server, whatif, "POST", "{}", Content_Type="text/plain")[0] == 415
    assert (
        "built-in"
        in fetch(
            server,
            whatif,
            "POST",
            json.dumps({"to_device": str(tmp_path)}),
            Content_Type="application/json",
        )[1]
    )

    dram_readers([(0, 0)], 1, 64).save_trace(tmp_path)
    (workspace / "linked").symlink_to(tmp_path)
    (workspace / "leaky").mkdir()
    (workspace / "leaky" / "noc_trace_dev0_ID1024.json").symlink_to(
        next(tmp_path.glob("noc_trace*"))
    )
    assert [run["name"] for run in json.loads(fetch(server, "/api/runs")[1])["runs"]] == [
        "first",
        "second",
    ]
