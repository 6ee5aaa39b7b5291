"""Runs another process under libnpe's hook, and makes a graph of what it launched."""

from ._capture.clusters import mocked_system
from ._capture.graph import GraphBuilder, graph_text
from ._capture.mock import mock_environment, with_hook
from ._planning.applying import script_edits

__all__ = [
    "GraphBuilder",
    "graph_text",
    "mock_environment",
    "mocked_system",
    "script_edits",
    "with_hook",
]
