"""What the page once got wrong. test_page_server.py has the token that keeps other users out, and
test_page_run.py the Chip filter of the eight-chip report."""

import json
import re

import npe
import pytest
from helpers import dram_readers, grid, matmul
from page_helpers import (
    column,
    expect_all_answers,
    expect_predicted,
    figures_of,
    leave_out,
    press,
    rows_of,
    save_run,
    us,
)
from playwright.sync_api import expect
from test_modelled_reports import row, write_report

pytest_plugins = ["page_fixtures"]

SEARCHES = "part=advice|/plan"
DASH, TIMES = "\N{EN DASH}", "\N{MULTIPLICATION SIGN}"


def relus(folder, *groups):
    """A report with so many calls, of such a width and such a time, for each group."""
    calls = [(width, time_ns) for count, width, time_ns in groups for _ in range(count)]
    rows = [row(i, width=width, nanoseconds=ns) for i, (width, ns) in enumerate(calls, 1)]
    return write_report(folder, rows)


def simulate(page, **texts):
    for name, text in texts.items():
        page.locator(f"#change-{name}").fill(text)
    page.locator("#simulate").click()


def test_the_printed_config_can_be_typed_and_a_whatif_shows_its_code(page, view, tmp_path):
    op = npe.Op(npe.ops.matmul([256, 256], [256, 256]).to_dict())
    op.save(tmp_path / "usual" / "op.json")
    npe.ops.minimal_matmul([256, 256], [256, 256]).save(tmp_path / "minimal" / "op.json")
    leave_out(page, SEARCHES)
    view(tmp_path, run="usual")
    printed = page.locator("#config").text_content()
    assert {"grid=8x8", "mcast_in0=false"} < set(printed.split())
    simulate(page, config=printed)
    expect(page.locator("#gain")).to_contain_text(f"1.00{TIMES}")

    simulate(page, config=f"grid=4{TIMES}8 per_core_n=2 transpose_mcast=false", memories="out=l1")
    config = {"grid_x": 4, "grid_y": 8, "per_core_n": 2, "transpose_mcast": 0}
    changed = op.changed(npe.Change(config_kind="2d", config=config, memories={"out": "l1"}))
    expect_predicted(page, changed.simulate())
    assert page.locator("#tensors .old code").text_content() == op.code
    assert page.locator("#tensors .new code").text_content() == changed.code
    marked = {line.strip() for line in page.locator("#tensors .new .marked").all_text_contents()}
    assert marked == {line.strip() for line in {*changed.code.split("\n")} - {*op.code.split("\n")}}
    assert {"per_core_N=2,", "memory_config = ttnn.L1_MEMORY_CONFIG"} < marked

    page.locator("#runs").select_option("minimal")
    expect(page.locator("#config")).to_contain_text("kind=minimal")
    simulate(page, config="per_core_n=3")
    expect(page.locator("#views")).to_contain_text(
        "no per_core_m or per_core_n, since its grid sets"
    )


def test_a_reports_op_says_how_many_calls_it_is_and_agrees_with_its_row(page, view, tmp_path):
    report = relus(tmp_path, (1, 512, 14_000), (96, 256, 7_000), (2, 32, 3000))
    leave_out(page, SEARCHES)
    view(report, group="kind", op="none")
    column(page, "ops", "Op").click()
    expect(page.locator("#execution option")).to_have_text(
        [
            f"Unary relu [1024x256]: 96 calls of {us(7000)}, {us(96 * 7000)} in all",
            f"Unary relu [1024x512]: {us(14_000)}",
            f"Unary relu [1024x32]: 2 calls of {us(3000)}, {us(6000)} in all",
        ]
    )
    expect(page.locator("#op h2")).to_have_text("Unary relu [1024x256]")
    expect(page.locator("#headline")).to_contain_text("is of one call. The run makes 96")

    page.locator("#group").select_option("op")
    listed, own = rows_of(page, "ops")[0], figures_of(page.locator("#headline"))
    (op,) = npe.analyze(report).longest(1)
    lost_ns = op.predicted_cycles - op.congestion_free_cycles  # At 1 GHz.
    assert abs(op.error_pct) > 5  # So the two times would give other figures.
    assert own["Measured"][0] == "7,000 cycles"
    assert own["Lost to congestion"][1] == f"{us(lost_ns)}; {us(96 * lost_ns)} in the run"
    assert listed["Lost (µs)"] == f"{96 * lost_ns / 1000:,.2f}"
    assert listed["DRAM (% of peak)"] == f"{op.facts.dram_pct:.1f}"
    assert own["DRAM"] == [f"{op.facts.dram_pct:.1f}% of peak", "over the measured time"]
    page.locator("#speed-of-light").scroll_into_view_if_needed()
    expect(page.locator("#speed-of-light .bartext").nth(1)).to_have_text(
        f"{op.facts.dram_pct:.0f}%"
    )
    expect(page.locator("#memory")).to_contain_text("over the measured 7,000 cycles")


