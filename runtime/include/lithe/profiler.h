// Where the time of compiled calls goes.

#ifndef LITHE_PROFILER_H_
#define LITHE_PROFILER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace lithe {

// All runs of one kernel. A kernel that fuses several ops has the line and the
// layer of its product, or else of its last op.
struct ProfileEntry {
  std::string line;   // "model.cc:41"
  std::string layer;  // "decoder/1/cross"
  std::string work;   // "gradient: product [n, 128, 512]"
  int64_t runs = 0;
  // Time on the clock: kernels that run side by side share it.
  double seconds = 0;
};

enum class ProfileBy { kKernel, kLayer, kLine };

// While it lives, it times each kernel of the calls that its thread makes.
// Nothing is recompiled, and results keep their bits.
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
  struct Recording;
  std::unique_ptr<Recording> recording_;
};

}  // namespace lithe

#endif  // LITHE_PROFILER_H_
