"""Times each workload's step from C++ and from Python, in alternate fresh processes.

The exit status is 1 if the two give other losses, or Python misses its target: 5% or 5 µs more for a training step,
and 2 µs more for a call.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

PEERS = Path(__file__).resolve().with_name("peers")
WORKLOADS = PEERS / "workloads.json"


def run(*command: object) -> dict[str, Any]:
    return json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)


def both(workload: str, flags: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """The figures of one round, from C++ and from Python."""
    cpp = run(flags.benchmark, f"--workloads={WORKLOADS}", f"--workload={workload}", f"--threads={flags.threads}",
              f"--seconds={flags.seconds}", f"--check={flags.check}")
    request = {"workload": workload, "peer": "lithe", "settings": {}, "threads": flags.threads,
               "seconds": flags.seconds, "check": flags.check, "batches": 3 if flags.check else None}
    return cpp, run(sys.executable, "-B", PEERS / "peer_lithe.py", json.dumps(request))


def main() -> int:
    names = list(json.loads(WORKLOADS.read_text())["workloads"])
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--benchmark", default=PEERS.parents[1] / "build/bin/lithe-benchmark", help="the C++ program")
    add("--workload", nargs="+", choices=names, default=names)
    add("--threads", type=int, default=2)
    add("--seconds", type=float, default=1, help="the least time for each process's timed passes (%(default)s)")
    add("--rounds", type=int, default=5, help="each language's best counts (%(default)s)")
    add("--check", action="store_true", help="no timing: compare the losses of three batches")
    flags = parser.parse_args()

    failed = False
    if not flags.check:
        print("| Workload | C++, ms | Python, ms | More, µs | More, % | Target |\n" + "| --- " * 6 + "|")
    for name in flags.workload:
        rounds = [both(name, flags) for _ in range(1 if flags.check else max(flags.rounds, 1))]
        figures = [[each.get(key) for key in ("first_losses", "parameters", "compiles")] for each in rounds[0]]
        if figures[0] != figures[1]:
            failed = True
            print(f"{name}: losses, parameters and compiles are {figures[0]} in C++, and {figures[1]} in Python")
        elif flags.check:
            print(f"{name}: the same")
        else:
            cpp, python = (min(each["step_ms"] for each in language) for language in zip(*rounds))
            more = python - cpp
            met = more <= (0.002 if name == "call" else max(0.005, 0.05 * cpp))
            failed |= not met
            print(f"| `{name}` | {cpp:.4g} | {python:.4g} | {1e3 * more:.1f} | {100 * more / cpp:.1f} "
                  f"| {'met' if met else 'missed'} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
