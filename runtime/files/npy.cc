#include "lithe/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "lithe/status_macros.h"
#include "runtime/files/file.h"
#include "runtime/files/file_kind.h"
#include "runtime/files/stored_tensor.h"

namespace lithe {
namespace {

using internal::StoredTensor;

constexpr std::string_view kMagic = "\x93NUMPY";

// Reads the Python dict literal that describes the array.
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view text) : text_(text) {}

  bool Take(std::string_view token) {
    SkipSpace();
    if (!text_.starts_with(token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  bool TakeString(std::string_view& value) {
    for (std::string_view quote : {"'", "\""}) {
      if (!Take(quote)) continue;
      value = text_.substr(0, text_.find(quote));
      text_.remove_prefix(value.size());
      return Take(quote);
    }
    return false;
  }

  bool TakeShape(std::vector<int64_t>& shape) {
    if (!Take("(")) return false;
    while (!Take(")")) {
      const auto [end, error] = std::from_chars(
          text_.data(), text_.data() + text_.size(), shape.emplace_back());
      if (error != std::errc()) return false;
      text_.remove_prefix(end - text_.data());
      Take("L");  // Python 2 wrote long integers so.
      if (!Take(",")) return Take(")");
    }
    return true;
  }

 private:
  void SkipSpace() {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \n"), text_.size()));
  }

  std::string_view text_;
};

struct Header {
  std::string_view descr;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

absl::StatusOr<Header> ParseHeader(std::string_view text) {
  const absl::Status damaged = absl::DataLossError("the header is damaged");
  HeaderReader reader(text);
  Header header;
  bool has_order = false;
  bool has_shape = false;
  if (!reader.Take("{")) return damaged;
  while (!reader.Take("}")) {
    std::string_view key;
    if (!reader.TakeString(key) || !reader.Take(":")) return damaged;
    if (key == "descr" && reader.Take("[")) {
      return absl::InvalidArgumentError(
          "this is a structured array; save each field as an array of its own");
    }
    bool ok = false;
    if (key == "descr") {
      ok = reader.TakeString(header.descr);
    } else if (key == "fortran_order") {
      header.fortran_order = reader.Take("True");
      ok = has_order = header.fortran_order || reader.Take("False");
    } else if (key == "shape" && !has_shape) {
      ok = has_shape = reader.TakeShape(header.shape);
    }
    if (!ok) return damaged;
    reader.Take(",");
  }
  if (header.descr.empty() || !has_order || !has_shape) return damaged;
  return header;
}

// The elements of `tensor`, little-endian and row-major.
std::string Rearranged(const StoredTensor& tensor, bool fortran_order,
                       bool big_endian) {
  std::string bytes(tensor.data);
  const size_t size = tensor.type->size;
  for (size_t to = 0; to < bytes.size(); to += size) {
    if (fortran_order) {
      size_t from = 0;
      size_t index = to / size;
      for (auto dim = tensor.shape.rbegin(); dim != tensor.shape.rend();
           ++dim) {
        from = from * *dim + index % *dim;
        index /= *dim;
      }
      std::memcpy(&bytes[to], &tensor.data[from * size], size);
    }
    if (big_endian) std::reverse(&bytes[to], &bytes[to] + size);
  }
  return bytes;
}

absl::StatusOr<Tensor> Decode(std::string_view bytes,
                              std::shared_ptr<const void> owner) {
  if (bytes.starts_with("PK\3\4")) {
    return absl::InvalidArgumentError(
        "this is a zip archive such as .npz; unzip it to get its .npy files");
  }
  if (!bytes.starts_with(kMagic)) {
    LITHE_RETURN_IF_ERROR(internal::RefuseKnownKind(bytes, "a .npy file"));
  }
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) {
    return absl::DataLossError("not a .npy file, or one cut short");
  }
  const int version = static_cast<uint8_t>(bytes[kMagic.size()]);
  if (version < 1 || version > 3) {
    return absl::InvalidArgumentError("Lithe reads .npy versions 1 to 3, not " +
                                      std::to_string(version));
  }
  uint32_t length = 0;
  const size_t length_size = version == 1 ? 2 : 4;
  std::memcpy(&length, &bytes[8], length_size);
  bytes.remove_prefix(8 + length_size);
  if (length > bytes.size()) {
    return absl::DataLossError("the file is cut short in its header");
  }
  LITHE_ASSIGN_OR_RETURN(Header header, ParseHeader(bytes.substr(0, length)));

  StoredTensor tensor = {internal::FindNumpyType(header.descr.substr(1)),
                         std::move(header.shape), bytes.substr(length)};
  if (tensor.type == nullptr ||
      std::string_view("<>|=").find(header.descr[0]) == bytes.npos) {
    return absl::InvalidArgumentError(
        "Lithe cannot read the NumPy type '" + std::string(header.descr) +
        "'; convert it with astype() to float32 or int64");
  }
  LITHE_RETURN_IF_ERROR(tensor.CheckSize());
  const bool big_endian = header.descr[0] == '>';
  if (!header.fortran_order && !big_endian) {
    return tensor.Decode(std::move(owner));
  }
  const auto plain = std::make_shared<std::string>(
      Rearranged(tensor, header.fortran_order, big_endian));
  tensor.data = *plain;
  return tensor.Decode(plain);
}

std::string HeadOf(const StoredTensor& tensor) {
  std::string text = tensor.type->size == 1 ? "{'descr': '|" : "{'descr': '<";
  text += tensor.type->numpy_name;
  text += "', 'fortran_order': False, 'shape': (";
  for (int64_t dim : tensor.shape) text += std::to_string(dim) + ", ";
  text += ")}";
  // The elements start at a multiple of 64 bytes.
  text.append(-(kMagic.size() + 4 + text.size() + 1) % 64, ' ') += '\n';
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(text.size()) +
         static_cast<char>(text.size() >> 8) + text;
}

}  // namespace

absl::StatusOr<Tensor> ReadNpy(const std::string& path) {
  LITHE_ASSIGN_OR_RETURN(std::string bytes, internal::ReadFile(path));
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  absl::StatusOr<Tensor> tensor = Decode(*owner, owner);
  LITHE_RETURN_IF_ERROR(internal::WithContext(path, tensor.status()));
  return tensor;
}

absl::StatusOr<Tensor> ParseNpy(std::string_view bytes) {
  return Decode(bytes, nullptr);
}

absl::Status WriteNpy(const std::string& path, const Tensor& tensor) {
  if (tensor.dtype() == kBFloat16) return WriteNpy(path, tensor.Cast(kFloat32));
  const StoredTensor stored = StoredTensor::Of(tensor);
  return internal::WriteFileAtomically(path, {HeadOf(stored), stored.data});
}

std::string SerializeNpy(const Tensor& tensor) {
  if (tensor.dtype() == kBFloat16) return SerializeNpy(tensor.Cast(kFloat32));
  const StoredTensor stored = StoredTensor::Of(tensor);
  return HeadOf(stored).append(stored.data);
}

}  // namespace lithe
