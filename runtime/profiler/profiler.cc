#include "lithe/profiler.h"

#include <algorithm>
#include <fstream>
#include <map>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "runtime/profiler/recording.h"

namespace lithe {

Profiler::Profiler() : recording_(std::make_unique<core::Recording>()) {}

Profiler::~Profiler() = default;

std::vector<ProfileEntry> Profiler::Entries(ProfileBy by) const {
  std::map<std::string, ProfileEntry> groups;
  for (const auto& [site, entry] : recording_->Entries()) {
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
  std::ofstream file(path);
  file << R"({"traceEvents": [)";
  const char* separator = "\n";
  for (const core::Recording::Event& event : recording_->Events()) {
    nlohmann::json record = {
        {"name", event.entry->work},
        {"ph", "X"},
        {"pid", 0},
        {"tid", event.thread},
        {"ts", 1e6 * event.start},
        {"dur", 1e6 * event.seconds},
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
