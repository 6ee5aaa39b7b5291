"""Rules of the C++ source that no compiler checks."""

import re

from helpers import ROOT

SOURCES = sorted((ROOT / "libnpe" / "src").rglob("*.?pp"))


def test_every_file_of_a_stage_is_in_its_namespace():
    """Otherwise two stages could have a type of one name, which the linker would confuse."""
    strays = []
    for file in SOURCES:
        stage = file.relative_to(ROOT / "libnpe" / "src").parts[0].replace("supp", "inline supp")
        text = re.sub(r"namespace \S+ \{\n(?:(?:class|struct) \w+;\n)+\}", "", file.read_text())
        opened = set(re.findall(r"(?m)^namespace (npe\b.*) \{$", text))
        # A .cpp may define what the public headers declare.
        allowed = rf"npe::detail::{stage}(::\w+)?" + ("|npe" if file.suffix == ".cpp" else "")
        if not opened or not all(re.fullmatch(allowed, name) for name in opened):
            strays.append(f"{file.parent.name}/{file.name}")
    assert len(SOURCES) > 100
    assert strays == []


def test_the_library_uses_no_whole_namespace():
    files = [*SOURCES, *(ROOT / "libnpe" / "include").rglob("*.hpp")]
    assert [file.name for file in files if "using namespace" in file.read_text()] == []
