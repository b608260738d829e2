#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "lithe/checkpoint.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

constexpr std::string_view kExtension = ".safetensors";

struct Contents {
  int64_t last_number = 0;
  std::vector<std::string> complete;    // Oldest first.
  std::vector<std::string> unfinished;  // Left by a writer that was killed.
};

std::string Stem(const std::string& directory, const std::string& prefix) {
  return directory + (directory.ends_with('/') ? "" : "/") + prefix + "-";
}

absl::StatusOr<Contents> Scan(const std::string& directory,
                              const CheckpointManagerOptions& options) {
  if (directory.empty() || options.keep < 0 ||
      options.prefix.find('/') != std::string::npos) {
    return absl::InvalidArgumentError(
        "a checkpoint manager needs a directory, a prefix without '/', and a "
        "count to keep of 0 or more");
  }
  LITHE_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                         internal::ListDirectory(directory));
  Contents contents;
  std::vector<std::pair<int64_t, std::string>> numbered;
  for (const std::string& name : names) {
    if (!name.starts_with(options.prefix + "-")) continue;
    const std::string tail = name.substr(options.prefix.size() + 1);
    uint32_t number;
    const auto [end, error] =
        std::from_chars(tail.data(), tail.data() + tail.size(), number);
    std::string_view rest = end;
    if (error != std::errc() || !rest.starts_with(kExtension)) continue;
    rest.remove_prefix(kExtension.size());
    const std::string path = Stem(directory, options.prefix) + tail;
    if (rest.empty()) numbered.emplace_back(number, path);
    if (rest.starts_with(internal::kUnfinishedSuffix)) {
      contents.unfinished.push_back(path);
    }
  }
  std::sort(numbered.begin(), numbered.end());
  for (auto& [number, path] : numbered) {
    contents.last_number = number;
    contents.complete.push_back(std::move(path));
  }
  return contents;
}

}  // namespace

CheckpointManager::CheckpointManager(Checkpoint checkpoint,
                                     std::string directory,
                                     CheckpointManagerOptions options)
    : checkpoint_(std::move(checkpoint)),
      directory_(std::move(directory)),
      options_(std::move(options)) {}

absl::Status CheckpointManager::MakeDirectory() const {
  return internal::MakeDirectories(directory_);
}

absl::StatusOr<std::string> CheckpointManager::Save() {
  LITHE_ASSIGN_OR_RETURN(const Contents contents, Scan(directory_, options_));
  LITHE_RETURN_IF_ERROR(MakeDirectory());
  for (const std::string& path : contents.unfinished) unlink(path.c_str());
  std::string path = Stem(directory_, options_.prefix) +
                     std::to_string(contents.last_number + 1) +
                     std::string(kExtension);
  LITHE_RETURN_IF_ERROR(checkpoint_.Save(path));
  if (options_.keep > 0) {
    // A file that cannot be removed does not make the save a failure.
    for (size_t i = 0; i + options_.keep <= contents.complete.size(); ++i) {
      unlink(contents.complete[i].c_str());
    }
  }
  return path;
}

absl::StatusOr<std::optional<std::string>> CheckpointManager::RestoreLatest(
    const RestoreOptions& options) {
  LITHE_ASSIGN_OR_RETURN(const std::vector<std::string> paths, Paths());
  if (paths.empty()) return std::nullopt;
  const absl::Status status =
      checkpoint_.Restore(paths.back(), options).status();
  if (status.ok()) return paths.back();
  if (!absl::IsDataLoss(status) || paths.size() == 1) return status;
  return absl::DataLossError(std::string(status.message()) +
                             "\n  note: remove it to go on from " +
                             paths[paths.size() - 2]);
}

absl::StatusOr<std::vector<std::string>> CheckpointManager::Paths() const {
  LITHE_ASSIGN_OR_RETURN(Contents contents, Scan(directory_, options_));
  return std::move(contents.complete);
}

}  // namespace lithe