def test_a_plans_entry_shows_its_code_and_conversions_at_800_pixels(page, view, tmp_path):
    report = relus(tmp_path, (6, 1024, 24_000))
    entry = next(one for one in npe.plan(report).ops if one.conversion_ns)
    conversions = f"Its gain already counts {us(entry.conversion_ns, 1)} of conversions."
    leave_out(page, "part=advice")
    page.set_viewport_size({"width": 800, "height": 800})
    view(report)
    shown = page.locator("#plan tbody", has_text=conversions).first
    for step in entry.steps:
        box = shown.get_by_text(step, exact=True).bounding_box()
        assert 0 < box["x"] < box["x"] + box["width"] < 800
    shown.locator("details").evaluate("(one) => (one.open = true)")
    assert shown.locator(".new code").text_content().strip() == entry.code.strip()
    assert "DRAM_MEMORY_CONFIG" in shown.locator(".old .marked").first.text_content()
    assert page.evaluate("document.documentElement.scrollWidth") == 800
    shown.locator("b").click()
    expect(page.locator("#op-entries")).to_contain_text(conversions)
    expect(page.locator("#op-entries")).to_contain_text("the op alone, without its conversions")


def test_an_overwritten_report_keeps_its_op_and_the_notice_is_in_view(page, view, tmp_path):
    groups = [(1, 128, 4000), (1, 64, 3000), (1, 32, 2000)]
    report = relus(tmp_path, *groups)
    leave_out(page, SEARCHES)
    view(report)
    column(page, "ops", "Op").nth(1).click()
    page.locator("#change-swap_noc").check()
    simulate(page)
    expect(page.locator("#gain")).to_be_visible()
    relus(tmp_path, *groups[1:])
    expect(page.locator("#status .problem")).to_be_in_viewport(ratio=1)
    expect(column(page, "ops", "Op")).to_have_count(2)
    expect(page.locator("#op h2")).to_have_text("Unary relu [1024x64]")
    expect(page.locator("#headline h3")).to_have_text("With --swap-noc")
    relus(tmp_path, groups[0], groups[2])
    expect(page.locator("#op")).to_have_text(re.compile("^This run has no op"))


def test_fewer_calls_are_no_faster_op_and_a_large_gain_comes_first(page, view, tmp_path):
    relus(tmp_path / "before", (1, 32, 2000), (8, 64, 3000), (1, 128, 40_000))
    relus(tmp_path / "after", (1, 32, 2500), (4, 64, 3000), (1, 128, 10_000))
    leave_out(page, "/ops/|/plan")
    view(tmp_path, run="after/ops_perf_results.csv", baseline="before/ops_perf_results.csv")
    keys = ("Calls", "Difference (µs)", f"Speed-up of a call ({TIMES})", "Status")
    assert [[one[key] for key in keys] for one in rows_of(page, "comparison")] == [
        ["1", "-30.00", "4.00", "paired"],
        ["8 \N{RIGHTWARDS ARROW} 4", "-12.00", "1.00", "paired, with fewer calls"],
        ["1", "+0.50", "0.80", "paired"],
    ]


