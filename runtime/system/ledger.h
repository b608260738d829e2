// The account of the memory that the whole process holds.
//
// Linux grants more memory than it has, and kills the process that touches too
// much of it. So large tensors, heaps and the interpreter claim theirs here
// first. All other memory, of this process and of those that share its limits,
// is learned from the system whenever the claims grow by much.

#ifndef LITHE_RUNTIME_SYSTEM_LEDGER_H_
#define LITHE_RUNTIME_SYSTEM_LEDGER_H_

#include <cstdint>
#include <string>

namespace lithe::core {

// A smaller tensor makes no claim, and counts as other memory.
inline constexpr int64_t kSmallestClaim = int64_t{256} << 10;

// The most other memory that one call has seen. Later in the call the system
// would suggest less, as it does not know of claims that are yet untouched.
struct OtherMemory {
  int64_t bytes = 0;
};

// Returns whether there was room, if need be after taking back spare memory.
bool ClaimMemory(int64_t bytes, OtherMemory& other);
void ReturnMemory(int64_t bytes);
int64_t ClaimedMemory();

// Why the latest claim was refused, and what to do.
std::string DescribeShortage();

// A limit above the machine's memory, for one that swaps, replaces it.
void RaiseMemoryCeiling(int64_t bytes);

// Memory that is kept only for speed. While it is on offer, any thread may take
// it back, and its owner leaves it alone.
class SpareMemory {
 public:
  virtual void GiveBack() = 0;

 protected:
  ~SpareMemory() = default;

  bool on_offer() const { return on_offer_; }
  void Offer();
  void Withdraw();

 private:
  friend bool ClaimMemory(int64_t bytes, OtherMemory& other);

  bool on_offer_ = false;
  SpareMemory* next_ = nullptr;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SYSTEM_LEDGER_H_
