#include "runtime/attention/schedule.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <new>

#include "runtime/call/call.h"

namespace lithe::core::attention {
namespace {

constexpr int64_t kFinished = std::numeric_limits<int64_t>::max();
constexpr int kJobsPerThread = 16;
constexpr int kSpinsBeforeYielding = 20'000;

// Problems are numbered row by row.
struct Job {
  int64_t begin;
  int64_t end;
  // For one problem that other jobs share, where its counters are: that of the
  // claims, then one for each tile. Otherwise -1.
  int64_t counters;
  // The most tiles that it takes of a problem.
  int64_t quota = std::numeric_limits<int64_t>::max();
};

// Visits jobs of about `share` cycles, and returns the number of counters.
int64_t PlanJobs(const Work& work, double share,
                 absl::FunctionRef<void(const Job&)> visit) {
  int64_t counters = 0, begin = 0, next = 0;
  double gathered = 0;
  auto close = [&] {
    if (begin < next) visit({begin, next, -1});
    begin = next;
    gathered = 0;
  };
  for (int64_t row = 0; row < work.rows; ++row) {
    const Load load = work.load(row);
    const auto sharers = static_cast<int64_t>(
        std::min<double>(load.tiles, std::ceil(load.cycles / share)));
    for (int64_t i = 0; i < work.problems_per_row; ++i, ++next) {
      if (sharers > 1 || gathered + load.cycles / 2 > share) close();
      if (sharers <= 1) {
        gathered += load.cycles;
        continue;
      }
      for (int64_t j = 0; j < sharers; ++j) {
        visit({next, next + 1, counters, (load.tiles + j) / sharers});
      }
      counters += 1 + load.tiles;
      ++begin;
    }
  }
  close();
  return counters;
}

void RunJob(const Work& work, const Job& job, Counter* counters, TaskBody run) {
  for (int64_t index = job.begin; index < job.end; ++index) {
    const int64_t row = index / work.problems_per_row;
    const Load load = work.load(row);
    Counter* const shared =
        job.counters < 0 ? nullptr : counters + job.counters;
    for (int64_t own = 0, tiles = 1; own < job.quota; own += tiles) {
      int64_t place = own;
      if (shared != nullptr) {
        // The quotas add up to the problem's tiles.
        tiles = std::min(load.squad, job.quota - own);
        place = shared->value.fetch_add(tiles);
      }
      if (place >= load.tiles) break;
      Task task = {
          row, index % work.problems_per_row, load.tiles - 1 - place, tiles,
          Turn(shared != nullptr ? shared + 1 : nullptr, place, tiles)};
      run(task);
      task.turn.Finish();
    }
  }
}

}  // namespace

Turn::Turn(Counter* progress, int64_t place, int64_t tiles)
    : progress_(progress), place_(place), nearest_(place - 1) {
  for (int64_t i = 1; i < tiles; ++i) {
    progress[place + i].value.store(kFinished, std::memory_order_release);
  }
}

bool Turn::IsAt(int64_t step) {
  if (progress_ == nullptr) return true;
  for (; nearest_ >= 0; --nearest_) {
    const int64_t passed =
        progress_[nearest_].value.load(std::memory_order_acquire);
    if (passed != kFinished) return passed > step;
  }
  return true;
}

// An earlier task was claimed by a thread that is running it, and that waits
// for no later one.
void Turn::Await(int64_t step) {
  for (int64_t spins = 0; !IsAt(step); ++spins) {
    if (spins >= kSpinsBeforeYielding) sched_yield();
  }
}

void Turn::Pass(int64_t step) {
  if (progress_ == nullptr) return;
  progress_[place_].value.store(step + 1, std::memory_order_release);
}

void Turn::Finish() { Pass(kFinished - 1); }

void RunTasks(Context* context, const Work& work,
              absl::FunctionRef<void(void* scratch, TaskSource tasks)> job) {
  const int64_t problems = work.rows * work.problems_per_row;
  if (problems == 0) return;
  ReserveScratch(context, work.scratch_bytes);
  auto run_job = [&](const Job& part, Counter* counters, int worker) {
    job(Scratch(context, worker),
        [&](TaskBody run) { RunJob(work, part, counters, run); });
  };
  double total = 0;
  for (int64_t row = 0; row < work.rows; ++row) {
    total += work.load(row).cycles * static_cast<double>(work.problems_per_row);
  }
  const int workers = WorkerCount(context);
  if (workers == 1 || total < kMinParallelCost) {
    return run_job({0, problems, -1}, nullptr, 0);
  }
  const double share =
      std::max(total / workers / kJobsPerThread, kMinParallelCost / 2.0);
  int64_t count = 0;
  const int64_t counter_count =
      PlanJobs(work, share, [&](const Job&) { ++count; });
  void* const memory =
      Allocate(context, counter_count * int64_t{sizeof(Counter)} +
                            count * int64_t{sizeof(Job)});
  auto* const counters = new (memory) Counter[counter_count]();
  auto* const jobs = reinterpret_cast<Job*>(counters + counter_count);
  Job* next = jobs;
  PlanJobs(work, share, [&](const Job& part) { *next++ = part; });
  ParallelFor(context, count, [&](int64_t index, int worker) {
    run_job(jobs[index], counters, worker);
  });
  Release(context, memory);
}

}  // namespace lithe::core::attention
