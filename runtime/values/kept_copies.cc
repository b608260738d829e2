#include "runtime/values/kept_copies.h"

#include <new>
#include <utility>

#include "lithe/tensor.h"
#include "runtime/system/quotas.h"
#include "runtime/values/tensor_access.h"

namespace lithe::internal {
namespace {

// Copies may take one part in so many of the machine's memory.
constexpr int64_t kMemoryParts = 16;

std::atomic<int64_t> total_bytes = 0;

bool AddWithin(std::atomic<int64_t>& total, int64_t amount, int64_t limit) {
  int64_t seen = total.load(std::memory_order_relaxed);
  while (seen + amount <= limit) {
    if (total.compare_exchange_weak(seen, seen + amount)) return true;
  }
  return false;
}

}  // namespace

struct KeptCopies::Copy {
  Source source;
  Tensor memory;
  Copy* next;
};

const char* KeptCopies::Find(const Source& source) const {
  for (const Copy* copy = first_; copy != nullptr; copy = copy->next) {
    if (copy->source == source) {
      return static_cast<const char*>(copy->memory.data());
    }
  }
  return nullptr;
}

const char* KeptCopies::Keep(const Source& source, int64_t size, int64_t bytes,
                             absl::FunctionRef<void(char*)> fill) {
  // A refusal leaves the elements counted, so it is not tried again and again.
  if (!AddWithin(elements_, source.rows * source.columns, size) ||
      !AddWithin(total_bytes, bytes, core::MachineMemory() / kMemoryParts)) {
    return nullptr;
  }
  Tensor memory = TensorAccess::TryAllocate(kBool, {bytes});
  auto* data = static_cast<char*>(memory.mutable_data());
  Copy* copy = data == nullptr ? nullptr
                               : new (std::nothrow)
                                     Copy{source, std::move(memory), first_};
  if (copy == nullptr) {
    total_bytes -= bytes;
    return nullptr;
  }
  fill(data);
  while (!first_.compare_exchange_weak(copy->next, copy)) {
  }
  return data;
}

int64_t KeptCopies::TotalBytes() { return total_bytes; }

void KeptCopies::DropAll() {
  for (Copy* copy = first_.exchange(nullptr); copy != nullptr;) {
    total_bytes -= copy->memory.byte_size();
    delete std::exchange(copy, copy->next);
  }
  elements_ = 0;
  uses_ = 0;
}

}  // namespace lithe::internal
