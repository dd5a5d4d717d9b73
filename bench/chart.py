"""A bar chart of rows a second, as SVG."""

from collections.abc import Mapping
from html import escape

from .measure import Sample

WIDTH, LABELS, LONGEST_BAR, LINE = 820, 330, 400, 22
OURS, THEIRS = "#1f6feb", "#9aa4af"


def draw(races: Mapping[str, Mapping[str, Sample]]) -> str:
    """Each race has its own scale."""
    shapes = []
    y = 0
    for title, results in races.items():
        y += LINE + 8
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{escape(title)}: rows a second</text>')
        rates = {name: sample.rows / sample.wall for name, sample in results.items()}
        for name, rate in sorted(rates.items(), key=lambda item: -item[1]):
            y += LINE
            length = max(round(LONGEST_BAR * rate / max(rates.values())), 1)
            colour = OURS if name.startswith("kafka_fdw") else THEIRS
            shapes += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{LABELS}" y="{y - 13}" width="{length}" height="16" fill="{colour}"/>',
                f'<text x="{LABELS + length + 6}" y="{y}">{rate:,.0f}</text>',
            ]
    size = f'width="{WIDTH}" height="{y + LINE}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
