"""Files as libnpe finds, reads and writes them: whole or not at all, and with its own errors."""

from ._core import find_report
from ._runs.run_files import input_files, referred_files
from ._support.files import is_saved_result, read_text, to_json, write_csv, write_file

__all__ = [
    "find_report",
    "input_files",
    "is_saved_result",
    "read_text",
    "referred_files",
    "to_json",
    "write_csv",
    "write_file",
]
