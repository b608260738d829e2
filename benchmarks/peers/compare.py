"""Times Lithe and its peers in alternation, and writes the table and the chart of the docs."""

import argparse
import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import run
from run import Row

# After the first round, a peer that is this much slower than the best is out.
CONTENDER = 1.3
# Lithe's variations differ by less than a shared host's noise, which many short rounds see through.
VARIATION_ROUNDS, VARIATION_SECONDS = 10, 0.3
WITH_LSTM = ("tagger", "stacked_lstm", "conv_lstm")
BEGIN, END = "<!-- compare.py -->", "<!-- end -->"


def run_lithe(workload: str, args: argparse.Namespace, threads: int, seconds: float, *flags: str) -> Row:
    os.sched_setaffinity(0, args.cpus[: min(threads, args.threads)])
    command = [args.bin / "lithe-benchmark", f"--workloads={run.HERE / 'workloads.json'}", f"--workload={workload}",
               f"--threads={threads}", f"--seconds={seconds}", *flags]  # fmt: skip
    environment = {k: v for k, v in os.environ.items() if k != "LITHE_CACHE_DIR"}
    row: Row = json.loads(subprocess.check_output(command, env=environment)) | {"peer": "lithe"}
    if problem := run.validate(row, check=False):
        sys.exit(f"{workload} on Lithe: {problem}")
    return row


def measure_peak(args: argparse.Namespace) -> tuple[float, str]:
    """The GFLOP/s of fused multiply-adds in registers, and a line that describes the run."""
    os.sched_setaffinity(0, args.cpus[: args.threads])
    sweep = subprocess.check_output([args.bin / "product_sweep", f"--threads={args.threads}", "1,1,1"], text=True)
    return float(re.findall(r"peak ([\d.]+)", sweep)[0]), sweep.splitlines()[0]


def measure(workload: str, args: argparse.Namespace) -> list[Row]:
    rows: list[Row] = []
    peers = args.peer
    for _ in range(args.rounds):
        rows.append(run_lithe(workload, args, args.threads, args.seconds))
        for peer in peers:
            row = run.run(peer, workload, run.chosen(peer, workload, args), args)
            print(workload, peer, row.get("error") or row["step_ms"], file=sys.stderr)
            if "error" not in row:
                rows.append(row)
        times = {peer: best(rows, "step_ms", peer) for peer in peers if any(r["peer"] == peer for r in rows)}
        if not times:
            sys.exit(f"no peer ran {workload}")
        peers = [peer for peer, ms in times.items() if ms <= CONTENDER * min(times.values())]
    return rows


def variations(workload: str, args: argparse.Namespace) -> Row:
    """Lithe alone: on one thread, on four times as many threads as CPUs, and with LSTM cells that a user wrote."""
    runs: dict[str, tuple[int, list[str]]] = {
        f"{threads} thread{'s' * (threads > 1)}": (threads, []) for threads in (1, args.threads, 4 * args.threads)
    }
    runs |= {f"Own cell, `{cell}`": (args.threads, [f"--own_cell={cell}"]) for cell in ("joined", "gates")}
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(VARIATION_ROUNDS):
        for name, (threads, flags) in runs.items():
            if not flags or workload in WITH_LSTM:
                times[name].append(run_lithe(workload, args, threads, VARIATION_SECONDS, *flags)["step_ms"])
    return {"Workload": f"`{workload}`"} | {name: f"{min(ms):.3g}" if ms else "" for name, ms in times.items()}


def best(rows: list[Row], metric: str, peer: str) -> float:
    return min((r[metric] for r in rows if r["peer"] == peer), default=float("nan"))


def summarise(workload: str, rows: list[Row], peak_gflops: float) -> Row:
    peers = [r for r in rows if r["peer"] != "lithe"]
    fastest = min(peers, key=lambda r: r["step_ms"])
    spec, ours = run.WORKLOADS[workload], best(rows, "step_ms", "lithe")
    gflops = spec["flops_useful"] / len(spec["batches"]) / ours / 1e6
    return {
        "Workload": f"`{workload}`",
        "Lithe, ms": f"{ours:.3g}",
        "Fastest peer, ms": f"{fastest['step_ms']:.3g} (`{fastest['peer']}`)",
        "Ratio": f"{fastest['step_ms'] / ours:.2f}",
        "Share of peak": f"{gflops / peak_gflops:.0%}" if gflops else "",
        "First step, s": f"{best(rows, 'first_step_s', 'lithe'):.2f}",
        "JAX's, s": f"{best(rows, 'first_step_s', 'jax'):.2f}".replace("nan", ""),
        "Peak RSS, MiB": f"{best(rows, 'peak_rss_mb', 'lithe'):.0f}",
        "Leanest peer's": f"{min(r['peak_rss_mb'] for r in peers):.0f}",
    }


def chart(summaries: list[Row]) -> str:
    left, width, pitch = 110, 440, 28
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


def report(summaries: list[Row], caption: str) -> str:
    header = list(summaries[0])
    lines = [header, ["---"] * len(header), *([*s.values()] for s in summaries)]
    return "\n".join([caption, "", *(f"| {' | '.join(cells)} |" for cells in lines)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--envs", required=True, type=Path, help="as given to setup.sh")
    add("--bin", required=True, type=Path, help="the folder with lithe-benchmark and product_sweep")
    add("--out", type=Path, help="the folder with performance.md, to update it and its chart")
    add("--workload", nargs="+", default=list(run.WORKLOADS), choices=list(run.WORKLOADS))
    add("--peer", nargs="+", default=run.PEERS, choices=run.PEERS)
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=3, help="least time spent on each run's timed passes")
    parser.set_defaults(set=[], check=False, timeout=600, cpus=sorted(os.sched_getaffinity(0)))
    args = parser.parse_args()
    args.envs = args.envs.resolve()

    rows, peaks = {}, []
    for workload in args.workload:
        # Other guests of a shared host lower the peak for a while, so it is the best of several.
        peaks.append(measure_peak(args))
        rows[workload] = measure(workload, args)
    peak, machine = max(peaks)
    summaries = [summarise(workload, rows[workload], peak) for workload in args.workload]
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["an unnamed CPU"]
    peers = ", ".join(f"`{peer}`" for peer in args.peer)
    text = report(summaries, f"{cpu[0]}, {machine}. Best of {args.rounds} rounds, against {peers}.")
    varied = [variations(workload, args) for workload in args.workload]
    caption = f"Milliseconds for Lithe's step, on at most {args.threads} CPUs, best of {VARIATION_ROUNDS} rounds:"
    text += "\n\n" + report(varied, caption)
    print(text)
    if args.out:
        page = args.out / "performance.md"
        before, _, rest = page.read_text().partition(BEGIN)
        page.write_text(f"{before}{BEGIN}\n{text}\n{END}{rest.partition(END)[2]}")
        (args.out / "speed.svg").write_text(chart(summaries))


if __name__ == "__main__":
    main()
