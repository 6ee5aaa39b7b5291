"""Runs for the report page, and ways to read it."""

import json
import re
import shlex

import npe
from helpers import dram_readers, grid
from playwright.sync_api import expect

HOSTILE = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>"
STAMPS = "/api/runs/stamps"  # What the page asks every two seconds.
LOG = """ARCH: wormhole_b0, CHIP_FREQ[MHz]: 1000
PCIe slot, core_x, zone name, type, source line, source file, meta data
0,1,NCRISC-KERNEL,ZONE_START,42,kernels/reader.cpp,
"""


def save_run(folder, noc):
    logs = folder / ".logs"
    dram_readers(grid(4, 4), 16, 4096, noc=noc).save_trace(logs, 2)
    (logs / "profile_log_device.csv").write_text(LOG)
    ring = npe.Program("N300", name="Send")
    with ring.kernel((0, 0), chip=1).zone(HOSTILE) as kernel:
        kernel.send(0, (1, 1), 8000).write_barrier()
    ring.save_trace(logs, 3)
    # Only a file with no name in its own takes the op's name from its records.
    (file,) = logs.glob("noc_trace_dev1_Send*")
    records = [one | {"op_name": HOSTILE} for one in json.loads(file.read_text())]
    file.with_name(file.name.replace("_Send", "")).write_text(json.dumps(records))
    for old in logs.glob("*_Send_*"):
        old.unlink()


class HeldAnswers:
    """The page's requests that match a pattern wait until they are released."""

    def __init__(self, page, pattern):
        self._routes, self._is_holding = [], True
        page.route(re.compile(pattern), self._on_request)

    def _on_request(self, route):
        if self._is_holding:
            self._routes.append(route)
        else:
            route.continue_()

    def release(self):
        self._is_holding = False
        for route in self._routes:
            route.continue_()


def column(page, table, heading):
    """Its position is found anew at each use, since the plan adds a column when it arrives."""
    frame = f"//*[@id='{table}-table']"
    up_to_it = f"{frame}//th[.='{heading}' or following-sibling::th[.='{heading}']]"
    return page.locator(f"{frame}//tbody//td[position() = count({up_to_it})]")


def expect_all_answers(page):
    """Nothing on the page moves after this."""
    expect(page.locator("#advice")).to_be_visible()
    expect(page.locator(".pending")).to_have_count(0)


def expect_charts(page):
    for panel in ("speed-of-light", "roofline"):
        page.locator(f"#{panel}").scroll_into_view_if_needed()
        expect(page.locator(f"#{panel} .js-plotly-plot")).to_be_visible()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def expect_predicted(page, op):
    expect(page.locator("#headline")).to_contain_text(f"Predicted{op.predicted_cycles:,} cycles")


def repeated(cli, command):
    (op,) = json.loads(cli(*shlex.split(command)[1:], "--json", "-").stdout)["ops"]
    return op


def click_at(page, row_id, share):
    track = page.locator(f"#row-{row_id}")
    expect_all_answers(page)
    track.click(position={"x": share * track.bounding_box()["width"], "y": 5})


def leave_out(page, pattern):
    """The answers that a test does not look at are refused, since searches take seconds."""
    page.route(re.compile(pattern), lambda route: route.fulfill(json={"error": "left out"}))


def rows_of(page, table):
    """Each as its cells' first lines, by their headings."""
    expect(page.locator(f"#{table}-table tbody tr").first).to_be_visible()
    return page.locator(f"#{table}-table").evaluate("""(table) => {
        const headings = [...table.querySelectorAll("th")].map((cell) => cell.textContent);
        return [...table.querySelectorAll("tbody tr:not(.detail)")].map((row) => Object.fromEntries(
            [...row.cells].map((cell, i) => [headings[i], cell.innerText.split("\\n")[0]])));
    }""")


def figures_of(scope):
    """Each figure's value and its note, by its name."""
    expect(scope.locator(".figures").first).to_be_visible()
    texts = scope.locator(".figures > div").all_inner_texts()
    return {name: value for name, *value in map(str.splitlines, texts)}


def us(time_ns, digits=2):
    return f"{time_ns / 1000:,.{digits}f} \N{MICRO SIGN}s"
