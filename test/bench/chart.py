"""Draws ratios as bars, in SVG."""

from collections.abc import Sequence
from html import escape

from comparison import Comparison

LABEL_WIDTH, BAR_WIDTH, LINE = 300, 360, 24


def draw(comparisons: Sequence[Comparison], title: str) -> str:
    unit = BAR_WIDTH / max(1.0, *(comparison.ratio for comparison in comparisons))
    width, height = LABEL_WIDTH + BAR_WIDTH + 60, LINE * (len(comparisons) + 3)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             'font-family="sans-serif" font-size="13">',
             '<rect width="100%" height="100%" fill="white"/>',
             f'<text x="10" y="20" font-weight="bold">{escape(title)}</text>']

    for number, comparison in enumerate(comparisons):
        top, length = LINE * (number + 1.5), comparison.ratio * unit
        parts += [
            f'<text x="{LABEL_WIDTH - 8}" y="{top + 14}" text-anchor="end">'
            f'{escape(comparison.work)}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.0f}" height="18" fill="#336791"/>',
            f'<text x="{LABEL_WIDTH + 6}" y="{top + 14}" fill="white">'
            f'{comparison.ratio:.2f}</text>']

    even = round(LABEL_WIDTH + unit)
    parts += [f'<path d="M{even} {LINE + 6}V{height - LINE - 8}" stroke="#c04000"/>',
              f'<text x="{even}" y="{height - 14}" text-anchor="middle" fill="#c04000">'
              'as fast</text>', '</svg>\n']
    return "\n".join(parts)
