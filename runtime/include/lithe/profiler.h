// Where the time of compiled calls goes.

#ifndef LITHE_PROFILER_H_
#define LITHE_PROFILER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "lithe/any_int.h"

namespace lithe {
namespace core {
class Recording;
}  // namespace core

// All runs of one kernel. A kernel that fuses several ops has the line and the
// layer of its product, or else of its last op. Work that belongs to no op,
// such as binding the arguments, has "(runtime)" for both.
struct ProfileEntry {
  std::string line;   // "model.cc:41"
  std::string layer;  // "decoder/1/cross"
  std::string work;   // "gradient: product [n, 128, 512]"
  int64_t runs = 0;
  // Time on the clock: kernels that run side by side share it.
  double seconds = 0;
};

enum class ProfileBy { kKernel, kLayer, kLine };

// While it lives, it times the calls that its thread makes, in entries that add
// up to their time. Nothing is recompiled, and results keep their bits.
//
//   Profiler profiler;
//   step.Call<Tensor>(batch);
//   std::cout << profiler.Table(ProfileBy::kLayer);
class Profiler {
 public:
  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  // The slowest first. Fields that `by` does not group on are empty.
  std::vector<ProfileEntry> Entries(ProfileBy by = ProfileBy::kKernel) const;
  std::string Table(ProfileBy by = ProfileBy::kKernel, int max_rows = 30) const;
  // For Perfetto or chrome://tracing. It holds the first million runs.
  absl::Status WriteChromeTrace(const std::string& path) const;

 private:
  std::unique_ptr<core::Recording> recording_;
};

// All runs of one kernel: measured on one thread, and predicted on several.
struct SpeedupEntry {
  std::string line;
  std::string layer;
  std::string work;
  double seconds = 0;
  double predicted_seconds = 0;
};

struct SpeedupPrediction {
  double speedup() const { return seconds / predicted_seconds; }
  std::string Table(int max_rows = 30) const;

  int threads = 0;
  double seconds = 0;
  double predicted_seconds = 0;
  // Those that lose the most time against an even split come first.
  std::vector<SpeedupEntry> entries;
};

// Predicts how much faster the calls that `work` makes on this thread would be
// on each number of `threads` than on one, whatever CPUs this machine has.
//
// The calls run on one thread, but split as for that many. Each block is timed,
// and replayed on that many workers, with the cost of starting and joining
// them. That leaves out all that real cores share: memory bandwidth, the last
// cache and the power limit. Nor does it count time outside the calls.
//
// `work` should do the same each time. It runs `rounds` times for one thread
// and for each number, and a kernel's fastest round counts.
absl::StatusOr<std::vector<SpeedupPrediction>> PredictSpeedup(
    const std::function<absl::Status()>& work,
    const std::vector<AnyInt>& threads = {8, 32}, AnyInt rounds = 3);

}  // namespace lithe

#endif  // LITHE_PROFILER_H_
