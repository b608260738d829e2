#include "runtime/executable/footprint.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace lithe::core {

int64_t DistinctBytes(absl::Span<const Value* const> values) {
  absl::InlinedVector<std::pair<intptr_t, intptr_t>, 16> ranges;
  const auto add = [&](const Tensor& tensor) {
    const auto begin = reinterpret_cast<intptr_t>(tensor.data());
    ranges.emplace_back(begin, begin + tensor.byte_size());
  };
  for (const Value* value : values) {
    if (const Tensor* tensor = value->tensor()) {
      add(*tensor);
    } else if (const RaggedTensor* ragged = value->ragged()) {
      add(ragged->values());
      for (const auto& partition : ragged->partitions()) add(partition.splits);
    } else {
      std::ranges::for_each(*value->array(), add);
    }
  }
  std::ranges::sort(ranges);
  int64_t bytes = 0;
  intptr_t counted_to = 0;
  for (const auto& [begin, end] : ranges) {
    bytes += std::max<int64_t>(end - std::max(begin, counted_to), 0);
    counted_to = std::max(counted_to, end);
  }
  return bytes;
}

}  // namespace lithe::core
