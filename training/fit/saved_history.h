#ifndef LITHE_TRAINING_FIT_SAVED_HISTORY_H_
#define LITHE_TRAINING_FIT_SAVED_HISTORY_H_

#include <cstdint>

#include "lithe/checkpoint.h"
#include "lithe/history.h"

namespace lithe::internal {

// Puts a fit's figures and counters in its checkpoints.
class SavedHistory : public Stateful {
 public:
  // `batch` counts the batches done in the epoch that is under way.
  SavedHistory(History& history, int64_t& batch)
      : history_(history), batch_(batch) {}

  void ListState(StateList& state) override;

 private:
  History& history_;
  int64_t& batch_;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_SAVED_HISTORY_H_