def test_a_wait_on_a_circular_buffer_leads_to_its_end_and_a_reload_stays(page, view, tmp_path):
    matmul().save_trace(tmp_path)
    ops = npe.OpSet(tmp_path)
    run = ops.run()
    processors = run.statistics().processors
    rows = json.loads(run.page_data(pipeline=([*range(len(processors))], 0, 0, 10_000)))

    def waits_for_buffers():
        for own in rows["rows"]:
            start = own["predicted"]["start"]
            for cycles, kind, *more in own["predicted"]["stretches"]:
                if kind == 1 and len(more) == 4 and "queue" in rows["labels"][more[0]]:
                    yield own["processor"], start, cycles, *more[1:]
                start += cycles

    waiter, start, cycles, ender, call, cycle = max(waits_for_buffers(), key=lambda wait: wait[2])
    leave_out(page, SEARCHES)
    page.set_viewport_size({"width": 1366, "height": 600})
    # The span ends before the wait does, and the rows of all processors need scrolling.
    view(
        tmp_path,
        procs="*",
        span=f"{start}-{start + cycles // 2}",
        at=f"{start}-row-{waiter}-predicted",
    )
    stretch = page.locator("#stretch")
    expect(stretch).to_contain_text(f"{cycles:,} cycles, from {start:,}")
    expect_all_answers(page)
    press(page, "Go to what ended it")
    own = processors[ender]
    ending = f"{own.proc} ({own.x},{own.y}) ends the wait with its {rows['labels'][call]}"
    expect(stretch).to_contain_text(f"{ending}, made at cycle {cycle:,}.")
    expect_all_answers(page)
    cursor = page.locator(f"#row-{ender}-predicted #cursor")
    expect(cursor).to_be_in_viewport()

    page.wait_for_function("history.state.id === 'pipeline'")
    top = page.locator("#pipeline").bounding_box()["y"]
    page.reload()
    expect(stretch).to_contain_text(ending)
    expect_all_answers(page)
    assert page.locator("#pipeline").bounding_box()["y"] == pytest.approx(top, abs=2)
    page.go_back()
    expect(stretch).to_contain_text(f"{cycles:,} cycles, from {start:,}")


def test_an_op_that_was_not_searched_has_no_gain_in_the_mailed_file(cli, page, tmp_path):
    dram_readers([(0, 0)], 100, 512, batch=1).save_trace(tmp_path / "run", 1)
    dram_readers([(0, 0)], 50, 512, batch=1).save_trace(tmp_path / "run", 2)
    cli("analyze", "run", "--top", 1, "--html", "report.html")
    page.goto((tmp_path / "report.html").as_uri() + "#group=op")
    (entry,) = npe.plan(tmp_path / "run", most_ops=1).ops
    expect(column(page, "ops", "To gain (µs)")).to_have_text([f"{entry.gain_ns / 1000:.2f}", DASH])
    expect(page.locator("#ops")).to_contain_text(
        "or did not search it. It searched the 1 longest of 2"
    )


def test_a_sampled_ops_captions_name_the_sample(page, view, tmp_path):
    op = npe.ops.relu([8192, 8192])
    op.save(tmp_path / "op.json")
    run = npe.simulate(op.freeze())
    cycles = json.loads(run.page_data())["cycles"]
    assert 2 * cycles < run.predicted_cycles
    leave_out(page, SEARCHES)
    view(tmp_path)
    sample = f"a sample of {cycles:,} cycles, and the whole op is predicted to take "
    for panel in ("heat-map", "pipeline", "memory"):
        expect(page.locator(f"#{panel}")).to_contain_text(f"{sample}{run.predicted_cycles:,}")
    expect(page.locator("#when")).to_have_text(
        f"the op's {run.predicted_cycles:,} predicted cycles"
    )
    expect(page.locator("#flows")).to_contain_text("for the whole sample")
    page.locator("#time").press("End")
    expect(page.locator("#when")).to_contain_text(f"to {cycles:,} of the sample")


