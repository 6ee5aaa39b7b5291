"""The manual's examples run and print what it shows, and its lists are whole."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from dataclasses import fields
from pathlib import Path

import npe
import pytest
from helpers import ROOT, only_op
from npe._values.devices import describe
from npe_cli.commands import build_parser
from test_modelled_reports import row, write_report

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = Path(sys.executable).parent

# Commands that are only parsed, by a pattern that they hold, and why.
NOT_RUN = {
    r"^(sudo apt-get|cmake -S|tools/(test|setup|setup-ttnn)\.sh)": "installs or builds",
    r"^\. \.venv/bin/activate": "the examples have it on their path",
    r"^tools/demo\.sh": "installs; the `demo` fixture runs the rest of it",
    r"npe predict .*-- (python|pytest) ": "stands for the user's own Python, with ttnn",
    r"npe capture ": "needs a chip",
    r"npe view ": "serves until it is stopped",
    r"npe (calibrate|validate) my_measurements": "needs a card's measurements",
    r"python benchmarks/": "takes minutes, or needs tt-npe or BookSim",
}
# Blocks that quote a file which tests/install.sh builds and runs.
QUOTED_FROM = {"cpp": "*.cpp", "cmake": "CMakeLists.txt"}
# README's stand-ins for a user's own runs.
RUNS = ("generated/profiler", "main/profiler", "pr/profiler")
TTNN_PYTHON = "build/ttnn/bin/python"


def blocks(page):
    """Each with its language. A file's name after that is where the reader is told to save it."""
    fenced = re.findall(
        r"^( *)```([\w ./]*)\n(.*?)^\1```$", page.read_text(), re.DOTALL | re.MULTILINE
    )
    assert 2 * len(fenced) == page.read_text().count("```"), page.name
    return [(language, textwrap.dedent(text)) for _, language, text in fenced]


def commands(text):
    return text.replace("\\\n", " ").splitlines()


def shell(script, folder):
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        capture_output=True,
        text=True,
        cwd=folder,
        env=os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"},
    )
    assert done.returncode == 0, f"{script}\n{done.stderr}"
    return done.stdout


def check_flags(line):
    subprocess.run(["sh", "-n", "-c", line], check=True)
    for file in re.findall(r"\b(?:tools|benchmarks)/[\w.-]+", line):
        assert (ROOT / file).exists(), line
    program, *words = shlex.split(line, comments=True)
    if Path(program).name == "npe":
        build_parser(words[0]).parse_args(words)
    elif Path(program).name == "python":
        usage = shell(f"python {words[0]} --help", ROOT)
        assert {word for word in words if word.startswith("--")} <= {
            *re.findall(r"--[\w-]+", usage)
        }


def run_commands(text, folder):
    printed = ""
    for line in commands(text):
        if any(re.search(pattern, line) for pattern in NOT_RUN):
            check_flags(line)
        else:
            printed += shell(line, folder)
    return printed


def run_file(text, folder):
    file = folder / "example.json"
    file.write_text(text)
    if json.loads(text)["format"] == "npe-device":
        op = npe.bench("dram-all-from-all", device=file, bytes=2048)[0]
        assert op.bytes_per_cycle > 0
    else:
        assert only_op(file).transfer_bytes > 0


def is_quoted(text, files):
    def squeezed(code):
        return " ".join(code.split())

    sources = [squeezed(file.read_text()) for file in (ROOT / "examples" / "cpp").glob(files)]
    return any(all(squeezed(line) in source for line in text.splitlines()) for source in sources)


def is_shown(shown, printed):
    """A line of `...` stands for any lines, or none."""
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else re.escape(line) + r" *\n" for line in shown.splitlines()
    )
    return re.fullmatch(pattern, printed) is not None


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A clone after tools/demo.sh, with nothing to set up, and what the demo printed."""
    clone = tmp_path_factory.mktemp("clone")
    (clone / ".venv").symlink_to(PROGRAMS.parent)
    (clone / "examples").symlink_to(ROOT / "examples")
    (clone / "tools").mkdir()
    shutil.copy(ROOT / "tools" / "demo.sh", clone / "tools")
    (clone / "tools" / "setup.sh").write_text("#!/bin/sh\n")
    (clone / "tools" / "setup.sh").chmod(0o755)
    return clone, shell("tools/demo.sh", clone)


def test_the_demo_predicts_an_op_and_then_analyses_a_trace(demo):
    assert re.search("from ttnn's kernels.*Bound by.*waits simulated.*Bound by", demo[1], re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_examples(page, demo, tmp_path, monkeypatch, capsys, request):
    """A page's blocks run in order, in one folder and one Python namespace."""
    if page.name.startswith("tutorial"):  # It starts from a clone that is only set up.
        shutil.copytree(ROOT / "examples", tmp_path / "examples")
        (tmp_path / "build").mkdir()
    else:
        shutil.copytree(demo[0], tmp_path, symlinks=True, dirs_exist_ok=True)
        for run in RUNS:
            shutil.copytree(tmp_path / "build" / "sample", tmp_path / run)
        write_report(tmp_path, [row(1)])
        shutil.copy(ROOT / "examples" / "mlp.graph.json", tmp_path / "graph.json")
    if TTNN_PYTHON in page.read_text():
        (launcher := tmp_path / TTNN_PYTHON).parent.mkdir(parents=True)
        python = shlex.quote(str(request.getfixturevalue("ttnn_python")))
        launcher.write_text(f'#!/bin/sh\nexec {python} "$@"\n')
        launcher.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    names, printed = {}, ""
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
            printed = capsys.readouterr().out
        elif language == "py":  # It needs ttnn, so only libnpe's names in it are checked.
            compile(text, page.name, "exec")
            assert set(re.findall(r"\bnpe\.(\w+)", text)) <= set(npe.__all__)
        elif language == "sh":
            printed = run_commands(text, tmp_path)
        elif language == "text":
            assert is_shown(text, printed), f"{page.name} shows\n{text}\nbut it prints\n{printed}"
        elif language == "json":
            run_file(text, tmp_path)
        elif language.startswith("json "):
            (tmp_path / language.split()[1]).write_text(text)
        elif language in QUOTED_FROM:
            assert is_quoted(text, QUOTED_FROM[language]), text
        else:
            assert "►" in text, f"only a diagram may be a block that nothing checks:\n{text}"


