"""Times PyTorch models in Lithe and in PyTorch, in alternation. ../compare.sh runs it."""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import report
from report import Row, best

PEERS = ["torch", "torch-compile"]
# After the first round, a peer that is slower than the other by this factor is out.
CONTENDER = 1.1
LOSS_TOLERANCE = 1e-3
# PyTorch is faster if glibc keeps the pages that a step frees, but its peak memory is then higher.
KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}


def run(workload: str, runner: str, args: argparse.Namespace, seconds: float, **settings: str) -> Row:
    command = [sys.executable, "-B", str(Path(__file__).with_name("measure.py")), workload, runner,
               f"--zoo={args.zoo}", f"--threads={args.threads}", f"--seconds={seconds}"]
    environment = {k: v for k, v in os.environ.items() if k != "LITHE_CACHE_DIR"} | settings
    line = subprocess.check_output(command, env=environment, text=True).splitlines()[-1]
    print(line, file=sys.stderr)
    return dict(json.loads(line), peer=runner)


def measure(workload: str, args: argparse.Namespace) -> list[Row]:
    rows: list[Row] = []
    peers = args.peer
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(args.rounds):
            rows.append(run(workload, "lithe", args, args.seconds))
            rows += [run(workload, p, args, args.seconds, TORCHINDUCTOR_CACHE_DIR=cache, **KEEP_PAGES) for p in peers]
            times = {peer: best(rows, "step_ms", peer) for peer in peers}
            peers = [peer for peer in peers if times[peer] <= CONTENDER * min(times.values())]
    return rows


def summarise(workload: str, rows: list[Row], peak_gflops: float, args: argparse.Namespace) -> Row:
    fastest = min((row for row in rows if row["peer"] != "lithe"), key=lambda row: row["step_ms"])
    ours, eager = best(rows, "step_ms", "lithe"), run(workload, "torch", args, 0)
    # Only the first round finds torch.compile's cache empty.
    cold = [row["first_step_s"] for row in rows if row["peer"] == "torch-compile"]
    gap = max(abs(mine / theirs - 1) for mine, theirs in zip(rows[0]["losses"], eager["losses"]))
    if not gap <= LOSS_TOLERANCE or rows[0]["compiles"] != 1:
        args.faults.append(f"{workload}: the losses differ by {gap:.1e}, with {rows[0]['compiles']} compile(s)")
    return {
        "Workload": f"`{workload}`",
        "Lithe, ms": f"{ours:.4g}",
        "PyTorch, ms": f"{fastest['step_ms']:.4g}" + " (compiled)" * (fastest["peer"] == "torch-compile"),
        "Ratio": f"{fastest['step_ms'] / ours:.2f}",
        "Share of peak": f"{run(workload, 'flops', args, 0)['gflop'] / ours * 1e3 / peak_gflops:.0%}",
        "First step, s": f"{best(rows, 'first_step_s', 'lithe'):.1f}",
        **({"`torch.compile`'s": f"{cold[0]:.0f}"} if cold else {}),
        "Peak RSS, MiB": f"{best(rows, 'peak_rss_mb', 'lithe'):.0f}",
        "Eager's": f"{eager['peak_rss_mb']:.0f}",
        "Weights, MiB": f"{eager['weights_mb']:.0f}",
    }


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("zoo", choices=["zoo", "others"], help="the module that defines the workloads")
    add("--bin", required=True, type=Path, help="the folder with product_sweep")
    add("--out", type=Path, help="the folder with performance.md, to update it")
    add("--workload", nargs="+", help="by default, all")
    add("--peer", nargs="+", default=PEERS, choices=PEERS)
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=2, help="least time spent on each run's timed passes")
    parser.set_defaults(faults=[])
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])

    rows, peaks = {}, []
    for workload in args.workload or importlib.import_module(args.zoo).WORKLOADS:
        peaks.append(report.measure_peak(args.bin, args.threads))
        rows[workload] = measure(workload, args)
    peak, machine = max(peaks)
    summaries = [summarise(workload, rounds, peak, args) for workload, rounds in rows.items()]
    mean = statistics.geometric_mean(float(summary["Ratio"]) for summary in summaries)
    peers = " and ".join(f"`{peer}`" for peer in args.peer)
    caption = f"{machine}.\nBest of {args.rounds} round(s), against {peers}. The ratios' geometric mean is {mean:.2f}."
    print(text := report.table(summaries, caption))
    if args.out:
        report.write(args.out, args.zoo, text, summaries if args.zoo == "zoo" else [])
    return "\n".join(args.faults) or None


if __name__ == "__main__":
    sys.exit(main())
