"""Draws ratios as bars, in SVG."""

from collections.abc import Sequence
from html import escape

LABEL_WIDTH, BAR_WIDTH, LINE = 440, 300, 24


def draw(bars: Sequence[tuple[str, float]], title: str) -> str:
    unit = BAR_WIDTH / max([1.0, *(ratio for _, ratio in bars)])
    width, height = LABEL_WIDTH + BAR_WIDTH + 60, LINE * (len(bars) + 3)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             'font-family="sans-serif" font-size="13">',
             '<rect width="100%" height="100%" fill="white"/>',
             f'<text x="10" y="20" font-weight="bold">{escape(title)}</text>']

    for number, (label, ratio) in enumerate(bars):
        top, length = LINE * (number + 1.5), ratio * unit
        parts += [
            f'<text x="{LABEL_WIDTH - 8}" y="{top + 14}" text-anchor="end">'
            f'{escape(label)}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.0f}" height="18" fill="#336791"/>',
            f'<text x="{LABEL_WIDTH + max(length, unit) + 6:.0f}" y="{top + 14}">'
            f'{ratio:.2f}</text>']

    even = round(LABEL_WIDTH + unit)
    parts += [f'<path d="M{even} {LINE + 6}V{height - LINE - 8}" stroke="#c04000"/>',
              f'<text x="{even}" y="{height - 14}" text-anchor="middle" fill="#c04000">'
              'as fast</text>', '</svg>\n']
    return "\n".join(parts)
