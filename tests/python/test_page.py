"""The report page in Chromium, mailed and served."""

import json
import re
import shutil
import threading
from urllib.parse import urlsplit

import npe
import pytest
from helpers import dram_readers, grid, reader, save, zone
from npe_report import jobs
from page_helpers import (
    HOSTILE,
    STAMPS,
    HeldAnswers,
    click_at,
    column,
    expect_all_answers,
    expect_charts,
    expect_predicted,
    press,
    repeated,
    save_run,
)
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect
from test_modelled_reports import row, write_report

pytest_plugins = ["page_fixtures"]


class SlowLoads:
    """Runs in a folder named "slow" stay half analysed until `may_end` is set."""

    def __init__(self, monkeypatch):
        self.started, self.given_up, self.may_end = 0, threading.Event(), threading.Event()
        analyze = npe.OpSet.analyze

        def slowly(ops, *changes, on_progress=None, **options):
            if ops.path.name == "slow" and not self.may_end.is_set():
                self.started += 1
                try:
                    while not self.may_end.wait(0.01):
                        on_progress(0.5)
                except Exception:
                    self.given_up.set()
                    raise
            return analyze(ops, *changes, on_progress=on_progress, **options)

        monkeypatch.setattr(npe.OpSet, "analyze", slowly)
        monkeypatch.setattr(jobs, "ABANDONED_AFTER_S", 120)  # Only the page gives a job up.


@pytest.fixture
def slow_loads(runs, monkeypatch):
    shutil.copytree(runs / "second", runs / "slow")
    return SlowLoads(monkeypatch)


def copier(folder, rounds):
    program = npe.Program("N150", name="Copy")
    source, tiles = program.buffer("in", 2048), program.queue("tiles", slots=2)
    with program.kernel((0, 0), "NCRISC").repeat(rounds) as kernel:
        with kernel.zone("fetch"):
            kernel.reserve(tiles).read(source).read_barrier()
        kernel.push(tiles)
    with program.kernel((0, 0), "BRISC").repeat(rounds) as kernel:
        kernel.wait_front(tiles).compute(100).pop(tiles)
    program.save(folder / "copy.json")
    return folder / "copy.json"


def test_the_mailed_page(cli, page, runs, tmp_path):
    cli("analyze", runs / "first", "--html", "report.html", "--baseline", runs / "second")
    page.goto((tmp_path / "report.html").as_uri())
    names = column(page, "ops", "Op")
    expect(names).to_have_text(["Read", HOSTILE])
    expect(page.locator("#findings")).to_contain_text("use NoC0 for the reads")
    expect(page.locator("#zones")).to_contain_text("kernels/reader.cpp:42")
    expect(page.locator("#comparison h3")).to_contain_text(str(runs / "second"))
    expect(page.locator("#comparison tbody tr")).to_have_count(2)
    expect_charts(page)
    page.locator("#procs").fill("*")
    expect(page.locator("#tracks .processor")).to_have_count(16)

    busiest, other = npe.analyze(runs / "first").ops[0].links[0:10:9]
    expect(page.locator("#flows")).to_contain_text(f"{busiest.name}: {busiest.util_pct:.0f}% used")
    link = page.locator(f'[data-name="{other.name}"]')
    link.click()
    expect(page.locator("#flows")).to_contain_text(f"{other.name}: {other.util_pct:.0f}% used")
    over_the_op = link.get_attribute("style")
    page.locator("#time").fill("0")
    expect(page.locator("#when")).to_contain_text("cycles 0 to")
    assert link.get_attribute("style") != over_the_op

    names.last.click()
    page.reload()
    expect(page.locator("#op h2")).to_have_text(f"{HOSTILE} #3")
    expect(page.locator("#zones")).to_contain_text(HOSTILE)
    expect(page.locator("#tracks")).to_contain_text(HOSTILE)
    expect(page.locator("#system-view .chip")).to_have_count(2)
    page.go_back()
    expect(page.locator("#flows")).to_contain_text(other.name)

    page.locator("#plan tbody tr").first.click()
    expect(page.locator("#gain")).to_contain_text("cycles.")


