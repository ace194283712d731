"""The rows as Markdown, for the terminal and for docs/performance.md."""

import re
from collections.abc import Sequence
from pathlib import Path

from .figures import Row, Section, rounded
from .setting import BenchError

MARKED = re.compile(r"(<!-- make bench: begin -->\n).*(<!-- make bench: end -->)", re.DOTALL)


def _ratio(value: float) -> str:
    if value >= 10:
        return f"{value:.0f}×"
    return f"1/{1 / value:.1f}" if 0 < value <= 0.1 else f"{value:.2f}×"


def _cells(row: Row) -> list[str]:
    beside = f"{row.beside_name}: {row.beside}" if row.beside else ""
    if row.section is Section.ESTIMATE:
        return [row.what, str(row.ours)]
    cells = [row.what, str(row.ours), beside, _ratio(row.score) if row.beside else ""]
    if row.limit is None:
        return cells
    limit = _ratio(row.limit) if row.beside else f"{rounded(row.limit)} {row.ours.unit}"
    limit = re.sub(r"\.0+\b|(\.\d*[1-9])0+\b", r"\1", limit)
    return [*cells, f"≤ {limit}", "met" if row.met else "**missed**"]


def _table(rows: Sequence[Row], padded: bool) -> str:
    body = [_cells(row) for row in rows]
    head = ["what", "ebpfprof", "beside", "ratio", "target", ""][: max(map(len, body))]
    lines = [
        head,
        ["---"] * len(head),
        *(cells + [""] * (len(head) - len(cells)) for cells in body),
    ]
    widths = [max(map(len, column)) * padded for column in zip(*lines, strict=True)]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def render(rows: Sequence[Row], padded: bool = False) -> str:
    sections = {section: [row for row in rows if row.section is section] for section in Section}
    return "\n".join(
        f"### {section.value}\n\n{_table(its_rows, padded)}"
        for section, its_rows in sections.items()
        if its_rows
    )


def rewrite(page: Path, text: str) -> None:
    new, found = MARKED.subn(lambda match: f"{match[1]}{text}{match[2]}", page.read_text())
    if not found:
        raise BenchError(f"{page} has lost the two comments that mark the tables' place")
    page.write_text(new)
