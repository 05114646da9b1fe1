"""The race as an SVG bar chart, readable on a light or a dark page."""

from pathlib import Path

from bench.score import median

_ROW, _LABELS, _PANEL, _BAR = 28, 130, 320, 230


def draw(results: dict[str, list[dict]], topics: int, path: Path) -> None:
    names = sorted(results, key=lambda name: median(results[name], "seconds"))
    parts = [
        f'<text x="{_LABELS - 10}" y="{54 + _ROW * row}" text-anchor="end">{name}</text>'
        for row, name in enumerate(names)
    ]
    for panel, (key, title) in enumerate(
        (("seconds", f"Time to read {topics:,} topics"), ("cpu", "Client CPU"))
    ):
        left, values = _LABELS + _PANEL * panel, [median(results[name], key) for name in names]
        parts.append(f'<text x="{left}" y="24" font-weight="bold">{title}</text>')
        for row, (name, value) in enumerate(zip(names, values, strict=True)):
            top, width = 40 + _ROW * row, max(1, _BAR * value / max(values))
            colour = "#1a7f64" if name == "elman" else "#a8b0b9"
            parts.append(
                f'<rect x="{left}" y="{top}" width="{width:.0f}" height="19" rx="2" fill="{colour}"/>'
            )
            parts.append(f'<text x="{left + width + 6:.0f}" y="{top + 14}">{1000 * value:,.0f} ms</text>')
    size = f'width="{_LABELS + 2 * _PANEL}" height="{48 + _ROW * len(names)}"'
    text = 'font-family="sans-serif" font-size="13" fill="#1f2328"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {text}>'
    path.write_text("\n".join([start, f'<rect {size} rx="6" fill="#fff"/>', *parts, "</svg>", ""]))
