"""The README's plot: a pair of bars for each row that has a label for it."""

from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from .figures import Figure, Row, rounded

NAMESPACE = "http://www.w3.org/2000/svg"
WIDTH, MARGIN = 760, 16
BARS_LEFT, BARS_WIDTH = 220, 440
BAR, PAIR, HEADING = 14, 40, 34
# The page's own theme is not known to an image, so it brings its background along.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-weight: 600 }
.ground { fill: #fff } .ours { fill: #0969da } .beside { fill: #afb8c1 } line { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } line { stroke: #e6edf3 }
  .ground { fill: #0d1117 } .ours { fill: #4493f8 } .beside { fill: #59636e }
}
"""


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(words)}</text>'


def _box(x: float, y: float, width: float, kind: str) -> str:
    return f'<rect class="{kind}" x="{x}" y="{y}" width="{width:.1f}" height="{BAR}" rx="2"/>'


def _bar(y: int, figure: Figure, kind: str, longest: float) -> Iterator[str]:
    least, median, most = (
        BARS_LEFT + BARS_WIDTH * value / longest
        for value in (figure.values[0], figure.median, figure.values[-1])
    )
    yield _box(BARS_LEFT, y, max(median - BARS_LEFT, 1), kind)
    yield f'<line x1="{least:.1f}" x2="{most:.1f}" y1="{y + BAR // 2}" y2="{y + BAR // 2}"/>'
    yield _text(most + 6, y + BAR - 2, f"{rounded(figure.median)} {figure.unit}")


def _panel(top: int, title: str, beside: str, rows: Sequence[Row]) -> Iterator[str]:
    """Rows of one unit share a scale."""
    yield _text(MARGIN, top + BAR - 2, title, ' class="title"')
    for x, kind, name in ((BARS_LEFT, "ours", "ebpfprof"), (BARS_LEFT + 100, "beside", beside)):
        yield _box(x, top, BAR, kind)
        yield _text(x + BAR + 6, top + BAR - 2, name)
    figures = [figure for row in rows for figure in (row.ours, row.beside) if figure]
    for number, row in enumerate(rows):
        assert row.beside
        y = top + HEADING + number * PAIR
        longest = max(figure.values[-1] for figure in figures if figure.unit == row.ours.unit)
        yield _text(BARS_LEFT - 10, y + BAR + 5, row.plot_label, ' text-anchor="end"')
        yield from _bar(y, row.ours, "ours", longest)
        yield from _bar(y + BAR + 2, row.beside, "beside", longest)


def draw(rows: Sequence[Row]) -> str:
    plotted = [row for row in rows if row.plot_label]
    panels = [
        (
            "Kernel time a sample",
            "a bare frame-pointer walk",
            [row for row in plotted if row.ours.unit == "µs"],
        ),
        (
            "Without frame pointers",
            "perf with --call-graph dwarf",
            [row for row in plotted if row.ours.unit != "µs"],
        ),
    ]
    parts: list[str] = []
    top = MARGIN
    for title, beside, its_rows in panels:
        parts += _panel(top, title, beside, its_rows)
        top += HEADING + len(its_rows) * PAIR + MARGIN
    parts.append(_text(MARGIN, top, "Shorter is better. Bars are medians; lines span all runs."))
    height = top + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="{NAMESPACE}" width="{WIDTH}" viewBox="0 0 {WIDTH} {height}">',
            "<title>What ebpfprof costs, beside frame pointers and perf</title>",
            f"<style>{STYLE}</style>",
            f'<rect class="ground" width="{WIDTH}" height="{height}" rx="6"/>',
            *parts,
            "</svg>\n",
        ]
    )
