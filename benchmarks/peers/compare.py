"""Times Lithe and its peers on the small workloads, in alternation. ../compare.sh runs it."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import report
import run
from report import Row, best

# After the first round, a peer that is this much slower than the best is out.
CONTENDER = 1.3
# Lithe's variations differ by less than a shared host's noise, which many short rounds see through.
VARIATION_ROUNDS, VARIATION_SECONDS = 10, 0.3
WITH_LSTM = ("tagger", "stacked_lstm", "conv_lstm")


def run_lithe(workload: str, args: argparse.Namespace, threads: int, seconds: float, *flags: str) -> Row:
    os.sched_setaffinity(0, args.cpus[: min(threads, args.threads)])
    command = [args.bin / "lithe-benchmark", f"--workloads={run.HERE / 'workloads.json'}", f"--workload={workload}",
               f"--threads={threads}", f"--seconds={seconds}", *flags]  # fmt: skip
    environment = {k: v for k, v in os.environ.items() if k != "LITHE_CACHE_DIR"}
    row: Row = json.loads(subprocess.check_output(command, env=environment)) | {"peer": "lithe"}
    if problem := run.validate(row, check=False):
        sys.exit(f"{workload} on Lithe: {problem}")
    return row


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
        os.sched_setaffinity(0, args.cpus[: args.threads])
        peaks.append(report.measure_peak(args.bin, args.threads))
        rows[workload] = measure(workload, args)
    peak, machine = max(peaks)
    summaries = [summarise(workload, rows[workload], peak) for workload in args.workload]
    peers = ", ".join(f"`{peer}`" for peer in args.peer)
    text = report.table(summaries, f"{machine}. Best of {args.rounds} rounds, against {peers}.")
    varied = [variations(workload, args) for workload in args.workload]
    caption = f"Milliseconds for Lithe's step, on at most {args.threads} CPUs, best of {VARIATION_ROUNDS} rounds:"
    text += "\n\n" + report.table(varied, caption)
    print(text)
    if args.out:
        report.write(args.out, "small", text, summaries)


if __name__ == "__main__":
    main()
