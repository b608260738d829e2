// PredictSpeedup: recordings with pretended threads, against one with a single
// thread.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "lithe/profiler.h"
#include "lithe/settings.h"
#include "lithe/status_macros.h"
#include "runtime/profiler/recording.h"

namespace lithe {
namespace {

using EntryMap = core::Recording::EntryMap;

absl::Status KeepFastest(const std::function<absl::Status()>& work, int threads,
                         const core::LaunchCosts& costs, EntryMap& fastest) {
  core::Recording recording(threads, costs);
  LITHE_RETURN_IF_ERROR(work());
  for (const auto& [site, entry] : recording.Entries()) {
    double& seconds = fastest.try_emplace(site, entry).first->second.seconds;
    seconds = std::min(seconds, entry.seconds);
  }
  return absl::OkStatus();
}

double TimeLost(const SpeedupEntry& entry, int threads) {
  return entry.predicted_seconds - entry.seconds / threads;
}

SpeedupPrediction Compare(EntryMap alone, int threads, EntryMap shared) {
  for (const auto& [site, entry] : shared) {
    alone.try_emplace(site, ProfileEntry{entry.line, entry.layer, entry.work});
  }
  SpeedupPrediction prediction;
  prediction.threads = threads;
  for (const auto& [site, entry] : alone) {
    const double predicted = shared[site].seconds;
    prediction.entries.push_back(
        {entry.line, entry.layer, entry.work, entry.seconds, predicted});
    prediction.seconds += entry.seconds;
    prediction.predicted_seconds += predicted;
  }
  std::ranges::sort(
      prediction.entries, std::greater(),
      [&](const SpeedupEntry& entry) { return TimeLost(entry, threads); });
  return prediction;
}

}  // namespace

std::string SpeedupPrediction::Table(int max_rows) const {
  std::string table = absl::StrFormat(
      "A prediction for %d threads: %.3f ms against %.3f on one, a speed-up of "
      "%.2f.\nIt leaves out what cores share, such as memory bandwidth.\n"
      "%10s %10s %10s %8s  line, layer and kernel\n",
      threads, 1e3 * predicted_seconds, 1e3 * seconds, speedup(), "ms lost",
      "predicted", "on one", "speed-up");
  for (const SpeedupEntry& entry : entries) {
    if (max_rows-- <= 0) break;
    absl::StrAppendFormat(&table, "%10.3f %10.3f %10.3f %8.2f  %s  %s  %s\n",
                          1e3 * TimeLost(entry, threads),
                          1e3 * entry.predicted_seconds, 1e3 * entry.seconds,
                          entry.seconds / entry.predicted_seconds, entry.line,
                          entry.layer, entry.work);
  }
  return table;
}

absl::StatusOr<std::vector<SpeedupPrediction>> PredictSpeedup(
    const std::function<absl::Status()>& work,
    const std::vector<AnyInt>& threads, AnyInt rounds) {
  std::vector<int> counts;
  for (int64_t count : threads) {
    counts.push_back(static_cast<int>(count));
    if (count >= 1 && count <= kMaxThreads) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "PredictSpeedup: a number of threads must be from 1 to %d, but is %d",
        kMaxThreads, count));
  }
  if (rounds < 1) {
    return absl::InvalidArgumentError(
        absl::StrFormat("PredictSpeedup: rounds must be at least 1, but is %d",
                        rounds.value()));
  }
  if (!work) return absl::InvalidArgumentError("PredictSpeedup: work is empty");

  const core::LaunchCosts costs = core::LaunchCosts::Measure();
  EntryMap alone;
  std::vector<EntryMap> shared(threads.size());
  for (int64_t round = 0; round < rounds; ++round) {
    LITHE_RETURN_IF_ERROR(KeepFastest(work, 1, costs, alone));
    if (alone.empty()) {
      return absl::InvalidArgumentError(
          "PredictSpeedup: the work called no traced function on this thread");
    }
    for (size_t i = 0; i < threads.size(); ++i) {
      LITHE_RETURN_IF_ERROR(KeepFastest(work, counts[i], costs, shared[i]));
    }
  }
  std::vector<SpeedupPrediction> predictions;
  predictions.reserve(threads.size());
  for (size_t i = 0; i < threads.size(); ++i) {
    predictions.push_back(Compare(alone, counts[i], std::move(shared[i])));
  }
  return predictions;
}

}  // namespace lithe
