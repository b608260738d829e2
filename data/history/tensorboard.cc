// An event file is a series of TFRecords, each an Event message. The few
// fields that scalars need are written directly, which saves a copy of
// TensorFlow's schemas.

#include <unistd.h>

#include <atomic>
#include <chrono>

#include "absl/strings/str_format.h"
#include "lithe/history.h"
#include "lithe/status_macros.h"
#include "runtime/files/crc32c.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

// A field's number times 8, plus its wire type.
constexpr char kEventWallTime = 1 * 8 + 1;
constexpr char kEventStep = 2 * 8 + 0;
constexpr char kEventFileVersion = 3 * 8 + 2;
constexpr char kEventSummary = 5 * 8 + 2;
constexpr char kSummaryValue = 1 * 8 + 2;
constexpr char kValueTag = 1 * 8 + 2;
constexpr char kValueSimple = 2 * 8 + 5;

template <typename T>
std::string Fixed(T value) {
  return std::string(reinterpret_cast<const char*>(&value), sizeof(value));
}

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

std::string Delimited(char field, const std::string& bytes) {
  return field + Varint(bytes.size()) + bytes;
}

std::string WithChecksum(const std::string& bytes) {
  const uint32_t crc = internal::Crc32c(bytes);
  return bytes + Fixed<uint32_t>((crc >> 15 | crc << 17) + 0xa282ead8);
}

std::string Record(double time, const std::string& fields) {
  const std::string event = kEventWallTime + Fixed(time) + fields;
  return WithChecksum(Fixed<uint64_t>(event.size())) + WithChecksum(event);
}

}  // namespace

TensorBoardWriter::TensorBoardWriter(std::string directory)
    : directory_(std::move(directory)) {}

absl::Status TensorBoardWriter::Write(int64_t step, const Figures& figures) {
  if (directory_.empty()) {
    return absl::InvalidArgumentError("TensorBoardWriter needs a directory");
  }
  std::map<std::string, std::string> summaries;  // By run.
  for (const auto& [name, value] : figures) {
    const bool validation = name.starts_with(kValidationPrefix);
    const std::string tag =
        validation ? name.substr(sizeof(kValidationPrefix) - 1) : name;
    summaries[validation ? "validation" : "train"] +=
        Delimited(kSummaryValue, Delimited(kValueTag, tag) + kValueSimple +
                                     Fixed(static_cast<float>(value)));
  }
  const double time = std::chrono::duration<double>(
                          std::chrono::system_clock::now().time_since_epoch())
                          .count();
  for (const auto& [run, summary] : summaries) {
    if (!files_.contains(run)) {
      static std::atomic<int> opened = 0;
      const std::string folder = directory_ + "/" + run;
      const std::string path =
          absl::StrFormat("%s/events.out.tfevents.%d.lithe.%d.%d", folder,
                          static_cast<int64_t>(time), getpid(), opened++);
      LITHE_RETURN_IF_ERROR(internal::MakeDirectories(folder));
      LITHE_RETURN_IF_ERROR(internal::AppendToFile(
          path, Record(time, Delimited(kEventFileVersion, "brain.Event:2"))));
      files_[run] = path;
    }
    LITHE_RETURN_IF_ERROR(internal::AppendToFile(
        files_[run], Record(time, kEventStep + Varint(step) +
                                      Delimited(kEventSummary, summary))));
  }
  return absl::OkStatus();
}

}  // namespace lithe
