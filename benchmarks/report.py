"""Turns side-by-side timings into the tables and charts of docs/reference/performance.md."""

import html
import re
import subprocess
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def measure_peak(programs: Path, threads: int) -> tuple[float, str]:
    """The GFLOP/s of fused multiply-adds in registers, and a line that describes the machine."""
    sweep = subprocess.check_output([programs / "product_sweep", f"--threads={threads}", "1,1,1"], text=True)
    about = dict(re.findall(r"(model name|cpu family|model)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
    cpu = "{model name} (family {cpu family}, model {model})".format_map(about) if about else "An unnamed CPU"
    return float(re.findall(r"peak ([\d.]+)", sweep)[0]), f"{cpu}, {sweep.splitlines()[0]}"


def best(rows: list[Row], metric: str, peer: str) -> float:
    return min((r[metric] for r in rows if r["peer"] == peer), default=float("nan"))


def table(summaries: list[Row], caption: str) -> str:
    header = list(summaries[0])
    lines = [header, ["---"] * len(header), *([*s.values()] for s in summaries)]
    return "\n".join([caption, "", *(f"| {' | '.join(cells)} |" for cells in lines)])


def chart(summaries: list[Row]) -> str:
    left, width, pitch = 120, 440, 28
    scale = width / max(1.0, *(float(s["Ratio"]) for s in summaries))
    height = 50 + pitch * len(summaries)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{height}" font-family="sans-serif" '
        'font-size="13"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="20" font-weight="bold">Speed of a step, against the fastest peer (dashed)</text>',
    ]
    for i, summary in enumerate(summaries):
        y, length = 36 + pitch * i, scale * float(summary["Ratio"])
        name = html.escape(summary["Workload"].strip("`"))
        parts += [
            f'<text x="{left - 8}" y="{y + 15}" text-anchor="end">{name}</text>',
            f'<rect x="{left}" y="{y}" width="{length:.1f}" height="20" fill="#4c8fd6"/>',
            f'<text x="{left + length + 6:.1f}" y="{y + 15}">{summary["Ratio"]}x</text>',
        ]
    parts.append(f'<path d="M{left + scale:.1f} 30V{height - 12}" stroke="black" stroke-dasharray="4"/></svg>\n')
    return "\n".join(parts)


def write(docs: Path, suite: str, text: str, charted: list[Row]) -> None:
    """Replaces the suite's part of the page, and its chart if `charted` has rows."""
    page, begin, end = docs / "performance.md", f"<!-- {suite} -->", "<!-- end -->"
    before, _, rest = page.read_text().partition(begin)
    page.write_text(f"{before}{begin}\n{text}\n{end}{rest.partition(end)[2]}")
    if charted:
        (docs / f"speed-{suite}.svg").write_text(chart(charted))