def test_the_token_leaves_the_address_and_a_tab_follows_a_restart(page, view, runs):
    server = view(runs, run="second")
    expect(page.locator("#op h2")).to_have_text("Read #2")
    link = f"http://127.0.0.1:{server.port}/#run=second"
    expect(page).to_have_url(link)
    with page.context.browser.new_context() as stranger:
        assert stranger.new_page().goto(link).status == 403
        view(runs, tab=page.context.new_page())  # Another port's token does not displace it.
        page.reload()
        expect(page.locator("#op h2")).to_have_text("Read #2")

        server.shutdown()
        server.server_close()
        view(runs, port=server.port, tab=stranger.new_page())
        expect(page.locator("#status")).to_contain_text("The server has another token now")
        token = stranger.pages[-1].evaluate("localStorage.token")
    page.context.new_page().goto(f"http://127.0.0.1:{server.port}/?token={token}")
    expect(page.locator("#status")).to_be_empty()
    expect(page.locator("#op h2")).to_have_text("Read #2")
    expect(page).to_have_url(link)


def test_a_link_keeps_its_op_when_traces_and_runs_come_and_go(page, view, runs):
    view(runs, run="second")
    column(page, "ops", "Op").first.click()
    expect(page).to_have_url(re.compile("op="))
    address = urlsplit(page.url).fragment
    op = npe.analyze(runs / "second").ops[0]
    dram_readers([(0, 0)], 1, 64).save_trace(runs / "second" / ".logs", 1)
    save_run(runs / "earlier", noc=1)
    page.goto(f"http://127.0.0.1:{view(runs).port}/#{address}")
    expect(page.locator("#op h2")).to_have_text("Read #2")
    expect_predicted(page, op)
    (runs / "second" / ".logs" / op.files[0]).unlink()
    expect(page.locator("#op")).to_have_text(re.compile("^This run has no op"))


def test_an_overwritten_capture_and_a_later_report_are_read_again(page, view, tmp_path):
    run = tmp_path / "run"
    dram_readers(grid(2, 2), 4, 4096).save_trace(run / ".logs", 1)
    view(run)
    expect_predicted(page, npe.analyze(run).ops[0])
    dram_readers(grid(2, 2), 32, 4096).save_trace(run / ".logs", 1)
    (op,) = npe.analyze(run).ops
    expect_predicted(page, op)
    expect(column(page, "ops", "Total (µs)")).to_have_text([f"{op.total_us:.2f}"])
    expect(page.locator("#status")).to_contain_text("The files of run changed")

    expect(page.locator("#change-dtype")).to_have_count(0)
    reported = row(1, "Read", op.measured_cycles) | {"GLOBAL CALL COUNT": 1024}
    write_report(run / "reports", [reported])
    expect(page.locator("#change-dtype")).to_be_visible()


def test_the_address_holds_the_run_op_baseline_and_whatif(page, view, runs):
    view(runs)
    page.locator("#runs").select_option("second")
    page.locator("#baseline").select_option("first")
    page.locator("#change-swap_noc").check()
    press(page, "Simulate")
    op = npe.whatif(runs / "second", npe.Change(swap_noc=True)).ops[0]
    gain = f"from {op.baseline_cycles:,} to {op.predicted_cycles:,} cycles"
    expect(page.locator("#gain")).to_contain_text(gain)
    column(page, "ops", "Op").last.click()
    expect(page.locator("#op h2")).to_contain_text(HOSTILE)
    page.go_back()
    page.reload()
    expect(page.locator("#gain")).to_contain_text(gain)
    expect(page.locator("#ops-table")).to_be_in_viewport()  # That is where the reader had been.
    expect(page.locator("#headline h3")).to_have_text("With --swap-noc")
    expect(page.locator("#change-swap_noc")).to_be_checked()
    expect(page.locator("#comparison h3")).to_have_text("Against the baseline first")
    page.go_back()
    expect(page.locator("#headline h3")).to_have_text("As it is")


def test_a_refused_whatif_leaves_no_result(page, view, runs):
    view(runs, changes=json.dumps([{"swap_noc": True}]))
    expect(page.locator("#gain")).to_be_visible()
    page.locator("#change-constants").fill("hop_cycle=3")
    page.locator("#simulate").click()
    refusal = "Read #2 with swap noc, constants hop_cycle=3: .*did you mean 'hop_cycles'"
    expect(page.locator("#views")).to_have_text(re.compile(f"^{refusal}"))
    expect(page.locator("#headline")).to_have_count(0)
    expect(page.locator("#change-constants")).to_have_value("hop_cycle=3")


