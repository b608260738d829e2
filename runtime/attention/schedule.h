// Shares tiles among threads, by their cost.
//
// Small problems go to one thread in runs. The tiles of a large one are claimed
// a few at a time, the last first, by as many threads as come. Where they add
// to the same memory, they take turns in that order, so no split changes a bit.

#ifndef LITHE_RUNTIME_ATTENTION_SCHEDULE_H_
#define LITHE_RUNTIME_ATTENTION_SCHEDULE_H_

#include <atomic>

#include "absl/functional/function_ref.h"
#include "runtime/contract/context.h"

namespace lithe::core::attention {

struct alignas(64) Counter {
  std::atomic<int64_t> value;
};

// A task's place in the order of its problem. It passes rising steps.
class Turn {
 public:
  // `progress` has a counter for each place, or is null if one thread has all.
  // The task has a place for each of its tiles, and the first stands for all.
  Turn(Counter* progress, int64_t place, int64_t tiles);

  bool is_first() const { return place_ == 0; }
  // Whether every earlier task is past `step`, and the wait for that.
  bool IsAt(int64_t step);
  void Await(int64_t step);
  // Follows Await.
  void Pass(int64_t step);
  void Finish();

 private:
  Counter* progress_;
  int64_t place_;
  // The places between that one and this have finished.
  int64_t nearest_;
};

// Of each problem of one row.
struct Load {
  int64_t tiles;
  double cycles;
  // The most tiles for a task, if threads share the problem.
  int64_t squad = 1;
};

struct Task {
  int64_t row;
  int64_t problem;
  // That tile, and those just before it.
  int64_t tile;
  int64_t tiles;
  Turn turn;
};

using TaskBody = absl::FunctionRef<void(Task& task)>;
using TaskSource = absl::FunctionRef<void(TaskBody run)>;

struct Work {
  int64_t rows;
  int64_t problems_per_row;
  absl::FunctionRef<Load(int64_t row)> load;
  int64_t scratch_bytes;
};

// `job` sets itself up in its scratch, and then asks for its tasks. May fail.
void RunTasks(Context* context, const Work& work,
              absl::FunctionRef<void(void* scratch, TaskSource tasks)> job);

}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_SCHEDULE_H_
