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
# After two rounds, a peer that is slower than the other by this factor is out.
CONTENDER = 1.1
LOSS_TOLERANCES = {"float32": 1e-3, "bfloat16": 2e-2}
# PyTorch is faster if glibc keeps the pages that a step frees, but its peak memory is then higher.
KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}


def run(workload: str, runner: str, label: str, args: argparse.Namespace, seconds: float, **settings: str) -> Row:
    """Runs measure.py in a new process, unless the folder of kept runs has this one."""
    label += "" if args.precision == "float32" else f".{args.precision}"
    kept = args.keep / f"{workload}.{runner}.{label}.json"
    if not kept.exists():
        command = [sys.executable, "-B", str(Path(__file__).with_name("measure.py")), workload, runner,
                   f"--zoo={args.zoo}", f"--threads={args.threads}", f"--seconds={seconds}",
                   f"--precision={args.precision}"]
        environment = {k: v for k, v in os.environ.items() if k != "LITHE_CACHE_DIR"} | settings
        kept.write_text(subprocess.check_output(command, env=environment, text=True).splitlines()[-1])
    print(line := kept.read_text(), file=sys.stderr)
    return dict(json.loads(line), peer=runner)


def time_peer(workload: str, peer: str, turn: int, args: argparse.Namespace) -> Row:
    cache = str(args.keep / f"{workload}.{args.precision}.inductor")
    return run(workload, peer, str(turn), args, args.seconds, TORCHINDUCTOR_CACHE_DIR=cache, **KEEP_PAGES)


def measure(workload: str, args: argparse.Namespace) -> list[Row]:
    rows: list[Row] = []
    peers = args.peer
    for turn in range(args.rounds):
        rows.append(run(workload, "lithe", str(turn), args, args.seconds))
        rows += [time_peer(workload, peer, turn, args) for peer in peers]
        times = {peer: best(rows, "step_ms", peer) for peer in peers}
        peers = [peer for peer in peers if turn == 0 or times[peer] <= CONTENDER * min(times.values())]
    return rows


def summarise(workload: str, rows: list[Row], peak_gflops: float, args: argparse.Namespace) -> Row:
    fastest = min((row for row in rows if row["peer"] != "lithe"), key=lambda row: row["step_ms"])
    ours, eager = best(rows, "step_ms", "lithe"), run(workload, "torch", "memory", args, 0)
    # Only the first round finds torch.compile's cache empty.
    cold = [row["first_step_s"] for row in rows if row["peer"] == "torch-compile"]
    gap = max(abs(mine / theirs - 1) for mine, theirs in zip(rows[0]["losses"], eager["losses"]))
    if not gap <= LOSS_TOLERANCES[args.precision] or rows[0]["compiles"] != 1:
        args.faults.append(f"{workload}: the losses differ by {gap:.1e}, with {rows[0]['compiles']} compile(s)")
    return {
        "Workload": f"`{workload}`",
        "Lithe, ms": f"{ours:.4g}",
        "PyTorch, ms": f"{fastest['step_ms']:.4g}" + " (compiled)" * (fastest["peer"] == "torch-compile"),
        "Ratio": f"{fastest['step_ms'] / ours:.2f}",
        "Share of peak": f"{run(workload, 'flops', 'count', args, 0)['gflop'] / ours * 1e3 / peak_gflops:.0%}",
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
    add("--precision", default="float32", choices=list(LOSS_TOLERANCES), help="with bfloat16, PyTorch uses autocast")
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=2, help="least time spent on each run's timed passes")
    scratch = tempfile.TemporaryDirectory()
    add("--keep", type=Path, default=scratch.name, help="a folder that keeps each run, so that a stopped one goes on")
    parser.set_defaults(faults=[])
    args = parser.parse_args()
    if args.out and args.precision != "float32":
        parser.error("--out rewrites the figures for float32")
    args.keep.mkdir(parents=True, exist_ok=True)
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