def test_shown_output_must_match_line_by_line():
    assert is_shown("a\n...\nd\n...\n", "a\nb\nc\nd\n")
    assert not any(is_shown(shown, "a\nbc\n") for shown in ("a\n", "...\nb\n", "bc\n...\na\n"))


def test_each_exception_is_needed():
    texts = [text for page in PAGES for language, text in blocks(page) if language == "sh"]
    lines = [line for text in texts for line in commands(text)]
    assert [key for key in NOT_RUN if not any(re.search(key, line) for line in lines)] == []


def test_example_files_mean_what_the_pages_say(tmp_path):
    for page in ("programs", "devices", "ops"):
        (tmp_path / f"{page}.json").write_text(dict(blocks(ROOT / "docs" / f"{page}.md"))["json"])
    op = only_op(tmp_path / "programs.json", device=tmp_path / "devices.json")
    assert (op.device, [one.read_bytes for one in op.dram_channels]) == ("devices", [8192, 8192])
    assert only_op(tmp_path / "ops.json").chips[0].dram_bytes == 256 * 1088


def test_links_lead_to_a_page_and_a_heading():
    for page in PAGES:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in anchors, (page.name, anchor)


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_files_that_contributors_are_sent_to_exist():
    text = (ROOT / "docs" / "architecture.md").read_text()
    files = re.findall(r"`([\w/]+/\w+\.(?:[ch]pp|py|js|sh))`", text)
    tops = (ROOT, ROOT / "libnpe" / "src", ROOT / "libnpe" / "include")
    assert [file for file in files if not any((top / file).exists() for top in tops)] == []


def test_every_constant_and_warning_is_described():
    devices, warnings = (
        (ROOT / "docs" / f"{name}.md").read_text() for name in ("devices", "warnings")
    )
    assert [
        name
        for name in json.loads(describe("N150").config)["constants"]
        if f"`{name}`" not in devices
    ] == []
    sources = "".join(file.read_text() for file in (ROOT / "libnpe").rglob("*.cpp"))
    codes = set(re.findall(r'(?:warnings_?\.add|warn|warn_lost)\(\s*"([a-z-]+)"', sources))
    codes |= set(re.findall(r'(?:push_back\(|warnings = \{)\s*\{"([a-z]+-[a-z-]+)",', sources))
    assert {"zero-bytes", "not-changed", "rows-differ"} <= codes
    assert [code for code in codes if f"`{code}`" not in warnings] == []


def test_every_change_and_config_key_is_described():
    text = (ROOT / "docs" / "whatif.md").read_text()
    flags = [one.metadata["name"] or one.name.replace("_", "-") for one in fields(npe.Change)]
    assert [flag for flag in flags if not re.search(f"`--{flag}[ `]", text)] == []
    with pytest.raises(npe.InputError) as refusal:
        npe.ops.relu([32, 32]).changed(npe.Change(config={"?": 1}))
    keys = re.findall(r"\b\w+_\w+\b", str(refusal.value))
    assert "in0_block_w" in keys
    assert [key for key in keys if f"`{key}`" not in text] == []


def test_the_first_tutorial_quotes_its_script():
    quoted = dict(blocks(ROOT / "docs" / "tutorial-model.md"))["py"]
    lines = (ROOT / "examples" / "mlp.py").read_text().splitlines(keepends=True)
    assert quoted == textwrap.dedent("".join(lines[17:20]))


def test_no_page_sends_users_to_an_index_for_libnpe():
    assert [page for page in PAGES if re.search(r"pip install\W+libnpe", page.read_text())] == []


def test_every_public_name_exists():
    assert all(getattr(npe, name) is not None for name in npe.__all__)
