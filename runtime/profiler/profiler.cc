#include "lithe/profiler.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <map>
#include <mutex>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"
#include "runtime/call/call_state.h"
#include "runtime/system/fork.h"

namespace lithe {

struct Profiler::Recording : core::Observer {
  using Clock = std::chrono::steady_clock;
  static constexpr size_t kMaxEvents = 1'000'000;

  struct Event {
    const ProfileEntry* entry;
    Clock::time_point start;
    Clock::duration length;
    int thread;
  };

  // A service that fails jumps out of Time, so nothing there needs destroying.
  template <auto Service, typename Result, typename... Arguments>
  static Result Time(core::Context* context, Arguments... arguments) {
    auto& call = core::CallState::Of(context);
    auto& recording = *static_cast<Recording*>(call.observer);
    Clock::time_point start = Clock::now();
    if constexpr (std::is_void_v<Result>) {
      (core::kServices.*Service)(context, arguments...);
      recording.Add(call, start);
    } else {
      Result result = (core::kServices.*Service)(context, arguments...);
      recording.Add(call, start);
      return result;
    }
  }

  void Add(const core::CallState& call, Clock::time_point start) {
    Clock::duration length = Clock::now() - start;
    std::string_view site = call.site != nullptr ? call.site : "";
    const core::BriefLock lock(mutex);
    auto found = entries.find(site);
    if (found == entries.end()) {
      std::vector<std::string> fields =
          absl::StrSplit(std::string(site), absl::MaxSplits('\t', 2));
      fields.resize(3);
      found =
          entries.emplace(site, ProfileEntry{fields[0], fields[1], fields[2]})
              .first;
    }
    ++found->second.runs;
    found->second.seconds +=
        std::chrono::duration<double>(length).count() / call.parallel_trips;
    static thread_local const int thread = gettid();
    if (events.size() < kMaxEvents) {
      events.push_back({&found->second, start, length, thread});
    }
  }

  core::Observer* outer = nullptr;
  Clock::time_point origin = Clock::now();
  std::mutex mutex;
  std::map<std::string, ProfileEntry, std::less<>> entries;
  std::vector<Event> events;
};

Profiler::Profiler() : recording_(std::make_unique<Recording>()) {
  using core::Services;
  Services& services = recording_->services = core::kServices;
  services.launch = Recording::Time<&Services::launch>;
  services.multiply = Recording::Time<&Services::multiply>;
  services.pack = Recording::Time<&Services::pack>;
  services.transpose = Recording::Time<&Services::transpose>;
  services.all_reduce = Recording::Time<&Services::all_reduce>;
  services.run_routine = Recording::Time<&Services::run_routine>;
  recording_->outer = std::exchange(core::current_observer, recording_.get());
}

Profiler::~Profiler() { core::current_observer = recording_->outer; }

std::vector<ProfileEntry> Profiler::Entries(ProfileBy by) const {
  std::map<std::string, ProfileEntry> groups;
  const core::BriefLock lock(recording_->mutex);
  for (const auto& [site, entry] : recording_->entries) {
    ProfileEntry key;
    if (by != ProfileBy::kLayer) key.line = entry.line;
    if (by != ProfileBy::kLine) key.layer = entry.layer;
    if (by == ProfileBy::kKernel) key.work = entry.work;
    ProfileEntry& group =
        groups.try_emplace(key.line + '\t' + key.layer + '\t' + key.work, key)
            .first->second;
    group.runs += entry.runs;
    group.seconds += entry.seconds;
  }
  std::vector<ProfileEntry> entries;
  for (auto& [key, group] : groups) entries.push_back(std::move(group));
  std::ranges::sort(entries, std::greater(), &ProfileEntry::seconds);
  return entries;
}

std::string Profiler::Table(ProfileBy by, int max_rows) const {
  std::vector<ProfileEntry> entries = Entries(by);
  double total = 0;
  for (const ProfileEntry& entry : entries) total += entry.seconds;
  size_t hidden =
      entries.size() - std::min<size_t>(entries.size(), std::max(max_rows, 0));
  entries.resize(entries.size() - hidden);
  int line_width = 4;
  int layer_width = 5;
  for (const ProfileEntry& entry : entries) {
    line_width = std::max<int>(line_width, entry.line.size());
    layer_width = std::max<int>(layer_width, entry.layer.size());
  }
  std::string table =
      absl::StrFormat("%10s %6s %8s  %-*s  %-*s  kernel\n", "ms", "share",
                      "runs", line_width, "line", layer_width, "layer");
  for (const ProfileEntry& entry : entries) {
    absl::StrAppendFormat(&table, "%10.3f %5.1f%% %8d  %-*s  %-*s  %s\n",
                          1e3 * entry.seconds, 100 * entry.seconds / total,
                          entry.runs, line_width, entry.line, layer_width,
                          entry.layer, entry.work);
  }
  absl::StrAppendFormat(
      &table, "%10.3f in all%s\n", 1e3 * total,
      hidden > 0 ? absl::StrFormat(", with %d more rows", hidden) : "");
  return table;
}

absl::Status Profiler::WriteChromeTrace(const std::string& path) const {
  using Microseconds = std::chrono::duration<double, std::micro>;
  std::ofstream file(path);
  const core::BriefLock lock(recording_->mutex);
  file << R"({"traceEvents": [)";
  const char* separator = "\n";
  for (const Recording::Event& event : recording_->events) {
    nlohmann::json record = {
        {"name", event.entry->work},
        {"ph", "X"},
        {"pid", 0},
        {"tid", event.thread},
        {"ts", Microseconds(event.start - recording_->origin).count()},
        {"dur", Microseconds(event.length).count()},
        {"args", {{"line", event.entry->line}, {"layer", event.entry->layer}}}};
    file << std::exchange(separator, ",\n")
         << record.dump(-1, ' ', false,
                        nlohmann::json::error_handler_t::replace);
  }
  file << "\n]}\n";
  file.close();
  return file ? absl::OkStatus()
              : absl::UnavailableError("cannot write " + path);
}

}  // namespace lithe
