"""Prints figures as Markdown."""

from terminaltables3.github_table import GithubFlavoredMarkdownTable


def show(title: str, headers: list[str], rows: list[list[object]]) -> None:
    def text(cell: object) -> str:
        return "-" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell)

    cells = [[text(cell) for cell in row] for row in rows]
    table = GithubFlavoredMarkdownTable([headers, *cells]).table
    print(f"\n{title}\n\n{table}", flush=True)
