// How many CPUs the process has, and on which its helper threads run.
//
// Linux gives each thread a set of CPUs, and none to a process. Here the CPUs
// of the process are those of all its threads together, so that pinning one
// thread changes nothing, and pinning them all does.

#ifndef LITHE_RUNTIME_SYSTEM_AFFINITY_H_
#define LITHE_RUNTIME_SYSTEM_AFFINITY_H_

#include <pthread.h>
#include <sched.h>

namespace lithe::core {

cpu_set_t ReadProcessCpus();

// The most threads that could run at once.
int AllowedCpus();
// How many should by default: no more than the process's CPUs, its quota, and
// its share of both.
int UsableCpus();

// The counts are kept. But while the process has fewer CPUs than it started
// with, which may be for a moment, they are read again ten times a second, and
// by this. So are they after a fork.
void ReviewCpus();

// The part of the host that falls to this process among others of its job, or
// 0 for all of it.
void SetCpuShare(int cpus);

// A new thread inherits the CPUs of the one that made it, which may be pinned.
// This gives it those of the process, or if they are fewer than `threads`, also
// those that the process started with.
void Unpin(pthread_t thread, int threads = 1);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SYSTEM_AFFINITY_H_
