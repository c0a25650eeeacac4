"""Writes figures into docs/benchmarks.md, and draws the chart of performance.md from them."""

import re

import chart
from support import TOP

PAGE = TOP / "docs/benchmarks.md"
CHARTED_PARTS = "calls", "batches", "sync"


def find_table(text: str, part: str) -> re.Match:
    """The lines below the heading of the table that follows the comment <!-- part -->."""
    return re.search(rf"<!-- {part} -->\n+\|.*\n\|.*\n(?P<lines>(\|.*\n)*)", text)


def cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")[1:-1]]


def update(part: str, new_line: str) -> None:
    """The line replaces the one with the same first two cells, so a part can be run in pieces."""
    text = PAGE.read_text()
    table = find_table(text, part)
    merged = {tuple(cells(line)[:2]): line for line in [*table["lines"].splitlines(), new_line]}
    text = (text[:table.start("lines")] + "".join(f"{line}\n" for line in merged.values())
            + text[table.end("lines"):])
    PAGE.write_text(text)

    rows = [cells(line) for name in CHARTED_PARTS
            for line in find_table(text, name)["lines"].splitlines()]
    # A later peer replaces an earlier one.
    bars = {work: float(ratio.split("**")[1]) for wanted in ("ON CONFLICT", "DELETE, MERGE")
            for work, peer, _, _, ratio, _ in rows if peer.endswith(wanted)}
    title = "Rows a second, relative to ON CONFLICT, or for a whole table to DELETE and MERGE"
    PAGE.with_name("performance.svg").write_text(chart.draw(list(bars.items()), title))
