#include "training/fit/digest.h"

#include <string_view>

#include "lithe/seed.h"

namespace lithe::internal {
namespace {

uint64_t AddBytes(uint64_t digest, const void* data, size_t size) {
  return SeedFor(digest, {static_cast<const char*>(data), size});
}

uint64_t AddTensor(uint64_t digest, const Tensor& tensor) {
  digest = SeedFor(digest, std::string(DTypeName(tensor.dtype())));
  digest = AddBytes(digest, tensor.shape().data(),
                    tensor.shape().size() * sizeof(int64_t));
  return AddBytes(digest, tensor.data(), tensor.byte_size());
}

uint64_t AddValue(uint64_t digest, const Value& value) {
  if (value.tensor()) return AddTensor(digest, *value.tensor());
  if (value.array()) {
    for (const Tensor& each : *value.array()) digest = AddTensor(digest, each);
    return digest;
  }
  for (const RaggedTensor::Partition& rows : value.ragged()->partitions()) {
    digest = AddTensor(digest, rows.splits.Cast(kInt64));
  }
  return AddTensor(digest, value.ragged()->values());
}

}  // namespace

uint64_t AddToDigest(uint64_t digest, const Fields& batch,
                     const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (const Value* value = batch.Find(name)) {
      digest = AddValue(digest, *value);
    }
  }
  return digest;
}

}  // namespace lithe::internal
