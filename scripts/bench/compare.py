"""Runs the cases, and prints the table of docs/performance.md."""

import argparse
import math
from html import escape
from pathlib import Path

from cases import CASES, LARGE, Row
from contenders import static_api

LEFT, DECADE, LINE = 470, 110, 26


def show_ratio(ratio: float) -> str:
    if ratio < 0.22:
        return f"1/{show_ratio(1 / ratio)}"
    return f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"


def table_line(row: Row) -> str:
    target = f"{'≥' if row.is_rate else '≤'} {show_ratio(row.target)}"
    cells = row.work, row.ours, row.against, row.theirs, show_ratio(row.ratio), target
    return f"| {' | '.join(map(str, cells))} | {'met' if row.met else '**missed**'} |"


def chart(rows: list[Row]) -> str:
    """How many times better MCE is, on a logarithmic scale, with the targets."""

    def x(factor: float) -> float:
        return round(LEFT + DECADE * math.log10(min(max(factor, 0.1), 1000)), 1)

    height = LINE * (len(rows) + 3)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="900" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="10" y="18" font-weight="bold">How many times better MCE is.'
        " The black mark is the target.</text>",
    ]
    for factor in 0.1, 1, 10, 100, 1000:
        parts += [
            f'<path d="M{x(factor)} {LINE}V{height - 30}" stroke="#ccc"/>',
            f'<text x="{x(factor)}" y="{height - 14}" text-anchor="middle">'
            f"{factor}×</text>",
        ]
    for number, row in enumerate(rows):
        y = LINE * number + 38
        power = 1 if row.is_rate else -1
        factor, goal = row.ratio**power, row.target**power
        label = escape(f"{row.work}, against {row.against}".replace("`", ""))
        parts += [
            f'<text x="10" y="{y + 12}">{label}</text>',
            f'<path d="M{LEFT} {y + 8}H{x(factor)}" stroke-width="16"'
            f' stroke="{"#2a7f62" if row.met else "#c0563b"}"/>',
            f'<path d="M{x(goal)} {y - 3}v22" stroke="#000" stroke-width="2"/>',
            f'<text x="{max(x(factor), x(goal), LEFT) + 6}" y="{y + 12}">'
            f"{show_ratio(factor)}×</text>",
        ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/run", description=__doc__)
    parser.add_argument("--chart", type=Path, help="write an SVG chart there")
    parser.add_argument("case", nargs="*", help=f"of {', '.join(CASES)}; default all")
    options = parser.parse_args()
    if unknown := set(options.case) - set(CASES):
        parser.error(f"no case is called {', '.join(unknown)}")

    print("| Work | MCE | Against | Its figure | Ratio | Target | |")
    print("|---|---|---|---|---|---|---|")
    rows = []
    with static_api() as api:
        for name in options.case or CASES:
            if name == "large" and not all(map(Path.exists, LARGE)):
                print(f"SKIPPED {name}: it needs {' and '.join(map(str, LARGE))}")
                continue
            for row in CASES[name](api):
                print(table_line(row), flush=True)
                rows.append(row)

    if options.chart:
        options.chart.write_text(chart(rows))


if __name__ == "__main__":
    main()
