#ifndef LITHE_DATA_HISTORY_SAVED_COUNT_H_
#define LITHE_DATA_HISTORY_SAVED_COUNT_H_

#include <cstdint>

#include "lithe/checkpoint.h"
#include "lithe/status_macros.h"

namespace lithe::internal {

// Puts a host counter in a checkpoint. What it lists refers to the counter
// alone, so it may be a temporary.
class SavedCount : public Stateful {
 public:
  SavedCount(const char* name, int64_t& count) : name_(name), count_(&count) {}

  void ListState(StateList& state) override {
    state.AddTensor(
        name_, Tensor::Scalar(*count_),
        [count = count_](
            const Tensor& saved) -> absl::StatusOr<StateList::Install> {
          LITHE_ASSIGN_OR_RETURN(const int64_t value, saved.Item<int64_t>());
          return [count, value] { *count = value; };
        });
  }

 private:
  const char* name_;
  int64_t* count_;
};

}  // namespace lithe::internal

#endif  // LITHE_DATA_HISTORY_SAVED_COUNT_H_
