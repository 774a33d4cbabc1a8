"""The chart of the headline figures, as SVG."""

from collections.abc import Iterator
from html import escape

from .headline import RATE, Bars, Comparison, compared
from .results import Results

COLUMNS = 2
PANEL_WIDTH = 420
NAME_WIDTH = 108
BAR_WIDTH = 180
LINE_HEIGHT = 21
PANEL_GAP = 22
# Middle tones on no background, which read on light and dark pages alike.
STYLE = (
    "text{font:13px system-ui,sans-serif;fill:#737d89}rect{fill:#737d89;opacity:.55}"
    ".title,.ours text{font-weight:600}.ours *{fill:#2f7fe0;opacity:1}"
)


def panel(comparison: Comparison, bars: Bars) -> Iterator[str]:
    yield f'<text class="title" y="14">{escape(comparison.title)}</text>'
    hint = "longer is better" if comparison.figure == RATE else "median; shorter is better"
    yield f'<text y="30" style="font-size:11px">{hint}</text>'
    longest = max(value for _, value in bars)
    for index, (name, value) in enumerate(bars):
        width = max(BAR_WIDTH * value / longest, 1)
        ours = ' class="ours"' if index == 0 else ""
        yield (
            f'<g{ours} transform="translate(0 {(index + 2) * LINE_HEIGHT - 4})">'
            f'<text y="12">{escape(name)}</text>'
            f'<rect x="{NAME_WIDTH}" width="{width:.1f}" height="15"/>'
            f'<text x="{NAME_WIDTH + width + 6:.0f}" y="12">{comparison.show(value)}</text></g>'
        )


def draw(results: Results) -> str:
    panels, lines, top = list(compared(results)), [], 0
    for start in range(0, len(panels), COLUMNS):
        row = panels[start : start + COLUMNS]
        for column, (comparison, bars) in enumerate(row):
            place = f'<g transform="translate({column * PANEL_WIDTH} {top})">'
            lines += [place, *panel(comparison, bars), "</g>"]
        top += (max(len(bars) for _, bars in row) + 2) * LINE_HEIGHT + PANEL_GAP
    size = (
        f'width="{COLUMNS * PANEL_WIDTH}" viewBox="0 0 {COLUMNS * PANEL_WIDTH} {top - PANEL_GAP}"'
    )
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">'
    title = "<title>ticktable beside its peers</title>"
    return "\n".join([head, title, f"<style>{STYLE}</style>", *lines, "</svg>\n"])