def test_a_slow_failed_or_cleared_baseline_leaves_no_table(page, view, runs, slow_loads):
    shutil.copytree(runs / "second", runs / "gone")
    view(runs, run="first", baseline="second")
    comparison = page.locator("#comparison")
    expect(comparison.locator("tbody tr")).to_have_count(2)
    page.locator("#baseline").select_option("slow")
    expect(comparison).to_contain_text("Analysing slow: 50%")
    expect(comparison.locator("table")).to_have_count(0)
    page.locator("#baseline").select_option("second")
    slow_loads.may_end.set()
    shutil.rmtree(runs / "gone")
    page.locator("#baseline").select_option("gone")
    expect(comparison).to_contain_text("there is no run 'gone'")
    expect(comparison.locator("table")).to_have_count(0)
    page.locator("#baseline").select_option("")
    expect(comparison).to_have_count(0)


def test_a_run_that_the_address_names_opens_when_it_appears(page, view, runs):
    view(runs, run="later")
    expect(page.locator("#run")).to_contain_text("there is no run 'later'")
    (runs / "second").rename(runs / "later")
    expect(page.locator("#op h2")).to_have_text("Read #2")


def test_advice_applies_with_a_click_and_its_command_repeats_it(cli, page, view, runs):
    view(runs, changes=json.dumps([{"scale_bytes": 2}]))
    advice = page.locator("#advice li").first
    promised = re.search(r"for ([\d,]+) cycles", advice.text_content())[1]
    command = advice.locator("code").text_content()
    assert f"{repeated(cli, command)['predicted_cycles']:,}" == promised
    press(advice, "Apply")
    expect(page.locator("#steps li")).to_have_count(2)
    expect(page.locator("#gain")).to_contain_text(f"to {promised} cycles")
    press(page.locator("#headline"), "Copy")
    expect(page.locator("#headline .command button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == command


def test_the_form_selects_cores_and_banks_moves_a_core_and_sets_constants(cli, page, view, runs):
    view(runs)
    texts = {"cores": "1,1:2,2 4,4", "banks": "0, 1", "scale_bytes": "3", "moves": "1,1:7,7"}
    for name, text in (texts | {"constants": "hop_cycles=12 niu_cycles=9"}).items():
        page.locator(f"#change-{name}").fill(text)
    press(page, "Simulate")
    change = npe.Change(
        cores=[(1, 1), (1, 2), (2, 1), (2, 2), (4, 4)],
        banks=[0, 1],
        scale_bytes=3,
        moves=[((1, 1), (7, 7))],
        constants={"hop_cycles": 12, "niu_cycles": 9},
    )
    (op,) = npe.whatif(runs / "first", change, ids=[2]).ops
    expect(page.locator("#headline h3")).to_have_text(f"With {change.flags}")
    expect_predicted(page, op)
    command = page.locator("#headline .command code").text_content()
    assert repeated(cli, command)["predicted_cycles"] == op.predicted_cycles


def test_a_link_lists_only_the_flows_that_are_active(page, view, tmp_path):
    # Both write to one core. The first is silent in the middle, when the second writes.
    program = npe.Program("N150")
    program.kernel((0, 0)).write((2, 0), 8192).compute(48_000).write((2, 0), 8192).write_barrier()
    program.kernel((1, 0)).compute(24_300).write((2, 0), 8192).write_barrier()
    program.save(tmp_path / "turns.json")
    view(tmp_path / "turns.json", link="NOC0 (2,1) east")
    issuers = column(page, "flows", "Issued by")
    expect(issuers).to_have_text(["NCRISC (1,1)", "NCRISC (2,1)"])
    page.locator("#time").fill("24")
    expect(issuers).to_have_text(["NCRISC (2,1)"])
    page.locator("#time").fill("12")
    expect(page.locator("#flows")).to_contain_text("No data crosses it")


def test_a_wait_says_what_it_is_for_and_who_ends_it(page, view, tmp_path):
    program = npe.Program("N150")
    tiles = program.queue("tiles", slots=1)
    with program.kernel((0, 0), "NCRISC").zone("prepare") as kernel:
        kernel.compute(4000).push(tiles).compute(4000).signal("ready", (1, 0))
    program.kernel((0, 0), "BRISC").wait_front(tiles)
    program.kernel((1, 0), "BRISC").wait("ready")
    program.save(tmp_path / "waits.json")
    names = [(one.proc, one.x) for one in npe.analyze(tmp_path / "waits.json").ops[0].processors]
    view(tmp_path / "waits.json", procs="BRISC (*")
    stretch = page.locator("#stretch")
    click_at(page, f"{names.index(('BRISC', 1))}-predicted", 0.25)
    expect(stretch).to_contain_text("waits for data in queue tiles: 4,000 cycles, from 0 to 4,000")
    expect(stretch).to_contain_text("Ended by NCRISC (1,1), with its push to queue tiles")
    click_at(page, f"{names.index(('BRISC', 2))}-predicted", 0.25)
    expect(stretch).to_contain_text("waits for semaphore ready")
    press(page, "Go to what ended it")
    expect(stretch).to_contain_text("NCRISC (1,1), predicted, issues a write of a signal to (2,1)")
    expect(page.locator("#tracks .zones span")).to_have_text(["prepare"])


def test_the_pipeline_shows_who_finished_last_on_silicon(page, view, tmp_path):
    # Twenty large reads outlast the small one in the simulation, but not in the trace.
    records = [one for x, y in grid(4, 5) for one in reader((x + 1, y + 1), size=8000)]
    late = reader((8, 8), (5, 9), size=32)
    late[1]["timestamp"] += 100
    save(tmp_path / "run", records + late)
    (op,) = npe.analyze(tmp_path / "run").ops
    assert min(op.processors, key=lambda one: one.predicted_end).x == 8
    view(tmp_path / "run")
    last = page.locator("#tracks .processor", has_text="measured, last")
    expect(last).to_contain_text("NCRISC (8,8)")
    expect(page.locator("#pipeline-shown")).to_contain_text("12 of 21 processors")


def test_zooming_loads_true_stretches_in_place_of_shares(page, view, tmp_path):
    file = copier(tmp_path, rounds=5000)
    (op,) = npe.analyze(file).ops
    consumer = [one.proc for one in op.processors].index("BRISC")
    view(file)
    click_at(page, f"{consumer}-predicted", 0.5)
    waiting_pct = 100 * op.processors[consumer].waiting_cycles / op.predicted_cycles
    mixture = (
        rf"has \d+ short stretches \(0% issuing, ({waiting_pct:.0f}|{waiting_pct + 0.5:.0f})% wait"
    )
    expect(page.locator("#stretch")).to_contain_text(re.compile(mixture))

    box = page.locator(f"#row-{consumer}-predicted").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + 10, box["y"] + 5)
    page.mouse.up()
    expect_all_answers(page)
    expect(page.locator("#stretch")).not_to_contain_text("short stretches")
    page.locator("#tracks").focus()
    seen = []
    for _ in range(4):
        page.keyboard.press("ArrowRight")
        seen.append(page.locator("#stretch").text_content())
    assert sum("computes: 100 cycles" in text for text in seen) == 2
    assert sum("waits for data in queue tiles" in text for text in seen) == 2
    expect(page.locator("#tracks .zones span").first).to_have_text("fetch")


@pytest.mark.parametrize(("capture", "order"), [("line-4", [4, 0, 3, 7]), ("ring-4dev", None)])
def test_chips_show_their_times_and_bytes_in_the_order_of_their_links(
    page, view, data, capture, order
):
    run = data / "traces" / "t3k" / capture
    (op,) = npe.analyze(run).ops
    view(run)
    expect(column(page, "chips", "Measured (cycles)")).to_have_text(
        [f"{chip.measured_cycles:,}" for chip in op.chips]
    )
    for link in op.ethernet_links:
        arrow = page.locator(f'[data-name="{link.device}>{link.to_device}"]')
        expect(arrow).to_contain_text(re.compile(rf"{link.bytes / 1024:.1f} KiB(, )?0\.0+[1-9]"))
    shapes = page.locator("#system-view :is(.chip rect, .ethernet path, .ethernet text)")
    boxes = shapes.evaluate_all("all => all.map((one) => one.getBoundingClientRect().toJSON())")
    for index, a in enumerate(boxes):
        for b in boxes[:index]:
            is_beside = a["right"] < b["left"] or b["right"] < a["left"]
            assert is_beside or a["bottom"] < b["top"] or b["bottom"] < a["top"]
    if order:
        lefts = [page.locator(f"#chip-{chip}").bounding_box()["x"] for chip in order]
        assert lefts == sorted(lefts)

    briefest = min(op.chips, key=lambda chip: chip.measured_cycles)
    page.locator("#chip-filter").select_option(str(briefest.device))
    expect(column(page, "ops", "Total (µs)")).to_have_text(
        [f"{briefest.measured_cycles / 1000:.2f}"]
    )


def test_ops_sort_by_time_lost_and_to_gain_and_filter_by_pattern(page, view, tmp_path):
    run = tmp_path / "run"
    save(run, [*zone("NCRISC-KERNEL", 0, 90_000), *reader()[2:]], "MatmulLong", 1)
    for op_id, name, program in [
        (2, "MatmulCrowded", dram_readers(grid(4, 4), 16, 4096, noc=1)),
        (3, "Waiting", dram_readers([(0, 0)], 100, 512, batch=1)),
    ]:
        program.save_trace(run, op_id)
        (file,) = run.glob("*_Read_*")
        file.rename(file.with_name(file.name.replace("Read", name)))
    view(run)
    names = column(page, "ops", "Op")
    expect(names.first).to_have_text("MatmulLong")
    press(page.locator("#ops"), "To gain (µs)")
    expect(names).to_have_text(["Waiting", "MatmulCrowded", "MatmulLong"])
    press(page.locator("#ops"), "Lost (µs)")
    expect(names.first).to_have_text("MatmulCrowded")
    page.locator("#filter").press_sequentially("matmul*")
    expect(names).to_have_text(["MatmulCrowded", "MatmulLong"])

    best = npe.OpSet(run).plan().to_dict()["ops"][0]
    page.locator("#plan tbody tr").first.click()
    expect(page.locator("#op h2")).to_have_text("Waiting #3")
    expect(page.locator("#headline h3")).to_have_text(f"With {best['flags']}")


def test_the_comparison_gives_differences_and_opens_ops(page, view, runs):
    view(runs, run="first", baseline="second")
    first, second = (npe.analyze(runs / name).ops[0].time_us for name in ("first", "second"))
    expect(column(page, "comparison", "Difference (µs)")).to_have_text(
        [f"{first - second:+.2f}", "0.00"]
    )
    expect(page.locator("#comparison code")).to_have_text(f"npe diff {runs}/second {runs}/first")
    page.locator("#comparison tbody tr").last.click()
    expect(page.locator("#op h2")).to_contain_text(HOSTILE)


def test_a_load_shows_progress_runs_once_and_can_be_cancelled(page, view, runs, slow_loads):
    server = view(runs, run="slow")
    expect(page.locator("#run")).to_contain_text("Analysing slow: 50%")
    other_tab = page.context.new_page()
    other_tab.goto(f"http://127.0.0.1:{server.port}/#run=slow")
    expect(other_tab.locator("#run")).to_contain_text("Analysing slow: 50%")
    other_tab.close()
    assert (slow_loads.started, slow_loads.given_up.is_set()) == (1, False)
    press(page, "Cancel")
    expect(page.locator("#run")).to_contain_text("slow: cancelled")
    assert slow_loads.given_up.wait(30)
    assert slow_loads.started == 1
    slow_loads.may_end.set()
    press(page, "Try again")
    expect(page.locator("#op h2")).to_have_text("Read #2")


def test_opening_an_op_again_simulates_nothing(page, view, runs, monkeypatch):
    def open_both_ops():
        for names in (column(page, "ops", "Op").last, column(page, "ops", "Op").first):
            names.click()
            expect_all_answers(page)
            expect(page.locator("[role=alert]:not(:empty)")).to_have_count(0)

    view(runs)
    open_both_ops()
    for owner, name in [(npe, "simulate"), (npe.Run, "findings"), (npe.OpSet, "analyze")]:
        monkeypatch.delattr(owner, name)
    page.reload()
    open_both_ops()


def test_an_op_of_a_report_shows_its_tensors_and_takes_their_whatifs(page, view, tmp_path):
    report = write_report(tmp_path / "model", [row(1), row(2, "Conv3d", 60_000)])
    plan = HeldAnswers(page, "/plan")
    view(tmp_path / "model")
    bound_by = column(page, "ops", "Bound by").first
    expect(bound_by).to_have_text("no model")
    plan.release()
    expect(column(page, "ops", "To gain (µs)").first).to_have_text("\N{EN DASH}")
    expect(bound_by).to_have_text("no model")
    expect(column(page, "tensors", "Shape").first).to_contain_text(re.compile("1024 . 1024"))
    advice = npe.analyze(report, findings=True).ops[0].findings.advice[0]
    advised = page.locator("#advice li").first
    expect(advised).to_contain_text("({:.2f} to {:.2f})".format(*advice.speedup_range))
    changed = npe.OpSet(report).ops[0].op.changed(advice.change)
    assert advised.locator(".new code").text_content() == changed.code
    page.locator("#change-dtype").select_option(label="bfloat8_b")
    press(page, "Simulate")
    expect(column(page, "tensors", "Data type")).to_have_text(["bfloat8_b"] * 2)
    expect_predicted(page, npe.whatif(report, npe.Change(dtype="bfloat8_b")).ops[0])


def test_an_answer_that_arrives_during_a_click_does_not_swallow_it(page, view, runs):
    plan = HeldAnswers(page, "/plan")
    view(runs)
    expect(page.locator("#advice li").first).to_be_visible()
    column(page, "ops", "Op").last.hover()
    page.mouse.down()
    with page.expect_response(lambda reply: "/plan" in reply.url and reply.status == 200):
        plan.release()
    with page.expect_response(re.compile(STAMPS)):  # By then the page has taken the plan in.
        pass
    page.mouse.up()
    expect(page.locator("#op h2")).to_contain_text(HOSTILE)
    expect(page.locator("#plan table")).to_be_visible()


def test_a_late_list_of_runs_still_gives_the_devices_and_the_runs_name(page, view, runs):
    listing = HeldAnswers(page, r"/api/runs\?")
    view(runs / "first", run=".", baseline=".")
    for _ in range(2):  # Time enough for all that does not wait for the list.
        page.wait_for_event("response", lambda reply: STAMPS in reply.url)
    listing.release()
    expect(page.locator("#change-to_device")).to_contain_text("P150")
    expect(page.locator("#comparison h3")).to_have_text("Against the baseline first")


def test_a_late_stamp_does_not_bring_older_files_back(page, view, tmp_path):
    dram_readers(grid(2, 2), 4, 4096).save_trace(tmp_path, 1)
    view(tmp_path)
    expect_all_answers(page)
    held = []
    page.route(re.compile(STAMPS), lambda route: held.append((route, route.fetch())), times=1)
    while not held:
        page.wait_for_timeout(50)
    dram_readers(grid(2, 2), 32, 4096).save_trace(tmp_path, 1)
    with page.expect_response(lambda reply: reply.status == 409):
        page.locator("#procs").fill("*")
    # While the older answer is under way, a newer one could overtake it.
    with pytest.raises(PlaywrightTimeoutError):
        page.wait_for_event("response", lambda reply: STAMPS in reply.url, timeout=1000)
    route, older = held[0]
    route.fulfill(response=older)
    expect_predicted(page, npe.analyze(tmp_path).ops[0])


def test_the_page_fits_400_pixels_and_has_a_dark_theme(page, view, runs):
    page.set_viewport_size({"width": 400, "height": 800})
    page.emulate_media(color_scheme="dark")
    view(runs, baseline="second")
    expect_charts(page)
    expect_all_answers(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    assert column(page, "ops", "Op").last.bounding_box()["height"] < 40  # One line.
    expect(page.locator("#ops")).to_have_css("background-color", "rgb(27, 34, 44)")
    expect(page.locator(".xtick text").first).to_have_css("fill", "rgb(227, 232, 239)")
    page.locator("#theme").select_option("light")
    expect(page.locator("#ops")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_ops_chips_and_links_are_reached_by_keyboard(page, view, runs):
    def tab_to(selector):
        expect_all_answers(page)
        for _ in range(100):
            page.keyboard.press("Tab")
            if page.evaluate("(one) => document.activeElement.matches(one)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    view(runs)
    tab_to("#ops tbody tr")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    tab_to("#chip-1")
    page.keyboard.press("Enter")
    expect(page.locator("#when")).to_contain_text("chip 1")
    expect(page.locator("#chip-1")).to_be_focused()
    tab_to("#links tbody tr")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    chosen = page.locator("#links tr:focus td").first.text_content()
    expect(page.locator("#flows .verdict")).to_contain_text(f"{chosen}:")
    expect(page).to_have_url(re.compile(r"link=chip\+1"))


def test_errors_name_their_cause(page, view, runs):
    (runs / "second" / "ops_perf_results_old.csv").symlink_to("nowhere.csv")
    server = view(runs)
    press(page, "Simulate")
    expect(page.locator("#slip")).to_contain_text("Nothing would change")
    expect(page.locator("#gain")).to_have_count(0)
    page.locator("#change-constants").fill("hop_cycles")
    press(page, "Simulate")
    expect(page.locator("#slip")).to_contain_text("Constants: 'hop_cycles' is not NAME=NUMBER")
    page.locator("#runs").select_option("second")
    expect(page.locator("#run")).to_contain_text(
        re.compile(r"cannot read \S*ops_perf_results_old.csv: No such file")
    )
    server.shutdown()
    server.server_close()
    expect(page.locator("#status")).to_contain_text("Is npe view still running")
