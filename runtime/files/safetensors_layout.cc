#include "runtime/files/safetensors_layout.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "lithe/status_macros.h"
#include "nlohmann/json.hpp"
#include "runtime/files/file.h"
#include "runtime/files/file_kind.h"

namespace lithe::internal {
namespace {

using Json = nlohmann::json;

// The limit of the format's reference implementation.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;
constexpr char kMetadataKey[] = "__metadata__";

bool ReadSizes(const Json& entry, const char* key,
               std::vector<int64_t>& sizes) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array()) return false;
  for (const Json& size : *list) {
    if (!size.is_number_unsigned() || size.get<int64_t>() < 0) return false;
    sizes.push_back(size.get<int64_t>());
  }
  return true;
}

absl::StatusOr<StoredTensor> ParseEntry(const Json& entry,
                                        std::string_view data) {
  StoredTensor tensor;
  std::vector<int64_t> offsets;
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string() ||
      !ReadSizes(entry, "shape", tensor.shape) ||
      !ReadSizes(entry, "data_offsets", offsets) || offsets.size() != 2 ||
      offsets[0] > offsets[1]) {
    return absl::DataLossError("its dtype, shape or data_offsets is damaged");
  }
  const std::string type_name = dtype->get<std::string>();
  tensor.type = FindSafetensorsType(type_name);
  if (tensor.type == nullptr) {
    return absl::InvalidArgumentError(
        "Lithe cannot read the type " + type_name +
        "; convert it to float32 or int64 before saving");
  }
  if (offsets[1] > std::ssize(data)) {
    return absl::DataLossError(
        "it ends " + std::to_string(offsets[1] - std::ssize(data)) +
        " bytes past the end of the file, which is cut short");
  }
  tensor.data = data.substr(offsets[0], offsets[1] - offsets[0]);
  LITHE_RETURN_IF_ERROR(tensor.CheckSize());
  return tensor;
}

absl::Status CheckCoverage(const SafetensorsLayout& layout,
                           std::string_view data) {
  std::vector<std::pair<const char*, size_t>> ranges = {
      {data.data() + data.size(), 0}};
  for (const auto& [name, tensor] : layout.tensors) {
    ranges.emplace_back(tensor.data.data(), tensor.data.size());
  }
  std::sort(ranges.begin(), ranges.end());
  const char* next = data.data();
  for (const auto& [begin, size] : ranges) {
    if (begin != next) {
      return absl::DataLossError(
          "the file is damaged: its tensors overlap, or leave bytes unused");
    }
    next += size;
  }
  return absl::OkStatus();
}

// The file as a list of pieces, the first of which is kept in `head`.
absl::StatusOr<std::vector<std::string_view>> Pieces(
    const SafetensorsLayout& layout, std::string& head) {
  if (layout.tensors.contains(kMetadataKey)) {
    return absl::InvalidArgumentError(
        "safetensors reserves the name \"__metadata__\"");
  }
  Json header = Json::object();
  if (!layout.metadata.empty()) header[kMetadataKey] = layout.metadata;
  std::vector<std::string_view> pieces(1);
  size_t offset = 0;
  // Widest elements first, so that every tensor is aligned.
  for (int size : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : layout.tensors) {
      if (tensor.type->size != size) continue;
      header[name] = {{"dtype", tensor.type->safetensors_name},
                      {"shape", tensor.shape},
                      {"data_offsets", {offset, offset + tensor.data.size()}}};
      offset += tensor.data.size();
      pieces.push_back(tensor.data);
    }
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error&) {
    return absl::InvalidArgumentError(
        "safetensors needs tensor names and metadata in UTF-8");
  }
  text.append(-text.size() % 8, ' ');
  const uint64_t length = text.size();
  if (length > kMaxHeaderBytes) {
    return absl::InvalidArgumentError(
        "the names and metadata exceed the 100 MB that safetensors allows");
  }
  head.assign(reinterpret_cast<const char*>(&length), sizeof(length));
  pieces[0] = head += text;
  return pieces;
}

}  // namespace

absl::StatusOr<SafetensorsLayout> SafetensorsLayout::Parse(
    std::string_view bytes) {
  uint64_t length;
  if (bytes.starts_with("PK\3\4")) {
    return absl::InvalidArgumentError(
        "this is a zip archive (such as .pt, .npz or .keras), not safetensors; "
        "save it with Python's safetensors package");
  }
  if (bytes.size() <= sizeof(length) || bytes[sizeof(length)] != '{') {
    LITHE_RETURN_IF_ERROR(RefuseKnownKind(bytes, "safetensors"));
    return absl::DataLossError("not a safetensors file, or one cut short");
  }
  std::memcpy(&length, bytes.data(), sizeof(length));
  bytes.remove_prefix(sizeof(length));
  if (length > std::min<uint64_t>(bytes.size(), kMaxHeaderBytes)) {
    return absl::DataLossError(
        "the header claims " + std::to_string(length) + " bytes, " +
        (length > bytes.size() ? "more than the file has; it is cut short or "
                                 "damaged"
                               : "above the limit of 100 MB"));
  }
  const std::string_view text = bytes.substr(0, length);
  const std::string_view data = bytes.substr(length);
  const Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  // The parser would take a NUL for the end of the text.
  if (!header.is_object() || text.find('\0') != text.npos) {
    return absl::DataLossError("the header is damaged: it is not valid JSON");
  }

  SafetensorsLayout layout;
  for (const auto& [name, entry] : header.items()) {
    if (name != kMetadataKey) {
      absl::StatusOr<StoredTensor> tensor = ParseEntry(entry, data);
      LITHE_RETURN_IF_ERROR(
          WithContext("tensor \"" + name + "\"", tensor.status()));
      layout.tensors.emplace(name, *std::move(tensor));
      continue;
    }
    for (const auto& [key, value] : entry.items()) {
      if (!entry.is_object() || !value.is_string()) {
        return absl::DataLossError("the metadata is not a map of strings");
      }
      layout.metadata.emplace(key, value.get<std::string>());
    }
  }
  LITHE_RETURN_IF_ERROR(CheckCoverage(layout, data));
  return layout;
}

absl::Status SafetensorsLayout::Write(const std::string& path) const {
  std::string head;
  LITHE_ASSIGN_OR_RETURN(const auto pieces, Pieces(*this, head));
  return WriteFileAtomically(path, pieces);
}

absl::StatusOr<std::string> SafetensorsLayout::Serialize() const {
  std::string head;
  LITHE_ASSIGN_OR_RETURN(const auto pieces, Pieces(*this, head));
  size_t size = 0;
  for (std::string_view piece : pieces) size += piece.size();
  std::string bytes;
  bytes.reserve(size);
  for (std::string_view piece : pieces) bytes += piece;
  return bytes;
}

}  // namespace lithe::internal