def test_light_loads_show_and_each_chip_is_judged_over_its_own_time(page, view, data):
    run = data / "traces" / "t3k" / "ring-4dev"
    (op,) = npe.analyze(run).ops
    links = [link for link in (*op.links, *op.nius) if link.device == 0]
    busiest_pct = max(link.util_pct for link in links)
    assert busiest_pct < 0.5
    leave_out(page, SEARCHES)
    view(run, map=0)
    shapes = page.locator("#maps .link")
    expect(shapes).to_have_count(len(links))
    styles = shapes.evaluate_all("(all) => all.map((one) => one.getAttribute('style'))")
    assert not any("idle" in style for style in styles)
    assert len(set(styles)) > 5
    expect(page.locator("#scale-top")).to_have_text(f"{busiest_pct:.2g}% used")
    own_time = f"chip 0's own {op.chips[0].active_cycles:,} predicted cycles"
    assert op.chips[0].active_cycles < op.predicted_cycles / 10
    expect(page.locator("#when")).to_have_text(own_time)
    expect(page.locator("#flows .verdict")).to_contain_text(f"over {own_time}")
    page.locator("#time").fill("0")
    expect(page.locator("#maps .link:not([style*=idle])").first).to_be_visible()

    press(page.locator("#findings"), op.bottleneck.where)
    expect(page.locator("#tracks .processor")).to_contain_text([op.bottleneck.where])
    expect(page.locator("#pipeline h3")).to_be_in_viewport()


def test_the_link_that_the_findings_name_is_open_and_can_be_clicked(page, view, tmp_path):
    # One core's writes fill a link for long. Two others contend for a link, and finish last.
    program = npe.Program("N150")
    program.kernel((0, 5)).write((3, 5), 200_000).write_barrier()
    for column_index in (0, 1):
        kernel = program.kernel((column_index, 0)).compute(3000)
        kernel.write((5 + column_index, 0), 80_000).write_barrier()
    program.save(tmp_path / "op.json")
    (op,) = npe.analyze(tmp_path).ops
    assert op.bottleneck.kind == "link"
    assert op.bottleneck.where != op.links[0].name
    leave_out(page, SEARCHES)
    view(tmp_path)
    opened = page.locator("#flows .verdict")
    expect(opened).to_contain_text(f"{op.bottleneck.where}:")
    page.locator("#links tbody tr").first.click()
    expect(opened).not_to_contain_text(f"{op.bottleneck.where}:")
    press(page.locator("#findings"), op.bottleneck.where)
    expect(opened).to_contain_text(f"{op.bottleneck.where}:")
    expect(page.locator("#heat-map h3")).to_be_in_viewport()


def test_a_selection_is_never_ignored_and_a_whatifs_warning_is_shown(page, view, tmp_path):
    dram_readers(grid(2, 2), 4, 2048).save_trace(tmp_path)
    leave_out(page, SEARCHES)
    view(tmp_path)
    simulate(page, cores="1,1:8,8", constants="hop_cycles=8")
    expect(page.locator("#slip")).to_contain_text(
        "'Cores' selects only for the changes under Transfers"
    )
    page.locator("#change-remap").select_option(label="transpose")
    simulate(page, constants="")
    expect(page.locator("#slip")).to_contain_text("would not narrow Remap")
    expect(page.locator("#gain")).to_have_count(0)

    page.locator("#change-remap").select_option(label=DASH)
    simulate(page, reads_in_flight="2")
    flags = "--core 1,1:8,8 --reads-in-flight 2"
    expect(page.locator("#headline h3")).to_have_text(f"With {flags}")
    expect(page.locator("#change-cores")).to_have_value("1,1:8,8")
    expect(page.locator("#steps")).to_contain_text("cores 1,1:8,8")
    (op,) = npe.whatif(tmp_path, npe.Change.from_flags(flags)).ops
    (warning,) = (one for one in op.warnings if one.code == "nothing-moved")
    expect(page.locator("#headline > .problem")).to_have_text(f"[{warning.code}] {warning.message}")


@pytest.mark.parametrize(
    "flags", ["--core 1,1", "--core 1,1:2,3 --core 3,1", "--core 2,1 --core 1,1:1,2 --core 5,5:7,5"]
)
def test_cores_are_written_as_the_rectangles_that_they_were_read_from(flags):
    assert npe.Change.from_flags(flags).flags == flags


def test_a_new_run_is_listed_unasked_and_opens_without_the_old_filter(page, view, runs):
    leave_out(page, "/ops/|/plan")
    view(runs, run="first", filter="nothing*")
    expect(page.locator("#ops")).to_contain_text("No op matches")
    save_run(runs / "third", noc=0)
    expect(page.locator("#runs option")).to_have_text(["first", "second", "third"])
    page.locator("#runs").select_option("third")
    expect(column(page, "ops", "Op")).to_have_count(2)
    expect(page.locator("#filter")).to_have_value("")
