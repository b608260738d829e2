#!/bin/bash
# launch.sh RANKS PROGRAM...: runs a job on this machine, however few its cores.
set -euo pipefail

flags=(--oversubscribe --bind-to none --mca mpi_yield_when_idle 1
  --mca pml ob1 --mca btl "self,vader"
  # Containers seldom let one process read another's memory.
  --mca btl_vader_single_copy_mechanism none
  # No remote shell is needed, so none has to be installed.
  --mca plm isolated)
((EUID != 0)) || flags+=(--allow-run-as-root)
# Open MPI does not free what it holds at exit.
export LSAN_OPTIONS=detect_leaks=0
exec "${MPIEXEC:-mpirun}" "${flags[@]}" -n "$@"
