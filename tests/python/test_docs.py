"""The manual's examples run, and its lists are whole."""

import json
import re

import npe
import pytest
from helpers import ROOT, matmul, only_op
from npe._devices import describe

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["python.md", "programs.md", "network.md"])
def test_python_examples(command, tmp_path, page):
    matmul().save_trace(tmp_path / "build" / "sample")
    assert command("python", "-c", "\n".join(blocks(page, "python"))).stdout


@pytest.mark.parametrize("page", ["whatif.md", "runs.md", "network.md", "benchmarks.md"])
def test_command_examples(cli, tmp_path, page):
    matmul().save_trace(tmp_path / "run")
    for line in "".join(blocks(page, "sh")).splitlines():
        assert cli(*line.split()[1:]).stdout


def test_op_examples(command, cli, tmp_path):
    readme = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert "ttnn." in command("python", "-c", "\n".join(readme + blocks("ops.md", "python"))).stdout
    for line in "".join(blocks("ops.md", "sh")).splitlines():
        assert cli(*line.split()[1:]).stdout
    (tmp_path / "op.json").write_text(blocks("ops.md", "json")[0])
    assert only_op(tmp_path / "op.json").chips[0].dram_bytes == 256 * 1088


def test_file_examples(tmp_path):
    (tmp_path / "program.json").write_text(blocks("programs.md", "json")[0])
    (tmp_path / "toy.json").write_text(blocks("devices.md", "json")[0])
    op = only_op(tmp_path / "program.json", device=tmp_path / "toy.json")
    assert (op.device, [channel.read_bytes for channel in op.dram_channels]) == (
        "toy",
        [8192, 8192],
    )


def test_links_lead_to_a_page_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                page.name,
                anchor,
            )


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
    assert len(codes) > 15
    assert [code for code in codes if f"`{code}`" not in warnings] == []


def test_every_public_name_exists():
    assert all(getattr(npe, name) is not None for name in npe.__all__)
