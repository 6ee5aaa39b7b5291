"""Rules of the C++ source that no compiler checks."""

import re
from collections import Counter

from helpers import ROOT


def test_no_two_stages_have_a_type_of_one_name():
    """The linker would give both the same std::vector, whatever their sizes."""
    names = Counter()
    for file in (ROOT / "libnpe" / "src").rglob("*.?pp"):
        shared = re.sub(r"(?s)\nnamespace \{\n.*?\n\}  // namespace\n", "\n", file.read_text())
        names.update(
            re.findall(
                r"(?m)^(?:struct|class|enum class) (\w+)(?: final)?(?: : [^;]*?)? \{", shared
            )
        )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
